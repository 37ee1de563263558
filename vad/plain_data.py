"""Converts values for JSON and CSV."""

import csv
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any, TextIO

FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def write_csv(sink: TextIO, rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> None:
    writer = csv.writer(sink, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row[column]) for column in columns] for row in rows)


def plain_value(value: Any) -> Any:
    """Return a value as the types that JSON has. NaN and infinity become None."""
    if isinstance(value, Mapping):
        return {key: plain_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_value(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, bytes):
        return value.hex()
    if hasattr(value, "isoformat"):  # Dates and times, and pandas' kinds of them.
        return value.isoformat()
    if isinstance(value, Decimal):  # DuckDB returns sums of integers as these.
        return int(value) if value == int(value) else float(value)
    return value if isinstance(value, str | int | None) else str(value)


def _cell(value: Any) -> Any:
    """Return a CSV cell. Text that a spreadsheet would run as a formula gets a leading `'`."""
    plain = plain_value(value)
    if isinstance(plain, dict | list):
        return json.dumps(plain, ensure_ascii=False)
    return f"'{plain}" if isinstance(plain, str) and plain.startswith(FORMULA_PREFIXES) else plain
