"""Reports each event as soon as it begins, when it grows stronger, and when it ends."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from vad.events.bursts import EventRules
from vad.events.visits import LONGEST_IDLE_S
from vad.results.publish import camera_events
from vad.store.records import VideoRecord

STRONGER_BY = 0.1  # The rise in score at which an open event is reported again.
LOOK_BACK_S = 600.0  # How far before a segment its events may begin, apart from any dwell.
RESCORED_S = 60.0  # A segment's arrival can bring no anomaly from longer before it than this.

Alert = dict[str, Any]


@dataclass
class _Reported:
    """An event that has had an alert."""

    latest: Alert  # Its values now.
    score: float = 0.0  # As last reported.
    is_open: bool = False

    @property
    def starts(self) -> float:
        return self.latest["starts_at"].timestamp()

    @property
    def ends(self) -> float:
        return self.latest["ends_at"].timestamp()

    @classmethod
    def of(cls, row: dict[str, Any]) -> "_Reported":
        # An event's id may change as it grows, so all its alerts carry the first id.
        return cls({"alert_id": row["event_id"]})

    def update(self, row: dict[str, Any]) -> Iterator[Alert]:
        """Take the event's latest row, and yield an alert if it is new or stronger."""
        self.latest = self.latest | {name: value for name, value in row.items() if name != "heat"}
        if not self.is_open or row["score"] >= self.score + STRONGER_BY:
            state = "stronger" if self.is_open else "new"
            self.is_open, self.score = True, row["score"]
            yield {"state": state} | self.latest

    def close(self) -> Iterator[Alert]:
        if self.is_open:
            self.is_open = False
            yield {"state": "ended"} | self.latest


class AlertTracker:
    """Turns one camera's scored segments, given in order, into alerts."""

    def __init__(self, recipe: str, rules: EventRules) -> None:
        self._recipe, self._rules = recipe, rules
        self._recent: list[VideoRecord] = []
        # Visits and changes may overlap, so each is under its zone and subject. Others never do.
        self._subjects: dict[tuple[str, str], _Reported] = {}
        self._other: _Reported | None = None

    def after(self, record: VideoRecord) -> Iterator[Alert]:
        """Add a segment, and yield the alerts that it causes."""
        self._recent.append(record)
        found = set()
        for event, row in camera_events(self._recent, self._recipe, self._rules):
            if rule := event.peak.rule:
                found.add(key := (rule.zone, rule.subject))
                yield from self._update_subject(key, row)
            elif event.ends > record.place.time_at(0.0) - RESCORED_S:
                yield from self._update_other(row)
        self._subjects = {k: r for k, r in self._subjects.items() if r.is_open or k in found}
        now = record.place.time_at(record.duration_s or 0.0)
        yield from self.at(now)
        self._forget(now, max((zone.dwell_s for zone in record.place.zones), default=0.0))

    def at(self, unix: float) -> Iterator[Alert]:
        """End the open events that are long over. No footage from before `unix` is to come."""
        for reported in self._reported():
            if unix - reported.ends > self._rules.reach_s:
                yield from reported.close()

    def close(self) -> Iterator[Alert]:
        """End every open event."""
        for reported in self._reported():
            yield from reported.close()

    def _reported(self) -> list[_Reported]:
        return [*filter(None, [self._other]), *self._subjects.values()]

    def _update_subject(self, key: tuple[str, str], row: dict[str, Any]) -> Iterator[Alert]:
        known = self._subjects.get(key)
        # An ended visit opens again if it resumes, as when a car that has stopped drives on.
        if not known or known.is_open or row["ends_at"].timestamp() > known.ends:
            yield from self._subjects.setdefault(key, _Reported.of(row)).update(row)

    def _update_other(self, row: dict[str, Any]) -> Iterator[Alert]:
        last = self._other
        if last and not last.is_open and row["peak_at"].timestamp() < last.ends:
            return
        if last and last.is_open and row["ends_at"].timestamp() <= last.starts:
            return
        if last and row["starts_at"].timestamp() >= last.ends:
            yield from last.close()
        self._other = last if last and last.is_open else _Reported.of(row)
        yield from self._other.update(row)

    def _forget(self, now: float, longest_dwell_s: float) -> None:
        """Drop the segments that no event can reach back to any more."""
        lasting = (r for r in self._reported() if r.is_open or now - r.ends < 2 * LONGEST_IDLE_S)
        since = min([now - LOOK_BACK_S - longest_dwell_s, *(each.starts for each in lasting)])
        self._recent = [r for r in self._recent if r.place.time_at(r.duration_s or 0.0) > since]
