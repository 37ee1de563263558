"""Tells of each event as soon as it begins, and again when it is over."""

from collections.abc import Iterator
from typing import Any

from vad.events.bursts import EventRules
from vad.results.publish import event_rows
from vad.store.records import VideoRecord

STRONGER_BY = 0.1
KEPT_SEGMENTS = 2  # For the padding of the next event.

Alert = dict[str, Any]


class Alerts:
    """Is shown a camera's scored segments in order."""

    def __init__(self, recipe: str, rules: EventRules) -> None:
        self._recipe, self._rules = recipe, rules
        self._recent: list[VideoRecord] = []
        self._open: Alert | None = None
        self._told_score, self._told_until = 0.0, 0.0

    def after(self, record: VideoRecord) -> Iterator[Alert]:
        self._recent.append(record)
        for row in sorted(
            event_rows(self._recent, self._recipe, self._rules), key=lambda r: r["starts_at"]
        ):
            if row["peak_at"].timestamp() < self._told_until:
                continue
            if self._open and row["starts_at"] >= self._open["ends_at"]:
                yield from self.close()
            # An event's id follows its peak, so its lines share the first.
            is_new, first_id = not self._open, (self._open or {}).get("alert_id", row["event_id"])
            self._open = {"alert_id": first_id} | {k: v for k, v in row.items() if k != "heat"}
            if is_new or row["score"] >= self._told_score + STRONGER_BY:
                self._told_score = row["score"]
                yield {"state": "new" if is_new else "stronger"} | self._open
        yield from self.at(record.place.time_at(record.duration_s or 0.0))

    def at(self, unix: float) -> Iterator[Alert]:
        """No footage from before then is still to come."""
        if self._open and unix - self._open["ends_at"].timestamp() > self._rules.reach_s:
            yield from self.close()
        if not self._open:
            self._recent = self._recent[-KEPT_SEGMENTS:]

    def close(self) -> Iterator[Alert]:
        if ended := self._open:
            self._open, self._told_until = None, ended["ends_at"].timestamp()
            yield {"state": "ended"} | ended
