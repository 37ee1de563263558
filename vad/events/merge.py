"""Joins bursts into padded events, across files that follow one another."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from vad.events.bursts import Burst, EventRules

TOLERANCE_S = 1e-4  # Offsets are stored to four decimals.


@dataclass(frozen=True)
class Span:
    """A part of one video, in seconds of playback."""

    video_id: str
    start_s: float
    end_s: float


@dataclass(frozen=True)
class PlacedSpan:
    """A span with no pause in it, and its bursts, on a clock that its neighbours share."""

    span: Span
    starts: float  # On the shared clock.
    bursts: Sequence[Burst]

    @property
    def ends(self) -> float:
        return self.time_at(self.span.end_s)

    def time_at(self, offset_s: float) -> float:
        return self.starts + offset_s - self.span.start_s

    def part(self, since: float, until: float) -> Span:
        """The part of the span that lies between two times on the shared clock."""
        span, shift = self.span, self.span.start_s - self.starts
        start_s, end_s = max(span.start_s, since + shift), min(span.end_s, until + shift)
        return Span(span.video_id, round(start_s, 4), round(end_s, 4))


@dataclass(frozen=True)
class Event:
    """Bursts that lie close together, with padding. Its times are on the shared clock."""

    starts: float
    ends: float
    peak_time: float
    peak: Burst  # The one with the highest score.
    peak_span: Span  # The one of `spans` that holds the peak.
    spans: list[Span]


def merge_events(placed_spans: Sequence[PlacedSpan], rules: EventRules) -> Iterator[Event]:
    """The events in these spans, in order of time. The spans may overlap, or have gaps."""
    placed_spans = sorted(placed_spans, key=lambda placed: placed.starts)
    starts = [placed.starts for placed in placed_spans]
    latest_ends = list(accumulate((placed.ends for placed in placed_spans), max))
    for since, until, members in _groups(placed_spans, rules.reach_s):
        since, until = since - rules.pad_s, until + rules.pad_s
        near = placed_spans[bisect_right(latest_ends, since) : bisect_left(starts, until)]
        touched = [p for p in near if min(p.ends, until) - max(p.starts, since) > TOLERANCE_S]
        holder, peak = max(members, key=lambda member: member[1].score)
        touched = touched or [holder]
        yield Event(
            starts=max(since, touched[0].starts),
            ends=min(until, max(placed.ends for placed in touched)),
            peak_time=holder.time_at(peak.peak_s),
            peak=peak,
            peak_span=holder.part(since, until),
            spans=[placed.part(since, until) for placed in touched],
        )


def _groups(
    placed_spans: Sequence[PlacedSpan], reach_s: float
) -> Iterator[tuple[float, float, list[tuple[PlacedSpan, Burst]]]]:
    """The start, end and members of each run of bursts that are at most `reach_s` apart."""
    bursts = [(placed, burst) for placed in placed_spans for burst in placed.bursts]
    members: list[tuple[PlacedSpan, Burst]] = []
    since = until = 0.0
    for placed, burst in sorted(bursts, key=lambda pair: pair[0].time_at(pair[1].start_s)):
        start, end = placed.time_at(burst.start_s), placed.time_at(burst.end_s)
        if members and start - until > reach_s + TOLERANCE_S:
            yield since, until, members
            members = []
        since, until = (since, max(until, end)) if members else (start, end)
        members.append((placed, burst))
    if members:
        yield since, until, members
