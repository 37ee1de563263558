"""Rebuilds the compact tables, `videos`, `events` and `verdicts`, from the ledger."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from vad.catalog.camera_timeline import Piece, continuous_footage
from vad.catalog.catalog import by_camera
from vad.events.bursts import EventRules
from vad.events.kinds import kind_of
from vad.events.merge import Event, PlacedSpan, Span, merge_events
from vad.options import digest
from vad.results.problems import warning_of
from vad.results.verdicts import publish_verdicts
from vad.store import paths, schemas
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.store import Store, to_parquet
from vad.store.verdicts import VerdictLog

OVERWRITTEN = "its file has since been overwritten with other footage"


def publish(store: Store, ledger: Ledger) -> None:
    """Write the three tables anew. A file whose rows are unchanged is left as it is."""
    cameras = by_camera(ledger)
    videos = [
        _video_row(r) for records in cameras.values() for r in records if r.is_wanted and r.status
    ]
    store.update(paths.VIDEOS, to_parquet(pa.Table.from_pylist(videos, schemas.VIDEOS)))
    for name in store.recipe_names():
        rules = EventRules.model_validate(store.read_json(paths.recipe(name))["events"])
        events = [row for records in cameras.values() for row in event_rows(records, name, rules)]
        events.sort(key=lambda row: -row["score"])
        store.update(paths.events(name), to_parquet(pa.Table.from_pylist(events, schemas.EVENTS)))
    publish_verdicts(store, ledger, VerdictLog(store))


def _video_row(record: VideoRecord) -> dict[str, Any]:
    reading = record.reading if record.status != "unreadable" else None
    ends = record.place.time_at(reading.duration_s) if reading and record.place.anchors else None
    warnings = [warning_of(record)]
    if record.is_replaced:  # It is routine for a loop recorder, so it is not listed as a problem.
        warnings.append(OVERWRITTEN)
    return {
        "video_id": record.video_id,
        "uri": record.file.uri,
        "path": record.path,
        "camera": record.place.camera,
        "starts_at": _instant(record.place.start),
        "ends_at": _instant(ends),
        "time_source": record.place.time_source,
        "duration_s": reading.duration_s if reading else None,
        "missing_s": reading.missing_s if reading else None,
        "frame_count": reading.frame_count if reading else 0,
        "size_bytes": record.file.size,
        "status": record.status,
        "error": record.error,
        "warning": "; ".join(filter(None, warnings)) or None,
    }


def event_rows(
    records: list[VideoRecord], recipe: str, rules: EventRules
) -> Iterator[dict[str, Any]]:
    """A recipe's rows of the `events` table for one camera's videos, given in recording order."""
    by_id = {record.video_id: record for record in records}
    for pieces in continuous_footage(records, lambda record: recipe in record.scorings):
        for event in merge_events([_with_bursts(piece, recipe) for piece in pieces], rules):
            yield _event_row(event, by_id[event.peak_span.video_id], recipe)


def _with_bursts(piece: Piece, recipe: str) -> PlacedSpan:
    record, bursts = piece.record, piece.record.scorings[recipe].bursts
    if record.place.anchors:  # A dated file may be in several pieces.
        bursts = [burst for burst in bursts if piece.start_s <= burst.start_s < piece.end_s]
    return PlacedSpan(Span(record.video_id, piece.start_s, piece.end_s), piece.starts, bursts)


def _event_row(event: Event, record: VideoRecord, recipe: str) -> dict[str, Any]:
    """An event's row. `record` is that of the video that holds its peak."""
    peak = event.peak
    row = asdict(event.peak_span) | {
        "event_id": digest(recipe, record.video_id, peak.peak_s, length=12),
        "recipe": recipe,
        "camera": record.place.camera,
        "score": peak.score,
        "label": peak.label,
        "reason": peak.reason,
        "box": peak.box,
        "heat": peak.heat,
        "spans": [asdict(span) for span in event.spans],
        "peak_s": peak.peak_s,
        "duration_s": round(event.ends - event.starts, 4),
        "path": record.path,
        "kind": kind_of([peak.reason]),
        "zone": None,
        "objects": [],
        "track_id": None,
        "description": None,
        "run_id": None,
    }
    if not record.place.anchors:
        return row
    times = {"starts_at": event.starts, "ends_at": event.ends, "peak_at": event.peak_time}
    return asdict(event.peak_span) | {name: _instant(unix) for name, unix in times.items()} | row


def _instant(unix: float | None) -> datetime | None:
    return None if unix is None else datetime.fromtimestamp(unix, UTC)
