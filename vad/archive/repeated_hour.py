"""Decides which of the two hours a file starts in, when clocks go back and an hour repeats."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from vad.archive.listing import natural_order

# A recorder closes a file, and so dates it, a little after its last frame.
CLOSE_DELAY_S = 120


@dataclass(frozen=True)
class AmbiguousStart:
    """A file whose local start time came twice."""

    path: str
    choices: list[datetime]  # The two possible starts, in UTC.
    duration_s: float | None
    created: datetime | None  # The container's creation tag, if it has a time zone.
    modified: float | None
    is_summer_time: bool


def resolve(files: Sequence[AmbiguousStart]) -> list[int | None]:
    """Return 0 for each file of the first hour, 1 for the second, and None if it is unknown.

    The files are those of one stream that start in the same repeated hour.
    """
    if any(file.is_summer_time for file in files):
        return [0 if file.is_summer_time else 1 for file in files]
    stems = [natural_order(file.path.rpartition(".")[0]) for file in files]
    by_name = sorted(range(len(files)), key=stems.__getitem__)
    by_order = _by_order(files, by_name) or _by_repeated_names(files, by_name)
    own = map(_by_own_dates, files)
    return [by_order.get(index) if which is None else which for index, which in enumerate(own)]


def _by_own_dates(file: AmbiguousStart) -> int | None:
    """Return the hour that agrees with the file's creation tag or modification time."""
    for number, start in enumerate(file.choices):
        if file.created and abs((file.created - start).total_seconds()) < CLOSE_DELAY_S:
            return number
        if file.modified and file.duration_s:
            closed_after_s = file.modified - start.timestamp() - file.duration_s
            if abs(closed_after_s) < CLOSE_DELAY_S:
                return number
    return None


def _by_order(files: Sequence[AmbiguousStart], by_name: list[int]) -> dict[int, int]:
    """Return each file's hour, by index, if local time jumps back exactly once among them."""
    orders = [by_name]
    modified = [file.modified or 0.0 for file in files]
    # Files that were copied together have the time of copying, whose order means nothing.
    if all(modified) and min((b - a for a, b in pairwise(sorted(modified))), default=0) >= 5:
        orders.append(sorted(by_name, key=modified.__getitem__))
    for order in orders:
        steps = [
            (files[b].choices[0] - files[a].choices[0]).total_seconds() for a, b in pairwise(order)
        ]
        falls = [place for place, step in enumerate(steps) if step < 0]
        if len(falls) == 1:
            return {index: 1 if place > falls[0] else 0 for place, index in enumerate(order)}
    return {}


def _by_repeated_names(files: Sequence[AmbiguousStart], by_name: list[int]) -> dict[int, int]:
    """Return the hours, by index, of the files that have the same local time.

    The recorder added a counter to the second file's name, so that one sorts later.
    """
    passes: dict[int, int] = {}
    for first, second in pairwise(by_name):
        if files[first].choices == files[second].choices and first not in passes:
            passes |= {first: 0, second: 1}
    return passes
