"""Rebuilds the compact tables, `videos`, `events` and `verdicts`, from the ledger."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from vad.catalog.camera_timeline import Piece, continuous_footage
from vad.catalog.catalog import by_camera
from vad.events.assembly import merge_events
from vad.events.bursts import Burst, EventRules
from vad.events.kinds import ANOMALY, CAMERA, RULE, kind_of
from vad.events.merge import Event, PlacedSpan, Span
from vad.objects.labels import LABELS, UNKNOWN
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
        events = [row for own in cameras.values() for _, row in camera_events(own, name, rules)]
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


def camera_events(
    records: list[VideoRecord], recipe: str, rules: EventRules
) -> Iterator[tuple[Event, dict[str, Any]]]:
    """A recipe's events and their rows, for one camera's videos, given in recording order."""
    by_id = {record.video_id: record for record in records}
    for pieces in continuous_footage(records, lambda record: recipe in record.scorings):
        for event in merge_events([_with_bursts(piece, recipe) for piece in pieces], rules):
            yield event, _event_row(event, by_id[event.peak_span.video_id], recipe)


def _with_bursts(piece: Piece, recipe: str) -> PlacedSpan:
    record, bursts = piece.record, piece.record.scorings[recipe].bursts
    if record.place.anchors:  # A dated file may be in several pieces.
        end_s = piece.end_s if piece.end_s < (record.duration_s or 0.0) else math.inf
        bursts = [burst for burst in bursts if piece.start_s <= burst.start_s < end_s]
    return PlacedSpan(Span(record.video_id, piece.start_s, piece.end_s), piece.starts, bursts)


def _event_row(event: Event, record: VideoRecord, recipe: str) -> dict[str, Any]:
    """An event's row. `record` is that of the video that holds its peak."""
    peak = event.peak
    zone, track_id = peak.zone_and_track
    row = asdict(event.peak_span) | {
        "event_id": _event_id(event, recipe),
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
        "kind": _kind(event),
        "zone": zone,
        "objects": _objects(event),
        "track_id": track_id,
        "description": None,
        "run_id": min(_own_bursts(event), key=lambda burst: burst.found_at).run_id,
    }
    if not record.place.anchors:
        return row
    times = {"starts_at": event.starts, "ends_at": event.ends, "peak_at": event.peak_time}
    return asdict(event.peak_span) | {name: _instant(unix) for name, unix in times.items()} | row


def _event_id(event: Event, recipe: str) -> str:
    """A rule's event keeps its id as it grows. Any other keeps it while its peak stays put."""
    if rule := event.peak.rule:
        first_video = event.members[0].placed.span.video_id
        return digest(recipe, first_video, rule.zone, rule.subject, length=12)
    return digest(recipe, event.peak_span.video_id, event.peak.peak_s, length=12)


def _own_bursts(event: Event) -> list[Burst]:
    """The hits of a rule's event, or all the bursts of any other."""
    return [each.burst for each in event.members if each.burst.rule or not event.peak.rule]


def _kind(event: Event) -> str:
    kinds = {burst.kind or kind_of([burst.reason]) for burst in _own_bursts(event)}
    return next(kind for kind in (CAMERA, RULE, ANOMALY) if kind in kinds)


def _objects(event: Event) -> list[str]:
    labels = {label for burst in _own_bursts(event) for label in burst.objects}
    if event.peak.rule and len(labels) > 1:  # Its one object was named in a later file.
        labels.discard(UNKNOWN)
    return [label for label in LABELS if label in labels]


def _instant(unix: float | None) -> datetime | None:
    return None if unix is None else datetime.fromtimestamp(unix, UTC)
