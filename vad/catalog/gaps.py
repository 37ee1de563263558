"""When a camera was not recording, and whether it has gone silent."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from vad.store.records import SHORTEST_GAP_S, VideoRecord

SHORTEST_OUTAGE_S = 1.0  # Of a stream that `watch` recorded, whose times are exact.
SHORTEST_SILENCE_S = 15 * 60
USUAL_PAUSES = 0.95

Span = tuple[float, float]  # Unix times.


def recorded(records: Iterable[VideoRecord]) -> list[Span]:
    """In order, each unbroken stretch of a file that could be read or has yet to be."""
    return sorted(
        span for record in records if record.status != "unreadable" for span in _with_frames(record)
    )


def _with_frames(record: VideoRecord) -> Iterator[Span]:
    holes = record.reading.holes(shortest_gap_s([record])) if record.reading else []
    for start_s, end_s, unix in record.between_pauses():
        shift = unix - start_s
        for hole_start_s, hole_end_s in [*holes, (end_s, end_s)]:
            if (stop_s := min(hole_start_s, end_s)) > start_s:
                yield start_s + shift, stop_s + shift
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
    return SHORTEST_OUTAGE_S if all(record.live for record in records) else SHORTEST_GAP_S


def gaps(spans: list[Span], shortest_s: float) -> list[Span]:
    return [(start, end) for start, end in _pauses(spans) if end - start > shortest_s]


def silence_s(spans: list[Span], newest: float) -> float | None:
    """How long before `newest` the camera stopped, unless its own habits explain that: a file
    may still be being written, and a camera that records on motion often pauses."""
    if not spans:
        return None
    pauses_s = [end - start for start, end in _pauses(spans)] or [0.0]
    usual_s = np.quantile(pauses_s, USUAL_PAUSES, method="lower")
    longest_file_s = max(end - start for start, end in spans)
    silent_s = newest - max(end for _, end in spans)
    return silent_s if silent_s > max(SHORTEST_SILENCE_S, 2 * usual_s, longest_file_s) else None


def _pauses(spans: list[Span]) -> list[Span]:
    """From the end of all earlier footage to each start. Where files overlap it runs backwards."""
    pauses, latest = [], -np.inf
    for (_, end), (next_start, _) in pairwise(spans):
        latest = max(latest, end)
        pauses.append((latest, next_start))
    return pauses
