"""What a detector is fitted to when its encoder stays frozen."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vad.detectors.base import BLOCK_ROWS, Rows, in_blocks
from vad.training.segments import Segment


@dataclass(frozen=True)
class Examples:
    train: list[Segment]
    validation: list[Segment]
    units: Mapping[str, int]  # By video: a number that it shares with those of its group.
    vector_width: int
    read: Callable[[Sequence[Segment]], Iterator[Rows]]  # The inputs of each segment.
    say: Callable[[str], None] = lambda _: None  # Tells of progress.


@dataclass(frozen=True)
class Fitted:
    arrays: dict[str, np.ndarray]
    metrics: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Picked:
    """Some rows of a video's inputs, in order."""

    inputs: Rows
    places: np.ndarray

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: slice) -> np.ndarray:
        places = self.places[rows]
        parts = np.split(places, np.flatnonzero(np.diff(places // BLOCK_ROWS)) + 1)
        return np.concatenate([self.inputs[p[0] : p[-1] + 1][p - p[0]] for p in parts])


def thinned(segments: Sequence[Segment], most_rows: int) -> list[Segment]:
    """The longest lose rows first."""
    sizes = np.array([len(segment.frames) for segment in segments])
    most = int(sizes.max())
    while most > 1 and np.minimum(sizes, most).sum() > most_rows:
        most = most * 9 // 10
    return [segment.thinned(most) for segment in segments]


def averaged(rows: Rows, parts: int) -> np.ndarray:
    """The means of at most that many equal parts."""
    part_of = np.arange(len(rows)) * min(parts, len(rows)) // len(rows)
    sums = np.zeros((part_of[-1] + 1, rows[:1].shape[1]), np.float32)
    for number, block in enumerate(in_blocks(rows)):
        its_parts, starts = np.unique(part_of[number * BLOCK_ROWS :][: len(block)], True)
        sums[its_parts] += np.add.reduceat(block, starts)
    return sums / np.bincount(part_of).astype(np.float32)[:, None]


def scaling(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A mean for each value and one spread for all, so that faint values stay faint."""
    return rows.mean(axis=0), np.sqrt(rows.var(axis=0).mean(keepdims=True) + 1e-12)
