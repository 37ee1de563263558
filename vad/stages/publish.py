"""Rebuilds the two compact tables, `videos` and `events`, from the ledger."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import pyarrow as pa

from vad.events.bursts import EventRules
from vad.events.merge import Recording, merge_events
from vad.options import digest
from vad.samplers.view import is_same_view
from vad.stages.backlog import by_camera
from vad.store import paths, schemas
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.store import Store, to_parquet


def publish(store: Store, ledger: Ledger) -> None:
    cameras = by_camera(ledger)
    videos = [_video_row(r) for records in cameras.values() for r in records if r.status]
    store.update(paths.VIDEOS, to_parquet(pa.Table.from_pylist(videos, schemas.VIDEOS)))
    for name in store.recipe_names():
        rules = EventRules.model_validate(store.read_json(paths.recipe(name))["events"])
        events = [row for records in cameras.values() for row in _event_rows(records, name, rules)]
        events.sort(key=lambda row: -row["score"])
        store.update(paths.events(name), to_parquet(pa.Table.from_pylist(events, schemas.EVENTS)))


def _video_row(record: VideoRecord) -> dict[str, Any]:
    reading = record.reading if record.status != "unreadable" else None
    return {
        "video_id": record.video_id,
        "uri": record.file.uri,
        "path": record.path,
        "camera": record.camera,
        "duration_s": reading.duration_s if reading else None,
        "missing_s": reading.missing_s if reading else None,
        "frame_count": reading.frame_count if reading else 0,
        "size_bytes": record.file.size,
        "status": record.status,
        "error": record.error,
        "warning": record.warning,
    }


def _event_rows(
    records: list[VideoRecord], recipe: str, rules: EventRules
) -> Iterator[dict[str, Any]]:
    by_id = {record.video_id: record for record in records}
    for recordings in _unbroken_runs(records, recipe):
        for event in merge_events(recordings, rules):
            peak, record = event.peak, by_id[event.peak_span.video_id]
            yield asdict(event.peak_span) | {
                "event_id": digest(recipe, record.video_id, peak.peak_s, length=12),
                "recipe": recipe,
                "camera": record.camera,
                "score": peak.score,
                "label": peak.label,
                "reason": peak.reason,
                "box": peak.box,
                "spans": [asdict(span) for span in event.spans],
                "peak_s": peak.peak_s,
                "duration_s": round(sum(span.end_s - span.start_s for span in event.spans), 6),
                "path": record.path,
            }


def _unbroken_runs(records: list[VideoRecord], recipe: str) -> list[list[Recording]]:
    """A file carries on from the one before if it opens on the view that that one closed on."""
    runs: list[list[Recording]] = []
    closing_view = None
    for record in records:
        scoring, reading = record.scorings.get(recipe), record.reading
        if not scoring or not reading:
            closing_view = None
            continue
        opening_view = reading.in_order[0].first_view
        if not (closing_view and opening_view and is_same_view(closing_view, opening_view)):
            runs.append([])
        runs[-1].append(Recording(record.video_id, reading.duration_s, scoring.bursts))
        closing_view = reading.in_order[-1].last_view
    return runs
