"""Divides a video's stored frames into segments, by its labels."""

from collections.abc import Callable, Sequence

import numpy as np

from vad.detectors.fitting.dataset import Segment
from vad.labels.records import Interval, LabelledVideo


def segments_of(
    video: LabelledVideo, classes: list[str], count: int, column: Callable[[str], np.ndarray]
) -> list[Segment]:
    """The segments of a video that has `count` stored frames or vectors.

    `column` reads their `time_s`, `start_s` or `end_s`. It is called only if the labels have times.
    """
    if not video.spans:
        return whole_video(video, classes, count)
    return _by_spans(video, classes, column)


def whole_video(video: LabelledVideo, classes: list[str], frame_count: int) -> list[Segment]:
    if not frame_count:
        return []
    label, frames = classes.index(video.label), np.arange(frame_count)
    return [Segment(video.video.video_id, label, frames, video.is_incident)]


def _by_spans(
    video: LabelledVideo, classes: list[str], column: Callable[[str], np.ndarray]
) -> list[Segment]:
    """A segment for the video's normal frames, and one for each incident span."""
    times_s = column("time_s")

    def within(intervals: Sequence[Interval]) -> np.ndarray:
        is_in = np.zeros(len(times_s), bool)
        for interval in intervals:
            is_in[slice(*np.searchsorted(times_s, interval))] = True
        return is_in

    parts, is_normal = [], within(video.normal_intervals)
    for span in video.incident_spans:
        is_in = within([(span.start_s, span.end_s)])
        if not is_in.any():  # The span lies between frames, so take those whose windows it meets.
            is_in = (column("start_s") < span.end_s) & (column("end_s") > span.start_s)
        parts.append((classes.index(span.label), is_in))
        is_normal &= ~is_in
    return [
        Segment(video.video.video_id, label, np.flatnonzero(is_in))
        for label, is_in in [(0, is_normal), *parts]
        if is_in.any()
    ]
