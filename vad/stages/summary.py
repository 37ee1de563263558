"""What a run did, and what a store holds."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from vad.errors import InputError
from vad.stages.backlog import by_camera
from vad.store import paths, schemas
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.store import Store

Kind = Literal["unreadable", "partial", "not finished", "warning", "not video"]


@dataclass(frozen=True)
class Problem:
    path: str
    kind: Kind
    cause: str | None = None


@dataclass
class Summary:
    store: str
    videos: int = 0  # In the source; for `score`, in the store.
    hours: float = 0.0
    decoded_hours: float = 0.0  # By this run.
    scored_videos: int = 0
    newly_unreadable: int = 0
    events: int | None = None  # In the store, under this recipe; None after `extract`.
    elapsed_s: float = 0.0
    problems: list[Problem] = field(default_factory=list)

    @property
    def exit_code(self) -> int:
        if any(problem.kind == "not finished" for problem in self.problems):
            return 1
        return 3 if self.newly_unreadable else 0


@dataclass(frozen=True)
class CameraStatus:
    camera: str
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
    cameras: list[CameraStatus]
    problems: list[Problem]


def problems_of(records: Iterable[VideoRecord]) -> list[Problem]:
    problems = []
    for record in records:
        if record.postponed:
            cause = record.postponed.removeprefix(f"{record.file.uri}: ")
            problems.append(Problem(record.path, "not finished", cause))
        if record.status == "partial" or record.status == "unreadable":
            problems.append(Problem(record.path, record.status, record.error))
        if record.warning:
            problems.append(Problem(record.path, "warning", record.warning))
    return problems


def problems_of_listing(store: Store, notes_path: str) -> list[Problem]:
    notes = store.read_json(notes_path)
    unlisted = [Problem(e["uri"], "not finished", e["cause"]) for e in notes["unlisted"]]
    return unlisted + [Problem(path, "not video") for path in notes["not_video"]]


def hours_of(records: Iterable[VideoRecord]) -> float:
    readings = [record.reading for record in records]
    return sum(reading.duration_s for reading in readings if reading and reading.frame_count) / 3600


def store_status(store: Store) -> Status:
    cameras = by_camera(Ledger(store))
    counts = read_events(store).group_by("camera").aggregate([([], "count_all")]).to_pylist()
    events = {row["camera"]: row["count_all"] for row in counts}
    problems = [problem for records in cameras.values() for problem in problems_of(records)]
    for name in store.children(paths.SOURCES):
        problems += problems_of_listing(store, f"{paths.SOURCES}/{name}")
    rows = [_camera_status(name, videos, events.get(name, 0)) for name, videos in cameras.items()]
    return Status(rows, problems)


def _camera_status(camera: str, records: list[VideoRecord], events: int) -> CameraStatus:
    statuses = [record.status for record in records]
    readable = [record for record in records if record.status in ("ok", "partial")]
    return CameraStatus(
        camera=camera,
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


def read_events(store: Store, recipe: str | None = None) -> pa.Table:
    """Ranked, best first; of one recipe, or else of all."""
    names = store.recipe_names()
    if recipe is not None and recipe not in names:
        known = f"it has {', '.join(names)}" if names else "it has not been scored"
        raise InputError(f"{store.root}: no results of a recipe named {recipe!r}; {known}")
    files = [paths.events(name) for name in names if recipe in (None, name)]
    tables = [store.read_table(path) for path in files if store.has(path)]
    table = pa.concat_tables(tables) if tables else schemas.EVENTS.empty_table()
    return table.take(pc.sort_indices(table, [("score", "descending")]))
