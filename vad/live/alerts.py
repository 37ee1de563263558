"""Reports each event as soon as it begins, when it grows stronger, and when it ends."""

from collections.abc import Iterator
from typing import Any

from vad.events.bursts import EventRules
from vad.results.publish import event_rows
from vad.store.records import VideoRecord

STRONGER_BY = 0.1  # The rise in score at which an open event is reported again.
KEPT_SEGMENTS = 2  # The next event's padding may reach back into these.

Alert = dict[str, Any]


class AlertTracker:
    """Turns one camera's scored segments, given in order, into alerts."""

    def __init__(self, recipe: str, rules: EventRules) -> None:
        self._recipe, self._rules = recipe, rules
        self._recent: list[VideoRecord] = []
        self._open: Alert | None = None
        self._reported_score, self._reported_until = 0.0, 0.0

    def after(self, record: VideoRecord) -> Iterator[Alert]:
        """Add a segment, and yield the alerts that it causes."""
        self._recent.append(record)
        for row in sorted(
            event_rows(self._recent, self._recipe, self._rules), key=lambda r: r["starts_at"]
        ):
            if row["peak_at"].timestamp() < self._reported_until:
                continue
            if self._open and row["starts_at"] >= self._open["ends_at"]:
                yield from self.close()
            # An event's id changes when its peak moves, so all its alerts carry the first id.
            is_new = not self._open
            first_id = self._open["alert_id"] if self._open else row["event_id"]
            self._open = {"alert_id": first_id} | {k: v for k, v in row.items() if k != "heat"}
            if is_new or row["score"] >= self._reported_score + STRONGER_BY:
                self._reported_score = row["score"]
                yield {"state": "new" if is_new else "stronger"} | self._open
        yield from self.at(record.place.time_at(record.duration_s or 0.0))

    def at(self, unix: float) -> Iterator[Alert]:
        """End the open event if it is long over. No footage from before `unix` is to come."""
        if self._open and unix - self._open["ends_at"].timestamp() > self._rules.reach_s:
            yield from self.close()
        if not self._open:
            self._recent = self._recent[-KEPT_SEGMENTS:]

    def close(self) -> Iterator[Alert]:
        """End the open event, if there is one."""
        if ended := self._open:
            self._open, self._reported_until = None, ended["ends_at"].timestamp()
            yield {"state": "ended"} | ended
