"""Lays verdicts over the events that a store has now."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from vad.events.merge import Span
from vad.store import paths, schemas
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.store import Store, to_parquet
from vad.store.verdicts import Verdict, Verdicts

SEEN_SHARE = 0.9  # Of an event: a false verdict on less of it must not hide the rest.


def standing(verdicts: Iterable[Verdict], ledger: Ledger) -> list[Verdict]:
    """Oldest first: those not withdrawn, on footage that the store still knows."""

    def is_same_footage(verdict: Verdict) -> bool:
        seen = zip(verdict.spans, verdict.contents, strict=True)
        return all(_holder(ledger, span, content) for span, content in seen)

    given = (verdict for verdict in verdicts if verdict.decision and is_same_footage(verdict))
    return sorted(given, key=lambda verdict: verdict.decided_at)


def _holder(ledger: Ledger, span: Span, content: str | None) -> VideoRecord | None:
    record = ledger.get(span.video_id)
    return record if record and record.has_held(content) else None


class Rulings:
    def __init__(self, verdicts: Iterable[Verdict]) -> None:
        self._by_video: dict[str, list[Verdict]] = defaultdict(list)
        for verdict in verdicts:
            for video_id in {span.video_id for span in verdict.spans}:
                self._by_video[video_id].append(verdict)

    def on(self, spans: list[Span], video_id: str, peak_s: float) -> list[Verdict]:
        """On an event. The one that counts is first: a real one, and of those the latest."""
        near = {v.verdict_id: v for span in spans for v in self._by_video.get(span.video_id, ())}
        found = [verdict for verdict in near.values() if _applies(verdict, spans, video_id, peak_s)]
        return sorted(found, key=lambda v: (v.decision == "real", v.decided_at), reverse=True)


def _applies(verdict: Verdict, spans: list[Span], video_id: str, peak_s: float) -> bool:
    holds_peak = _holds(verdict.spans, video_id, peak_s)
    if verdict.decision == "real":
        return holds_peak or _holds(spans, verdict.video_id, verdict.peak_s)
    seen_s = sum(
        max(0.0, min(one.end_s, other.end_s) - max(one.start_s, other.start_s))
        for one in spans
        for other in verdict.spans
        if one.video_id == other.video_id
    )
    return holds_peak and seen_s >= SEEN_SHARE * sum(span.end_s - span.start_s for span in spans)


def _holds(spans: Iterable[Span], video_id: str, time_s: float) -> bool:
    return any(s.video_id == video_id and s.start_s <= time_s <= s.end_s for s in spans)


def with_verdicts(events: pa.Table, store: Store, ledger: Ledger) -> pa.Table:
    rulings = Rulings(standing(Verdicts(store), ledger))
    found = (
        rulings.on([Span(**span) for span in row["spans"]], row["video_id"], row["peak_s"])
        for row in events.select(["spans", "video_id", "peak_s"]).to_pylist()
    )
    decisions = [its[0].decision if its else None for its in found]
    return events.append_column("verdict", pa.array(decisions, pa.string()))


def publish_verdicts(store: Store, ledger: Ledger, verdicts: Verdicts) -> None:
    if everything := sorted(verdicts, key=lambda verdict: verdict.decided_at):
        rows = [row for verdict in everything if verdict.decision for row in _rows(verdict, ledger)]
        store.update(paths.VERDICTS, to_parquet(pa.Table.from_pylist(rows, schemas.VERDICTS)))


def _rows(verdict: Verdict, ledger: Ledger) -> Iterator[dict[str, Any]]:
    """A verdict on footage that the store no longer knows stays, with no path or time."""
    for span, content in zip(verdict.spans, verdict.contents, strict=True):
        record = _holder(ledger, span, content)
        starts_at = instant_in(record, span.start_s) if record else None
        yield vars(span) | {
            "verdict_id": verdict.verdict_id,
            "camera": record.place.camera if record else verdict.camera,
            "path": record.path if record else None,
            "starts_at": starts_at,
            "ends_at": instant_in(record, span.start_s, span.end_s) if record else None,
            "verdict": verdict.decision,
            "label": verdict.label,
            "note": verdict.note,
            "decided_at": verdict.decided_at,
        }


def instant_in(record: VideoRecord, start_s: float, end_s: float | None = None) -> datetime | None:
    """The wall clock at a place in a file, or at the end of an unbroken span."""
    if not record.place.anchors:
        return None
    length_s = 0.0 if end_s is None else end_s - start_s
    return datetime.fromtimestamp(round(record.place.time_at(start_s) + length_s, 3), UTC)
