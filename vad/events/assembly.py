"""Turns bursts into events.

Each visit or change is one event, which takes the high steps that belong to it. The other high
steps are merged by time alone.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from vad.events.bursts import Burst, EventRules, RuleMatch, with_reason
from vad.events.merge import TOLERANCE_S, Event, PlacedBurst, PlacedSpan, SpanIndex, placed_bursts


@dataclass
class _Happening:
    """The hits of one subject in one zone, and the bursts of high steps that they have taken."""

    rule: RuleMatch  # That of its strongest hit.
    hits: list[PlacedBurst] = field(default_factory=list)
    taken: list[PlacedBurst] = field(default_factory=list)

    def extent(self) -> tuple[float, float]:
        """When its first hit starts, and when its last one ends."""
        return min(hit.starts for hit in self.hits), max(hit.ends for hit in self.hits)


def merge_events(placed_spans: Sequence[PlacedSpan], rules: EventRules) -> list[Event]:
    """The events in these spans, in order of time. The spans may overlap, or have gaps."""
    happenings: dict[tuple[str, str], _Happening] = {}
    by_subject: dict[str, list[PlacedBurst]] = defaultdict(list)
    bursts, index = placed_bursts(placed_spans), SpanIndex(placed_spans)
    for each in bursts:
        if rule := each.burst.rule:
            happening = happenings.setdefault((rule.zone, rule.subject), _Happening(rule))
            happening.hits.append(each)
            happening.rule = max(happening.rule, rule, key=lambda rule: rule.score)
        for subject in each.burst.subjects:
            by_subject[subject].append(each)
    taken = _share_out(happenings.values(), by_subject, rules.reach_s)
    events = [_event_of(happening, index, rules) for happening in happenings.values()]
    events += index.merged((b for b in bursts if not b.burst.rule and b not in taken), rules)
    return sorted(events, key=lambda event: event.starts)


def _share_out(
    happenings: Iterable[_Happening], by_subject: dict[str, list[PlacedBurst]], reach_s: float
) -> set[PlacedBurst]:
    """Give each burst to the nearest happenings that reach it, and return those that were given."""
    claims: dict[PlacedBurst, list[tuple[float, _Happening]]] = defaultdict(list)
    for happening in happenings:
        starts, ends = happening.extent()
        bursts = by_subject.get(happening.rule.track_id or happening.rule.subject, [])
        for each in _chained(bursts, starts, ends, reach_s):
            claims[each].append((max(0.0, starts - each.ends, each.starts - ends), happening))
    for each, rivals in claims.items():
        nearest_s = min(gap_s for gap_s, _ in rivals)
        for gap_s, happening in rivals:
            if gap_s == nearest_s:
                happening.taken.append(each)
    return set(claims)


def _chained(
    bursts: Sequence[PlacedBurst], starts: float, ends: float, reach_s: float
) -> list[PlacedBurst]:
    """Those of these ordered bursts that reach a span of time, directly or through one another."""
    reach_s += TOLERANCE_S
    for each in bursts:
        if each.starts - ends <= reach_s:
            ends = max(ends, each.ends)
    for each in reversed(bursts):
        if starts - each.ends <= reach_s:
            starts = min(starts, each.starts)
    return [each for each in bursts if starts <= each.starts and each.ends <= ends]


def _event_of(happening: _Happening, index: SpanIndex, rules: EventRules) -> Event:
    """A happening's event. Its peak is a hit's, so that its picture shows the subject."""

    def merit(hit: PlacedBurst) -> tuple[bool, float, float]:
        burst = hit.burst
        return bool(burst.rule and burst.rule.has_peak), burst.score, burst.end_s - burst.start_s

    hit, taken = max(happening.hits, key=merit), [each.burst for each in happening.taken]
    peak = replace(hit.burst, rule=happening.rule)
    if taken:
        score = float(rules.raised(happening.rule.score, max(burst.score for burst in taken)))
        peak = replace(_with_anomaly(peak, taken), score=max(peak.score, score))
    members = [*happening.hits, *happening.taken]
    return index.event(members, PlacedBurst(hit.placed, peak), rules.pad_s)


def _with_anomaly(hit: Burst, taken: Sequence[Burst]) -> Burst:
    """A hit with the reason of the highest of these bursts, preferring one that has a class."""
    is_visit = bool(hit.rule and hit.rule.track_id)  # Its label is that of a step with no class.
    best = max(taken, key=lambda burst: (is_visit and burst.label != hit.label, burst.score))
    return replace(
        hit,
        label=best.label if is_visit else hit.label,
        reason=with_reason(hit.reason, best.reason),
    )
