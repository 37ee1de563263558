"""Saves the zones that are drawn in the page, and finds when anything moved in one."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import yaml

from vad import wording
from vad.archive.camera_settings import CameraSettings
from vad.archive.cameras_file import CamerasFile
from vad.archive.selection import Selection
from vad.archive.zones import Polygon, Zone
from vad.catalog.camera_timeline import CameraTimeline
from vad.catalog.catalog import stored_cameras_file
from vad.errors import InputError
from vad.events.zone_masks import ZoneMasks
from vad.motion.grid import Box
from vad.review.index import ReviewIndex
from vad.review.item import item_between
from vad.review.search import NEIGHBOURS_S, SearchResult
from vad.store import paths, rows
from vad.store.outputs import files_of
from vad.store.records import VideoRecord
from vad.store.store import Store
from vad.store.tables import MOTION
from vad.threads import map_in_threads
from vad.yaml_file import parse_mapping

MOST_HITS = 10_000


class _MovingStep(NamedTuple):
    """A step with motion in the zone. `starts` and `ends` are on the camera timeline's clock."""

    starts: float
    ends: float
    cover: float  # How much of the zone moved, in grid cells.
    video_id: str
    start_s: float
    box: Box


def zones_of(index: ReviewIndex, video_id: str) -> list[dict[str, Any]]:
    """The zones that a video's camera would be scored with now, as the page shows them."""
    cameras, found_as = stored_cameras_file(index.store), index.record(video_id).place.found_as
    records = index.records()
    former = {record.former_camera: record.place.found_as for record in records}
    settings = cameras.settings_for({record.place.found_as for record in records}, former)[0]
    drawn = cameras.drawn.get(found_as, CameraSettings()).zones or ()
    return [
        {
            "name": zone.name,
            "polygon": zone.line or zone.polygon,
            "use": "line" if zone.line else zone.use,
            "rule": zone.describe_object_rule(),
            "alert": ", ".join(hours.text for hours in zone.alert),
            "is_drawn": zone in drawn,
        }
        for zone in settings[found_as].zones or ()
    ]


def draw_zone(
    store: Store, timeline: CameraTimeline, name: str, entry: dict[str, Any] | None
) -> None:
    """Save a camera's zone, or remove it if `entry` is None.

    The zone is checked as a cameras file is, before anything is written.
    """
    if not (name := " ".join(name.split())):
        raise InputError("give the zone a name")
    zones_now = (zone for record in timeline.records[-1:] for zone in record.place.zones)
    if entry and any(zone.name == name and zone.needs_objects for zone in zones_now):
        raise InputError(
            f"the zone {name!r} has a rule about objects, which this would replace; "
            "change it in the cameras file, or give this one another name"
        )
    cameras = _drawn_zones(store)
    for found_as in {piece.record.place.found_as for piece in timeline.pieces}:
        zones = cameras.setdefault(found_as, {}).setdefault("zones", {})
        zones.pop(name, None)
        if entry:
            zones[name] = entry
    text = _as_yaml(cameras)
    CamerasFile.parse(text, "the zone")
    store.write(paths.DRAWN_ZONES, text)


def _drawn_zones(store: Store) -> dict[str, Any]:
    with suppress(FileNotFoundError):
        tree = parse_mapping(
            store.read(paths.DRAWN_ZONES), store.uri(paths.DRAWN_ZONES), as_text=True
        )
        return tree.get("cameras") or {}
    return {}


def _as_yaml(cameras: dict[str, Any]) -> bytes:
    text = yaml.safe_dump({"cameras": cameras}, allow_unicode=True, default_flow_style=None)
    return text.encode()


def movement_in(
    index: ReviewIndex, timeline: CameraTimeline, polygon: Polygon, selection: Selection
) -> SearchResult:
    """The times at which anything moved within a polygon, in order, from the stored motion."""
    zone_masks, store = ZoneMasks([Zone("", polygon, "watch")]), index.store
    chosen = [r for r in index.videos(selection).chosen if r.video_id in timeline.by_video]
    since, until = selection.unix_range if timeline.is_dated else (-np.inf, np.inf)

    def moving_steps(work: tuple[str, str]) -> list[_MovingStep]:
        video_id, path = work
        table = store.read_table(path)
        starts_s, ends_s = table["start_s"].to_numpy(), table["end_s"].to_numpy()
        motion, boxes = rows.motion_from(table, float((ends_s - starts_s).max()))
        covers = (motion.cover * zone_masks.region_mask(motion, boxes)).sum(axis=(1, 2))
        steps = []
        for row in np.flatnonzero(covers):
            start_s, box = float(starts_s[row]), boxes[motion.step[row]]
            starts = timeline.time_at(video_id, start_s)
            ends = starts + float(ends_s[row]) - start_s
            steps.append(_MovingStep(starts, ends, float(covers[row]), video_id, start_s, box))
        return [step for step in steps if step.ends > since and step.starts < until]

    def continues(last: _MovingStep, step: _MovingStep) -> bool:
        may_join = timeline.is_dated or step.video_id == last.video_id
        return may_join and step.starts - last.ends <= NEIGHBOURS_S

    files = [(record.video_id, path) for record in chosen for path in _motion_files(record)]
    runs: list[list[_MovingStep]] = []
    for step in sorted(step for steps in map_in_threads(moving_steps, files) for step in steps):
        if not runs or not continues(runs[-1][-1], step):
            runs.append([])
        runs[-1].append(step)
    found = SearchResult([], sum(map(len, runs)))
    for run in runs[:MOST_HITS]:
        peak = max(run, key=lambda step: step.cover)
        hit = item_between(timeline, run[0].starts, run[-1].ends, peak.video_id, peak.start_s)
        hit.box, hit.reason = peak.box, "something moved in the zone"
        found.hits.append(hit)
    if len(runs) > MOST_HITS:
        found.notes.append(f"These are the first of {len(runs):,}; narrow the times for the rest.")
    if unread := sum(not record.reading or record.status == "unreadable" for record in chosen):
        found.notes.append(f"Not searched: {wording.count(unread, 'file')}, unread or unreadable.")
    return found


def _motion_files(record: VideoRecord) -> list[str]:
    for pass_key, extraction in record.extractions.items():
        if extraction.is_complete:
            return list(files_of(record, MOTION, pass_key).values())
    return []
