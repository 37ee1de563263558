"""A video's stored frames, sorted by what its labels say of them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vad.labels.records import ChunkFeatures, Labelled


@dataclass(frozen=True)
class Segment:
    video_id: str
    label: int  # Zero is the normal class.
    frames: np.ndarray  # By their place among the video's stored frames.
    is_weak: bool = False  # The incident is somewhere among them.

    def thinned(self, most: int) -> "Segment":
        if len(self.frames) <= most:
            return self
        return replace(
            self, frames=self.frames[np.linspace(0, len(self.frames) - 1, most, dtype=int)]
        )


def segments_of(
    video: Labelled, classes: list[str], count: int, column: Callable[[str], np.ndarray]
) -> list[Segment]:
    """`column` reads the times of the video's frames or vectors, if they are needed."""
    if not video.spans:
        return whole_video(video, classes, count)
    return _by_spans(video, classes, column)


def whole_video(video: Labelled, classes: list[str], frame_count: int) -> list[Segment]:
    label, frames = classes.index(video.label), np.arange(frame_count)
    return [Segment(video.video.video_id, label, frames, video.is_incident)] * (frame_count > 0)


def _by_spans(
    video: Labelled, classes: list[str], column: Callable[[str], np.ndarray]
) -> list[Segment]:
    """A span too short to hold a frame takes those of the windows that it touches."""
    times_s = column("time_s")

    def within(stretches: Sequence[ChunkFeatures]) -> np.ndarray:
        is_in = np.zeros(len(times_s), bool)
        for stretch in stretches:
            is_in[slice(*np.searchsorted(times_s, stretch))] = True
        return is_in

    parts, is_normal = [], within(video.normal_stretches)
    for span in video.incident_spans:
        if not (is_in := within([(span.start_s, span.end_s)])).any():
            is_in = (column("start_s") < span.end_s) & (column("end_s") > span.start_s)
        parts.append((classes.index(span.label), is_in))
        is_normal &= ~is_in
    return [
        Segment(video.video.video_id, label, np.flatnonzero(is_in))
        for label, is_in in [(0, is_normal), *parts]
        if is_in.any()
    ]


def balancing_weights(labels: Sequence[int] | np.ndarray) -> np.ndarray:
    """With a mean of 1. The normal class gets half, and the others share the rest equally."""
    counts = Counter(labels)
    incidents = len(counts.keys() - {0})
    weights = np.array([1 / counts[label] / (incidents if label else 1) for label in labels])
    return weights / weights.mean()
