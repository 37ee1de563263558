"""What a store holds of each camera, and which files have a problem."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from vad.archive.selection import Selection
from vad.archive.zones import Zone
from vad.catalog.catalog import by_camera
from vad.catalog.gaps import gaps, recorded, shortest_gap_s, silence_s, undated_gaps_s
from vad.results.events import select_events
from vad.results.filter import select_videos
from vad.results.problems import (
    Problem,
    describe_skipping,
    hours_of,
    not_video,
    problems_of,
    problems_of_alerts,
    problems_of_undated,
)
from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.store import Store


@dataclass(frozen=True)
class CameraStatus:
    """One camera's row of `vad status`."""

    camera: str
    starts_at: datetime | None
    ends_at: datetime | None
    videos: int
    hours: float
    missing_s: float
    gaps: int
    gap_hours: float
    silent_hours: float | None  # How long before the store's newest footage it stopped, if long.
    ok: int
    partial: int
    unreadable: int
    unfinished: int  # Not yet read to the end.
    unscored: int  # Read, but with no timeline under any recipe.
    pruned: int  # Videos whose images or recordings `vad prune` has removed.
    overwritten: int  # Videos whose file name now holds other footage.
    events: int
    zones: str  # The names of the camera's zones, each with any rule that needs objects.


@dataclass(frozen=True)
class Gap:
    """A time in which a camera recorded nothing."""

    camera: str
    starts_at: datetime
    ends_at: datetime
    duration_s: float
    is_open: bool  # The camera has not come back.


@dataclass(frozen=True)
class Status:
    """What `vad status` shows."""

    timezone: str
    cameras: list[CameraStatus]
    gaps: list[Gap]
    problems: list[Problem]


def store_status(store: Store, selection: Selection) -> Status:
    ledger = Ledger(store)
    choice = select_videos(ledger, selection)
    events = Counter(select_events(store, selection, ledger=ledger).events["camera"].to_pylist())
    problems = problems_of(choice.chosen) + problems_of_undated(choice.undated)
    problems += problems_of_alerts(choice.chosen)
    for name in store.children(paths.SOURCES):
        notes = store.read_json(f"{paths.SOURCES}/{name}")
        problems += [Problem(e["uri"], "not finished", e["cause"]) for e in notes["unlisted"]]
        if not selection.cameras and not selection.has_times:
            problems += map(not_video, notes["not_video"])
    chosen, found = by_camera(choice.chosen), _gaps_by_camera(store, list(ledger), selection)
    for camera, records in chosen.items():
        if cause := describe_skipping(record.reading for record in records):
            problems.append(Problem(camera, "warning", cause))
    rows = [
        _camera_status(store, name, chosen.get(name, []), found.get(name, []), events[name])
        for name in sorted({*chosen, *found})
    ]
    every_gap = [gap for camera_gaps in found.values() for gap in camera_gaps]
    return Status(store.zone.key, rows, every_gap, list(dict.fromkeys(problems)))


def _gaps_by_camera(
    store: Store, records: list[VideoRecord], selection: Selection
) -> dict[str, list[Gap]]:
    """Each selected camera's gaps within the selected times.

    They are found in all the store's footage, since a silent camera has none in the selection.
    """
    videos = by_camera(records)
    intervals = {camera: recorded(each) for camera, each in videos.items()}
    # A clock that is set years ahead must not make every other camera look silent.
    ends = [end for each in intervals.values() for _, end in each if end < time.time() + 86_400]
    newest = max(ends, default=-math.inf)
    since, until = selection.unix_range

    def selected(camera: str) -> Iterator[Gap]:
        shortest_s = shortest_gap_s(videos[camera])
        found = [(start, end, False) for start, end in gaps(intervals[camera], shortest_s)]
        if silent_s := silence_s(intervals[camera], newest):
            found.append((newest - silent_s, newest, True))
        for start, end, is_open in found:
            start, end = round(max(start, since), 0), round(min(end, until), 0)
            if end - start >= shortest_s:
                starts_at, ends_at = (datetime.fromtimestamp(t, store.zone) for t in (start, end))
                yield Gap(camera, starts_at, ends_at, end - start, is_open)

    cameras = sorted(selection.camera_names([record.place for record in records]))
    return {camera: found for camera in cameras if (found := list(selected(camera)))}


def _camera_status(
    store: Store, camera: str, records: list[VideoRecord], camera_gaps: list[Gap], events: int
) -> CameraStatus:
    closed_s = [gap.duration_s for gap in camera_gaps if not gap.is_open] + undated_gaps_s(records)
    statuses = [record.status for record in records]
    readable = [record for record in records if record.status in ("ok", "partial")]
    dated = [record for record in readable if record.place.anchors]
    times = [r.place.time_at(at_s) for r in dated for at_s in (0, r.duration_s or 0)]
    return CameraStatus(
        camera=camera,
        starts_at=datetime.fromtimestamp(round(min(times)), store.zone) if times else None,
        ends_at=datetime.fromtimestamp(round(max(times)), store.zone) if times else None,
        videos=len(records),
        hours=round(hours_of(records), 4),
        missing_s=round(sum(r.reading.missing_s for r in readable if r.reading), 3),
        gaps=len(closed_s),
        gap_hours=round(sum(closed_s) / 3600, 4),
        silent_hours=next((round(g.duration_s / 3600, 4) for g in camera_gaps if g.is_open), None),
        ok=statuses.count("ok"),
        partial=statuses.count("partial"),
        unreadable=statuses.count("unreadable"),
        unfinished=statuses.count(None) + sum(record.awaits_rereading for record in records),
        unscored=sum(not any(map(r.has_results, r.scorings)) for r in readable),
        pruned=sum(bool(record.pruned) for record in records),
        overwritten=sum(record.is_replaced for record in records),
        events=events,
        zones=", ".join(map(_describe_zone, records[-1].place.zones)) if records else "",
    )


def _describe_zone(zone: Zone) -> str:
    return f"{zone.name} ({zone.describe_object_rule()})" if zone.needs_objects else zone.name
