"""Rows as a table, CSV or JSON, with users' text kept as text."""

import csv
import json
import math
import re
import sys
from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
FORMULA_OPENINGS = ("=", "+", "-", "@", "\t", "\r")
LONGEST_CELL = 300


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def printable(text: str) -> str:
    """A file's name must not be able to steer the terminal."""
    return CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(_plain(value), indent=2, ensure_ascii=False))


def print_rows(rows: Sequence[Mapping[str, Any]], columns: Sequence[str], form: Format) -> None:
    if form is Format.json:
        print_json(rows)
    elif form is Format.csv:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(map(_spreadsheet_cell, columns))
        writer.writerows([_spreadsheet_cell(row[column]) for column in columns] for row in rows)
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


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, bytes):
        return value.hex()
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if isinstance(value, Decimal):  # DuckDB's sums of integers.
        return int(value) if value == int(value) else float(value)
    return value if isinstance(value, str | int | None) else str(value)


def _spreadsheet_cell(value: Any) -> Any:
    plain = _plain(value)
    if isinstance(plain, dict | list):
        return json.dumps(plain, ensure_ascii=False)
    return f"'{plain}" if isinstance(plain, str) and plain.startswith(FORMULA_OPENINGS) else plain


def _screen_cell(value: Any) -> str:
    if isinstance(value, bytes):
        return f"<{len(value):,} bytes>"
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    plain = _plain(value)
    if isinstance(plain, float):
        return f"{plain:.4f}".rstrip("0").rstrip(".")
    if isinstance(plain, dict | list):
        text = json.dumps(plain, ensure_ascii=False)
        return printable(text if len(text) <= LONGEST_CELL else f"{text[:LONGEST_CELL]}…")
    return "" if plain is None else printable(str(plain))
