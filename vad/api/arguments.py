"""Types and checks for the arguments that several functions take."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, TypedDict

from vad import wording
from vad.errors import InputError

if TYPE_CHECKING:
    from vad.archive.selection import Bound, Selection
    from vad.store.store import Store

Location = str | os.PathLike[str]
Locations = Location | Sequence[Location]

CENTURY_S = 100 * 366 * 86_400.0  # The limit for a length of time that has no natural one.


class SelectionArguments(TypedDict, total=False):
    """The keyword arguments that select cameras and times. By default, all are selected."""

    camera: str | Sequence[str]
    since: Bound
    until: Bound


def open_selection(
    store: Location, camera: str | Sequence[str] = (), since: Bound = None, until: Bound = None
) -> tuple[Store, Selection]:
    """Open a store, and parse a selection in its time zone."""
    from vad.archive.selection import Selection
    from vad.store.store import Store

    opened = Store.open(os.fspath(store))
    return opened, Selection.parse(opened.zone, camera, since, until)


def listed(given: Locations) -> list[str]:
    """Return one path or name, or a sequence of them, as a list of strings."""
    items = [given] if isinstance(given, str | os.PathLike) else given
    if hasattr(items, "columns"):  # A DataFrame. Importing pandas to check would be slow.
        raise InputError("give the path of a file, not a table; DataFrame.to_csv writes one")
    return [os.fspath(item) for item in items]


def length_s(option: str, given: str | float | timedelta, least_s: float, most_s: float) -> float:
    """Return a length of time in seconds, and check its range. A bare number is in seconds."""
    from vad.archive.typed_times import parse_length

    if isinstance(given, str):
        try:
            given = float(given) if re.fullmatch(r"[\d.]+", given) else parse_length(given)
        except ValueError as error:
            raise InputError(f"{option}: {error}") from error
    seconds = given.total_seconds() if isinstance(given, timedelta) else given
    if not seconds >= least_s:
        raise InputError(f"{option}: should be at least {wording.duration(least_s)}")
    if seconds > most_s:
        raise InputError(f"{option}: should be at most {wording.duration(most_s)}")
    return seconds


def check_numbers(
    fps: float | None = None, cpus: int | None = None, gpus: int | None = None
) -> None:
    """Raise InputError for a number that is out of its option's range."""
    if fps is not None and not 0.01 <= fps <= 1000:
        raise InputError(f"--fps: should be from 0.01 to 1000, not {fps:g}")
    if cpus is not None and cpus < 1:
        raise InputError(f"--cpus: should be 1 or more, not {cpus}")
    if gpus is not None and gpus < 0:
        raise InputError(f"--gpus: should be 0 or more, not {gpus}")
