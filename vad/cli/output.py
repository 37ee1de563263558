"""Prints rows as a table, CSV or JSON, and escapes the control characters in users' text."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from datetime import datetime
from enum import StrEnum
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from vad.plain_data import plain_value, write_csv

CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
LONGEST_CELL = 300


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def printable(text: str) -> str:
    """Escape control characters, so that a file's name cannot send commands to the terminal."""
    return CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def note(message: str) -> None:
    """Print a message to stderr, which keeps stdout for results."""
    print(printable(message), file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(plain_value(value), indent=2, ensure_ascii=False))


def print_record(record: Mapping[str, Any], form: Format) -> None:
    """Print one record: as an object in JSON, and as one row otherwise."""
    if form is Format.json:
        print_json(record)
    else:
        print_rows([record], list(record), form)


def print_rows(rows: Sequence[Mapping[str, Any]], columns: Sequence[str], form: Format) -> None:
    if form is Format.json:
        print_json(rows)
    elif form is Format.csv:
        write_csv(sys.stdout, rows, columns)
    else:
        table = Table(box=None, pad_edge=False)
        for column in columns:
            is_number = any(isinstance(row[column], int | float) for row in rows)
            table.add_column(
                Text(column), justify="right" if is_number else "left", overflow="fold"
            )
        for row in rows:
            table.add_row(*(Text(_screen_cell(row[column])) for column in columns))
        console = Console(width=None if sys.stdout.isatty() else 10_000)
        with console.capture() as capture:
            console.print(table)
        print("\n".join(line.rstrip() for line in capture.get().splitlines()))


def _screen_cell(value: Any) -> str:
    if isinstance(value, bytes):
        return f"<{len(value):,} bytes>"
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    plain = plain_value(value)
    if isinstance(plain, float):
        return f"{plain:.4f}".rstrip("0").rstrip(".")
    if isinstance(plain, dict | list):
        text = json.dumps(plain, ensure_ascii=False)
        return printable(text if len(text) <= LONGEST_CELL else f"{text[:LONGEST_CELL]}…")
    return "" if plain is None else printable(str(plain))
