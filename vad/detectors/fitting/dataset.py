"""What a detector is given to learn from while its encoder stays frozen, and what it returns."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, Protocol, Self

import numpy as np

from vad.detectors.base import BLOCK_ROWS, Evidence, Rows, in_blocks
from vad.encoders.base import Encoder
from vad.threads import map_in_threads

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Segment:
    """The stored frames of one video that share a label."""

    video_id: str
    label: int  # An index into the classes. Zero is the normal class.
    frames: np.ndarray  # Indices into the video's stored frames or vectors.
    is_weak: bool = False  # The incident is somewhere among the frames, but not in all of them.

    def subsampled(self, most: int) -> Self:
        """The segment with at most this many frames, evenly spaced."""
        if len(self.frames) <= most:
            return self
        kept = np.linspace(0, len(self.frames) - 1, most, dtype=int)
        return replace(self, frames=self.frames[kept])


@dataclass(frozen=True)
class TrainingVideo:
    video_id: str
    path: str
    is_validation: bool
    group: int  # Videos from one source, and copies of one file, share this number.
    segments: list[Segment]


class TrainingFootage(Protocol):
    """The training and validation videos, whose stored data is read on demand."""

    origin: str  # Where the labels came from, for messages.
    encoder: Encoder
    videos: list[TrainingVideo]
    say: Callable[[str], None]  # Shows the user a line of progress.

    def vectors(self, video_id: str) -> Rows:
        """The video's embeddings, of shape (frames, width)."""

    def evidence(self, video_id: str) -> Evidence:
        """What `Detector.score` is given for the video, if its camera has no history."""

    def views(self, video_id: str) -> Sequence[str]:
        """The signatures of the camera views in the video."""


@dataclass(frozen=True)
class TrainingSet:
    """Labelled segments, and a way to read a detector's inputs for them."""

    train: list[Segment]
    validation: list[Segment]
    groups: Mapping[str, int]  # Each video's group, by video id.
    vector_width: int
    read: Callable[[Sequence[Segment]], Iterator[Rows]]  # Yields each segment's rows of inputs.
    say: Callable[[str], None] = lambda _: None  # Shows the user a line of progress.

    @classmethod
    def of(cls, footage: TrainingFootage, inputs: Callable[[Evidence], Rows]) -> Self:
        def read_video(segments: list[Segment]) -> list[RowSubset]:
            rows = inputs(footage.evidence(segments[0].video_id))
            return [RowSubset(rows, segment.frames) for segment in segments]

        def read(segments: Sequence[Segment]) -> Iterator[Rows]:
            by_video = (list(same) for _, same in groupby(segments, lambda s: s.video_id))
            for subsets in map_in_threads(read_video, by_video):
                yield from subsets

        train = [s for video in footage.videos if not video.is_validation for s in video.segments]
        validation = [s for video in footage.videos if video.is_validation for s in video.segments]
        groups = {video.video_id: video.group for video in footage.videos}
        width = footage.vectors(train[0].video_id)[:1].shape[1]
        return cls(train, validation, groups, width, read, footage.say)


@dataclass(frozen=True)
class FitResult:
    """A detector's learnt arrays, and what the model records beside them."""

    arrays: Arrays
    metrics: dict[str, Any] = field(default_factory=dict)  # Plain JSON values, for model.json.
    threshold: float | None = None  # Of events. With None, the recipe's own is kept.
    notes: list[str] = field(default_factory=list)  # Sentences for the user.


@dataclass(frozen=True)
class RowSubset:
    """Some rows of a video's inputs, which are read a block at a time when they are sliced."""

    inputs: Rows
    indices: np.ndarray  # In ascending order.

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, rows: slice) -> np.ndarray:
        indices = self.indices[rows]
        parts = np.split(indices, np.flatnonzero(np.diff(indices // BLOCK_ROWS)) + 1)
        return np.concatenate([self.inputs[p[0] : p[-1] + 1][p - p[0]] for p in parts])


def subsampled(segments: Sequence[Segment], most_rows: int) -> list[Segment]:
    """The segments with at most `most_rows` frames in all. The longest lose frames first."""
    sizes = np.array([len(segment.frames) for segment in segments])
    most = int(sizes.max())
    while most > 1 and np.minimum(sizes, most).sum() > most_rows:
        most = most * 9 // 10
    return [segment.subsampled(most) for segment in segments]


def part_means(rows: Rows, parts: int) -> np.ndarray:
    """Cut the rows into at most `parts` equal runs, and return the mean of each."""
    part_of = np.arange(len(rows)) * min(parts, len(rows)) // len(rows)
    sums = np.zeros((part_of[-1] + 1, rows[:1].shape[1]), np.float32)
    for number, block in enumerate(in_blocks(rows)):
        block_parts, starts = np.unique(part_of[number * BLOCK_ROWS :][: len(block)], True)
        sums[block_parts] += np.add.reduceat(block, starts)
    return sums / np.bincount(part_of).astype(np.float32)[:, None]


def mean_and_scale(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean, and one standard deviation for all the columns.

    A scale for each column would blow up those that hardly vary.
    """
    return rows.mean(axis=0), np.sqrt(rows.var(axis=0).mean(keepdims=True) + 1e-12)


def balancing_weights(labels: Sequence[int] | np.ndarray) -> np.ndarray:
    """A weight for each label, with a mean of 1.

    The normal class gets half of the total, and the other classes share the rest equally.
    """
    counts = Counter(labels)
    incidents = len(counts.keys() - {0})
    weights = np.array([1 / counts[label] / (incidents if label else 1) for label in labels])
    return weights / weights.mean()
