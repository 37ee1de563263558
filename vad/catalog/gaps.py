"""When a camera was not recording, and whether it has gone silent."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from vad.catalog.camera_timeline import dated_pieces
from vad.store.records import SHORTEST_GAP_S, VideoRecord

SHORTEST_OUTAGE_S = 1.0  # For a stream that `watch` recorded, whose times are exact.
SHORTEST_SILENCE_S = 15 * 60
USUAL_PAUSE_QUANTILE = 0.95

Interval = tuple[float, float]  # A start and an end, in Unix time.


def recorded(records: Iterable[VideoRecord]) -> list[Interval]:
    """The intervals that these files have frames for, in order. Unread files count as whole."""
    return sorted(
        interval
        for record in records
        if record.status != "unreadable"
        for interval in _with_frames(record)
    )


def _with_frames(record: VideoRecord) -> Iterator[Interval]:
    holes = record.reading.holes(shortest_gap_s([record])) if record.reading else []
    for piece in dated_pieces(record):
        start_s, end_s = piece.start_s, piece.end_s
        for hole_start_s, hole_end_s in [*holes, (end_s, end_s)]:
            if (stop_s := min(hole_start_s, end_s)) > start_s:
                yield start_s + piece.shift, stop_s + piece.shift
            start_s = max(start_s, hole_end_s)


def undated_gaps_s(records: Iterable[VideoRecord]) -> list[float]:
    """The lengths of the gaps within files that have no time."""
    return [
        end_s - start_s
        for record in records
        if record.reading and record.status != "unreadable" and not record.place.anchors
        for start_s, end_s in record.reading.holes(SHORTEST_GAP_S)
    ]


def shortest_gap_s(records: Iterable[VideoRecord]) -> float:
    """How long a pause between these files must be to count as a gap."""
    return SHORTEST_OUTAGE_S if all(record.live for record in records) else SHORTEST_GAP_S


def gaps(intervals: list[Interval], shortest_s: float) -> list[Interval]:
    """The pauses between recorded intervals that last longer than `shortest_s`."""
    return [(start, end) for start, end in _pauses(intervals) if end - start > shortest_s]


def silence_s(intervals: list[Interval], newest: float) -> float | None:
    """How long before the Unix time `newest` the camera stopped, or None if that is usual for it.

    Its latest file may still be being written, and a camera that records on motion often pauses.
    """
    if not intervals:
        return None
    pauses_s = [end - start for start, end in _pauses(intervals)] or [0.0]
    usual_s = np.quantile(pauses_s, USUAL_PAUSE_QUANTILE, method="lower")
    longest_file_s = max(end - start for start, end in intervals)
    silent_s = newest - max(end for _, end in intervals)
    return silent_s if silent_s > max(SHORTEST_SILENCE_S, 2 * usual_s, longest_file_s) else None


def _pauses(intervals: list[Interval]) -> list[Interval]:
    """The time from the end of all earlier footage to each start. An overlap is negative."""
    pauses, latest = [], -np.inf
    for (_, end), (next_start, _) in pairwise(intervals):
        latest = max(latest, end)
        pauses.append((latest, next_start))
    return pauses
