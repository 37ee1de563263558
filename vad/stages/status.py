"""What a store holds of each camera, and which files have a problem."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from vad.archive.selection import Selection
from vad.stages.catalogue import by_camera
from vad.stages.results import select_events, select_videos
from vad.stages.summary import Problem, hours_of, not_video, problems_of, problems_of_undated
from vad.store import paths
from vad.store.records import VideoRecord
from vad.store.store import Store


@dataclass(frozen=True)
class CameraStatus:
    camera: str
    starts_at: datetime | None
    ends_at: datetime | None
    videos: int
    hours: float
    missing_s: float
    ok: int
    partial: int
    unreadable: int
    unfinished: int  # Not yet read to the end.
    unscored: int  # Read, but with no timeline under any recipe.
    events: int


@dataclass(frozen=True)
class Status:
    timezone: str
    cameras: list[CameraStatus]
    problems: list[Problem]


def store_status(store: Store, selection: Selection) -> Status:
    choice = select_videos(store, selection)
    events = Counter(select_events(store, selection).events["camera"].to_pylist())
    problems = problems_of(choice.chosen) + problems_of_undated(choice.undated)
    for name in store.children(paths.SOURCES):
        notes = store.read_json(f"{paths.SOURCES}/{name}")
        problems += [Problem(e["uri"], "not finished", e["cause"]) for e in notes["unlisted"]]
        if not selection.cameras and not selection.has_times:
            problems += map(not_video, notes["not_video"])
    cameras = by_camera(choice.chosen).items()
    rows = [_camera_status(store, name, records, events[name]) for name, records in cameras]
    return Status(store.zone.key, rows, list(dict.fromkeys(problems)))


def _camera_status(
    store: Store, camera: str, records: list[VideoRecord], events: int
) -> CameraStatus:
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
        ok=statuses.count("ok"),
        partial=statuses.count("partial"),
        unreadable=statuses.count("unreadable"),
        unfinished=statuses.count(None),
        unscored=sum(not any(s.settings for s in r.scorings.values()) for r in readable),
        events=events,
    )
