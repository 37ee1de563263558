"""Matches verdicts to the events that a store has now, and publishes the `verdicts` table."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from vad.events.merge import Span, overlap_s
from vad.motion.grid import Box
from vad.store import paths, schemas
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.store import Store, to_parquet
from vad.store.verdicts import Subject, Verdict, VerdictLog

# How much of an event a false verdict must cover. With less, it would hide footage nobody saw.
SEEN_SHARE = 0.9


def verdicts_in_force(verdicts: Iterable[Verdict], ledger: Ledger) -> list[Verdict]:
    """The verdicts in force, oldest first: not withdrawn, and on footage that the store knows."""

    def is_same_footage(verdict: Verdict) -> bool:
        seen = zip(verdict.spans, verdict.contents, strict=True)
        return all(_record_holding(ledger, span, content) for span, content in seen)

    given = (verdict for verdict in verdicts if verdict.decision and is_same_footage(verdict))
    return sorted(given, key=lambda verdict: verdict.decided_at)


def _record_holding(ledger: Ledger, span: Span, content: str | None) -> VideoRecord | None:
    """The record of a span's video, if that video is still the footage with this digest."""
    record = ledger.get(span.video_id)
    return record if record and record.has_held(content) else None


class VerdictMatcher:
    """Finds the verdicts that apply to an event, given its spans, its peak and its subject."""

    def __init__(self, verdicts: Iterable[Verdict]) -> None:
        self._by_video: dict[str, list[Verdict]] = defaultdict(list)
        for verdict in verdicts:
            for video_id in {span.video_id for span in verdict.spans}:
                self._by_video[video_id].append(verdict)

    def matching(
        self, spans: list[Span], video_id: str, peak_s: float, subject: Subject | None = None
    ) -> list[Verdict]:
        """All the verdicts that apply: on its subject, then real before false, then the latest."""
        near = {v.verdict_id: v for span in spans for v in self._by_video.get(span.video_id, ())}
        found = [
            verdict
            for verdict in near.values()
            if _is_about(verdict, subject) and _applies(verdict, spans, video_id, peak_s)
        ]
        found.sort(key=lambda v: (bool(v.subject), v.decision == "real", v.decided_at))
        return found[::-1]

    def deciding(
        self, spans: list[Span], video_id: str, peak_s: float, subject: Subject | None = None
    ) -> Verdict | None:
        """The verdict that counts, which is the first of `matching`."""
        return next(iter(self.matching(spans, video_id, peak_s, subject)), None)


def subject_of(event: Mapping[str, Any]) -> Subject | None:
    """What a row of `events` is about, or None if it is about all that is in view."""
    if event["track_id"]:
        return Subject(event["zone"], event["track_id"])
    if event["zone"] and event["box"]:  # Only visits and changes have a zone.
        return Subject(event["zone"], box=tuple(event["box"].values()))
    return None


def _is_about(verdict: Verdict, subject: Subject | None) -> bool:
    """Whether a verdict may apply to an event with this subject.

    A verdict on one visitor says nothing of another, nor does one on an anomaly beside them.
    """
    if not (marked := verdict.subject):
        return not subject or not verdict.kind
    if not subject or marked.track_id != subject.track_id:
        return False
    if marked.box and subject.box and not _holds_centre(marked.box, subject.box):
        return False
    return marked.zone in (None, subject.zone)


def _holds_centre(box: Box, other: Box) -> bool:
    return all(box[axis] <= (other[axis] + other[axis + 2]) / 2 <= box[axis + 2] for axis in (0, 1))


def _applies(verdict: Verdict, spans: list[Span], video_id: str, peak_s: float) -> bool:
    holds_peak = _holds(verdict.spans, video_id, peak_s)
    if verdict.decision == "real":
        return holds_peak or _holds(spans, verdict.video_id, verdict.peak_s)
    seen_s = overlap_s(spans, verdict.spans)
    return holds_peak and seen_s >= SEEN_SHARE * sum(span.end_s - span.start_s for span in spans)


def _holds(spans: Iterable[Span], video_id: str, time_s: float) -> bool:
    return any(s.video_id == video_id and s.start_s <= time_s <= s.end_s for s in spans)


def publish_verdicts(store: Store, ledger: Ledger, verdicts: VerdictLog) -> None:
    """Write the `verdicts` table anew, unless nothing was ever marked."""
    if in_order := sorted(verdicts, key=lambda verdict: verdict.decided_at):
        rows = [row for verdict in in_order if verdict.decision for row in _rows(verdict, ledger)]
        store.update(paths.VERDICTS, to_parquet(pa.Table.from_pylist(rows, schemas.VERDICTS)))


def _rows(verdict: Verdict, ledger: Ledger) -> Iterator[dict[str, Any]]:
    """One row for each span. On footage that the store no longer knows, it has no path or time."""
    for span, content in zip(verdict.spans, verdict.contents, strict=True):
        record = _record_holding(ledger, span, content)
        starts_at = _wall_clock(record, span.start_s) if record else None
        yield vars(span) | {
            "verdict_id": verdict.verdict_id,
            "camera": record.place.camera if record else verdict.camera,
            "path": record.path if record else None,
            "starts_at": starts_at,
            "ends_at": _wall_clock(record, span.start_s, span.end_s) if record else None,
            "verdict": verdict.decision,
            "label": verdict.label,
            "note": verdict.note,
            "decided_at": verdict.decided_at,
        }


def _wall_clock(record: VideoRecord, start_s: float, end_s: float | None = None) -> datetime | None:
    """The time at which a span with no pause starts or, given `end_s`, at which it ends."""
    if not record.place.anchors:
        return None
    length_s = 0.0 if end_s is None else end_s - start_s
    return datetime.fromtimestamp(round(record.place.time_at(start_s) + length_s, 3), UTC)
