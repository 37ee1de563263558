"""Joins bursts into padded events, across files that follow one another."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from vad.events.bursts import Burst, EventRules

SLIVER_S = 1e-4


@dataclass(frozen=True)
class Span:
    video_id: str
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Recording:
    """An unbroken stretch of a file, laid on a clock that it shares with its neighbours."""

    span: Span
    starts: float
    bursts: Sequence[Burst]

    @property
    def ends(self) -> float:
        return self.time_at(self.span.end_s)

    def time_at(self, offset_s: float) -> float:
        return self.starts + offset_s - self.span.start_s

    def part(self, since: float, until: float) -> Span:
        span, shift = self.span, self.span.start_s - self.starts
        start_s, end_s = max(span.start_s, since + shift), min(span.end_s, until + shift)
        return Span(span.video_id, round(start_s, 4), round(end_s, 4))


@dataclass(frozen=True)
class Event:
    starts: float  # On the shared clock.
    ends: float
    peak_time: float
    peak: Burst
    peak_span: Span
    spans: list[Span]


def merge_events(recordings: Sequence[Recording], rules: EventRules) -> Iterator[Event]:
    """Recordings may have gaps between them, or overlap."""
    recordings = sorted(recordings, key=lambda recording: recording.starts)
    starts = [recording.starts for recording in recordings]
    latest_ends = list(accumulate((recording.ends for recording in recordings), max))
    for since, until, members in _groups(recordings, rules.reach_s):
        since, until = since - rules.pad_s, until + rules.pad_s
        near = recordings[bisect_right(latest_ends, since) : bisect_left(starts, until)]
        touched = [r for r in near if min(r.ends, until) - max(r.starts, since) > SLIVER_S]
        holder, peak = max(members, key=lambda member: member[1].score)
        touched = touched or [holder]
        yield Event(
            starts=max(since, touched[0].starts),
            ends=min(until, max(recording.ends for recording in touched)),
            peak_time=holder.time_at(peak.peak_s),
            peak=peak,
            peak_span=holder.part(since, until),
            spans=[recording.part(since, until) for recording in touched],
        )


def _groups(
    recordings: Sequence[Recording], reach_s: float
) -> Iterator[tuple[float, float, list[tuple[Recording, Burst]]]]:
    bursts = [(recording, burst) for recording in recordings for burst in recording.bursts]
    members: list[tuple[Recording, Burst]] = []
    since = until = 0.0
    for recording, burst in sorted(bursts, key=lambda pair: pair[0].time_at(pair[1].start_s)):
        start, end = recording.time_at(burst.start_s), recording.time_at(burst.end_s)
        if members and start - until > reach_s + SLIVER_S:
            yield since, until, members
            members = []
        since, until = (since, max(until, end)) if members else (start, end)
        members.append((recording, burst))
    if members:
        yield since, until, members
