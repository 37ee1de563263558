"""Rebuilds the compact tables, `videos`, `events` and `verdicts`, from the ledger."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from vad.catalog.catalog import by_camera
from vad.events.bursts import EventRules
from vad.events.merge import Recording, Span, merge_events
from vad.motion.view_signature import is_same_view
from vad.options import digest
from vad.results.problems import warning_of
from vad.results.verdicts import publish_verdicts
from vad.store import paths, schemas
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.store import Store, to_parquet
from vad.store.verdicts import Verdicts


def publish(store: Store, ledger: Ledger) -> None:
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
    publish_verdicts(store, ledger, Verdicts(store))


def _video_row(record: VideoRecord) -> dict[str, Any]:
    reading = record.reading if record.status != "unreadable" else None
    return {
        "video_id": record.video_id,
        "uri": record.file.uri,
        "path": record.path,
        "camera": record.place.camera,
        "starts_at": _instant(record.place.start),
        "ends_at": _instant(record.place.time_at(reading.duration_s))
        if reading and record.place.anchors
        else None,
        "time_source": record.place.time_source,
        "duration_s": reading.duration_s if reading else None,
        "missing_s": reading.missing_s if reading else None,
        "frame_count": reading.frame_count if reading else 0,
        "size_bytes": record.file.size,
        "status": record.status,
        "error": record.error,
        "warning": warning_of(record),
    }


def event_rows(
    records: list[VideoRecord], recipe: str, rules: EventRules
) -> Iterator[dict[str, Any]]:
    by_id = {record.video_id: record for record in records}
    dated = [r for r in records if r.place.anchors and recipe in r.scorings]
    undated = [record for record in records if not record.place.anchors]
    # Footage that took a dated name has the old footage's time, and is no part of its events.
    reused = {r.path for r in dated if r.is_replaced and r.place.time_source == "path"}
    on_the_wall_clock: dict[int, list[Recording]] = defaultdict(list)
    for record in dated:
        layer = record.generation if record.path in reused else 0
        on_the_wall_clock[layer] += _between_pauses(record, recipe)
    for recordings in [*on_the_wall_clock.values(), *_unbroken_runs(undated, recipe)]:
        for event in merge_events(recordings, rules):
            peak, record = event.peak, by_id[event.peak_span.video_id]
            times = {"starts_at": event.starts, "ends_at": event.ends, "peak_at": event.peak_time}
            yield asdict(event.peak_span) | {
                **{name: _instant(unix) for name, unix in times.items() if record.place.anchors},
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
            }


def _between_pauses(record: VideoRecord, recipe: str) -> Iterator[Recording]:
    bursts = record.scorings[recipe].bursts
    for start_s, end_s, unix in record.between_pauses():
        its_bursts = [burst for burst in bursts if start_s <= burst.start_s < end_s]
        yield Recording(Span(record.video_id, start_s, end_s), unix, its_bursts)


def _unbroken_runs(records: list[VideoRecord], recipe: str) -> list[list[Recording]]:
    """An undated file carries on from the one before if it opens on the view that that one
    closed on, and their paths give no different days. A folder of pictures is a clip of its own."""
    runs: list[list[Recording]] = []
    closing_view, batch = None, None
    for record in records:
        scoring, reading = record.scorings.get(recipe), record.reading
        if not scoring or not reading:
            closing_view = None
            continue
        opening_view = reading.in_order[0].first_view if _batch(record) == batch else None
        opening_view = None if record.file.is_folder else opening_view
        if not (closing_view and opening_view and is_same_view(closing_view, opening_view)):
            runs.append([])
        starts = runs[-1][-1].ends if runs[-1] else 0.0
        span = Span(record.video_id, 0.0, reading.duration_s)
        runs[-1].append(Recording(span, starts, scoring.bursts))
        closing_view, batch = reading.in_order[-1].last_view, _batch(record)
    return runs


def _batch(record: VideoRecord) -> tuple[object, ...]:
    return record.place.day, record.generation


def _instant(unix: float | None) -> datetime | None:
    return None if unix is None else datetime.fromtimestamp(unix, UTC)
