"""Joins bursts into padded events, across files that follow one another."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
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


def overlap_s(spans: Sequence[Span], others: Sequence[Span]) -> float:
    """The seconds of footage that two lists of spans share."""
    return sum(
        max(0.0, min(one.end_s, other.end_s) - max(one.start_s, other.start_s))
        for one in spans
        for other in others
        if one.video_id == other.video_id
    )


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


@dataclass(frozen=True, eq=False)
class PlacedBurst:
    """A burst, with the span that holds it. Its times are on the shared clock."""

    placed: PlacedSpan
    burst: Burst

    @property
    def starts(self) -> float:
        earlier_s = self.burst.rule.earlier_s if self.burst.rule else 0.0
        return self.placed.time_at(self.burst.start_s) - earlier_s

    @property
    def ends(self) -> float:
        return self.placed.time_at(self.burst.end_s)


@dataclass(frozen=True)
class Event:
    """Bursts that belong together, with padding. Its times are on the shared clock."""

    starts: float
    ends: float
    peak_time: float
    peak: Burst  # The one that describes it.
    peak_span: Span  # The one of `spans` that holds the peak.
    spans: list[Span]
    members: Sequence[PlacedBurst]  # A rule's hits come first, and are in order.


class SpanIndex:
    """Finds the footage of an event among spans that may overlap, or have gaps."""

    def __init__(self, placed_spans: Sequence[PlacedSpan]) -> None:
        self._spans = sorted(placed_spans, key=lambda placed: placed.starts)
        self._starts = [placed.starts for placed in self._spans]
        self._latest_ends = list(accumulate((placed.ends for placed in self._spans), max))

    def merged(self, bursts: Iterable[PlacedBurst], rules: EventRules) -> Iterator[Event]:
        """An event for each run of nearby bursts among these, which are in order."""
        for members in _groups(bursts, rules.reach_s):
            yield self.event(members, max(members, key=lambda m: m.burst.score), rules.pad_s)

    def event(self, members: Sequence[PlacedBurst], peak: PlacedBurst, pad_s: float) -> Event:
        """The event that covers these bursts."""
        since = min(member.starts for member in members) - pad_s
        until = max(member.ends for member in members) + pad_s
        near = self._spans[
            bisect_right(self._latest_ends, since) : bisect_left(self._starts, until)
        ]
        touched = [p for p in near if min(p.ends, until) - max(p.starts, since) > TOLERANCE_S]
        touched = touched or [peak.placed]
        return Event(
            starts=max(since, touched[0].starts),
            ends=min(until, max(placed.ends for placed in touched)),
            peak_time=peak.placed.time_at(peak.burst.peak_s),
            peak=peak.burst,
            peak_span=peak.placed.part(since, until),
            spans=[placed.part(since, until) for placed in touched],
            members=members,
        )


def placed_bursts(placed_spans: Sequence[PlacedSpan]) -> list[PlacedBurst]:
    """The bursts in these spans, in the order in which they start."""
    bursts = (PlacedBurst(placed, burst) for placed in placed_spans for burst in placed.bursts)
    return sorted(bursts, key=lambda each: (each.starts, each.placed.starts))


def _groups(bursts: Iterable[PlacedBurst], reach_s: float) -> Iterator[list[PlacedBurst]]:
    """Each run of bursts that are at most `reach_s` apart."""
    members: list[PlacedBurst] = []
    until = 0.0
    for each in bursts:
        if members and each.starts - until > reach_s + TOLERANCE_S:
            yield members
            members = []
        until = max(until, each.ends) if members else each.ends
        members.append(each)
    if members:
        yield members
