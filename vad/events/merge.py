"""Joins bursts into padded events, across files that follow one another."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from vad.events.bursts import Burst, EventRules


@dataclass(frozen=True)
class Recording:
    video_id: str
    duration_s: float
    bursts: Sequence[Burst]


@dataclass(frozen=True)
class Span:
    video_id: str
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Event:
    peak: Burst
    peak_span: Span
    spans: list[Span]


def merge_events(recordings: Sequence[Recording], rules: EventRules) -> Iterator[Event]:
    """`recordings` play one after another with no break."""
    origins = list(accumulate((r.duration_s for r in recordings), initial=0.0))
    groups: list[list[tuple[int, Burst]]] = []
    last_end_s = float("-inf")
    for index, recording in enumerate(recordings):
        for burst in recording.bursts:
            if origins[index] + burst.start_s - last_end_s > rules.reach_s:
                groups.append([])
            groups[-1].append((index, burst))
            last_end_s = origins[index] + burst.end_s

    for group in groups:
        (first, opening), (last, closing) = group[0], group[-1]
        start_s = max(0.0, origins[first] + opening.start_s - rules.pad_s)
        end_s = origins[last] + closing.end_s + rules.pad_s
        spans = {}
        for index in range(min(first, bisect_right(origins, start_s) - 1), len(recordings)):
            if origins[index] >= end_s - 1e-6 and index > last:
                break
            spans[index] = Span(
                recordings[index].video_id,
                round(max(0.0, start_s - origins[index]), 6),
                round(min(recordings[index].duration_s, end_s - origins[index]), 6),
            )
        peak_index, peak = max(group, key=lambda member: member[1].score)
        yield Event(peak, spans[peak_index], list(spans.values()))
