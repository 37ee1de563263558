"""Tells the two passes through the hour apart when clocks go back."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from vad.archive.listing import natural_order

# A recorder closes a file, and so dates it, a little after its last frame.
CLOSING_S = 120


@dataclass(frozen=True)
class Ambiguous:
    path: str
    choices: list[datetime]
    duration_s: float | None
    witness: datetime | None  # The start by another clock, such as the container's.
    modified: float | None
    is_summer_time: bool


def resolve(files: Sequence[Ambiguous]) -> list[int | None]:
    """For one stream's files that start in the same repeated hour: 0 for the first pass, 1 for
    the second, None where nothing shows which."""
    if any(file.is_summer_time for file in files):
        return [int(not file.is_summer_time) for file in files]
    stems = [natural_order(file.path.rpartition(".")[0]) for file in files]
    by_name = sorted(range(len(files)), key=stems.__getitem__)
    by_order = _by_order(files, by_name) or _by_twins(files, by_name)
    own = map(_by_own_dates, files)
    return [by_order.get(index) if which is None else which for index, which in enumerate(own)]


def _by_own_dates(file: Ambiguous) -> int | None:
    for number, start in enumerate(file.choices):
        if file.witness and abs((file.witness - start).total_seconds()) < CLOSING_S:
            return number
        if file.modified and file.duration_s:
            closed_after_s = file.modified - start.timestamp() - file.duration_s
            if abs(closed_after_s) < CLOSING_S:
                return number
    return None


def _by_order(files: Sequence[Ambiguous], by_name: list[int]) -> dict[int, int]:
    """In the order of recording, the clock's readings fall back exactly once."""
    orders = [by_name]
    modified = [file.modified or 0.0 for file in files]
    # Files that were copied together bear the moment of copying, in no telling order.
    if all(modified) and min((b - a for a, b in pairwise(sorted(modified))), default=0) >= 5:
        orders.append(sorted(by_name, key=modified.__getitem__))
    for order in orders:
        steps = [
            (files[b].choices[0] - files[a].choices[0]).total_seconds() for a, b in pairwise(order)
        ]
        falls = [place for place, step in enumerate(steps) if step < 0]
        if len(falls) == 1:
            return {index: int(place > falls[0]) for place, index in enumerate(order)}
    return {}


def _by_twins(files: Sequence[Ambiguous], by_name: list[int]) -> dict[int, int]:
    """Where a name came up again, the recorder added a counter to the second file."""
    passes: dict[int, int] = {}
    for first, second in pairwise(by_name):
        if files[first].choices == files[second].choices and first not in passes:
            passes |= {first: 0, second: 1}
    return passes
