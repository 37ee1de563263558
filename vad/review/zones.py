"""Zones that are drawn in the page: keeping them, and when anything moved in one."""

from contextlib import suppress
from typing import Any

import numpy as np
import yaml

from vad import wording
from vad.archive.cameras_file import CameraSettings, CamerasFile
from vad.archive.selection import Selection
from vad.archive.zones import Polygon, Zone
from vad.catalog.catalog import stored_cameras_file
from vad.errors import InputError
from vad.events.zone_masks import ZoneMasks
from vad.motion.grid import Box
from vad.review.library import Library
from vad.review.reels import Reel
from vad.review.search import NEIGHBOURS_S, Found
from vad.review.sighting import sighting_between
from vad.store import paths, rows
from vad.store.outputs import files_of
from vad.store.records import VideoRecord
from vad.store.store import Store
from vad.store.tables import MOTION
from vad.threads import map_in_threads
from vad.yaml_file import parse_mapping

MOST_HITS = 10_000

Step = tuple[float, float, float, str, float, Box]  # At, until, cover, video, offset and box.


def zones_of(library: Library, video_id: str) -> list[dict[str, Any]]:
    """Those that its camera would be scored with now."""
    cameras, found_as = stored_cameras_file(library.store), library.record(video_id).place.found_as
    records = [piece.record for reel in library.reels for piece in reel.pieces]
    former = {record.former_camera: record.place.found_as for record in records}
    settings = cameras.settings_for({record.place.found_as for record in records}, former)[0]
    drawn = cameras.drawn.get(found_as, CameraSettings()).zones or ()
    return [
        {
            "name": zone.name,
            "polygon": zone.polygon,
            "use": zone.use,
            "alert": ", ".join(hours.text for hours in zone.alert),
            "is_drawn": zone in drawn,
        }
        for zone in settings[found_as].zones or ()
    ]


def draw_zone(store: Store, reel: Reel, name: str, entry: dict[str, Any] | None) -> None:
    """None removes it. It is checked as a cameras file is, before anything is written."""
    if not (name := " ".join(name.split())):
        raise InputError("give the zone a name")
    cameras = _drawn(store)
    for found_as in {piece.record.place.found_as for piece in reel.pieces}:
        zones = cameras.setdefault(found_as, {}).setdefault("zones", {})
        zones.pop(name, None)
        zones |= {name: entry} if entry else {}
    CamerasFile.parse(text := _as_yaml(cameras), "the zone")
    store.write(paths.DRAWN_ZONES, text)


def _drawn(store: Store) -> dict[str, Any]:
    with suppress(FileNotFoundError):
        tree = parse_mapping(
            store.read(paths.DRAWN_ZONES), store.uri(paths.DRAWN_ZONES), as_text=True
        )
        return tree.get("cameras") or {}
    return {}


def _as_yaml(cameras: dict[str, Any]) -> bytes:
    text = yaml.safe_dump({"cameras": cameras}, allow_unicode=True, default_flow_style=None)
    return text.encode()


def movement_in(library: Library, reel: Reel, polygon: Polygon, selection: Selection) -> Found:
    """In order of time, from the stored motion."""
    zone_masks, store = ZoneMasks([Zone("", polygon, "watch")]), library.store
    chosen = [r for r in library.videos(selection).chosen if r.video_id in reel.by_video]
    since, until = selection.unix_range if reel.is_dated else (-np.inf, np.inf)

    def moving_steps(work: tuple[str, str]) -> list[Step]:
        video_id, path = work
        table = store.read_table(path)
        starts_s, ends_s = table["start_s"].to_numpy(), table["end_s"].to_numpy()
        motion, boxes = rows.motion_from(table, float((ends_s - starts_s).max()))
        covers = (motion.cover * zone_masks.region_mask(motion, boxes)).sum(axis=(1, 2))
        steps = []
        for row in np.flatnonzero(covers):
            at = reel.clock_at(video_id, start_s := float(starts_s[row]))
            end = at + float(ends_s[row]) - start_s
            steps.append((at, end, float(covers[row]), video_id, start_s, boxes[motion.step[row]]))
        return [step for step in steps if step[1] > since and step[0] < until]

    files = [(record.video_id, path) for record in chosen for path in _motion_files(record)]
    runs: list[list[Step]] = []
    for step in sorted(step for steps in map_in_threads(moving_steps, files) for step in steps):
        last = runs[-1][-1] if runs else None
        if (
            not last
            or step[0] - last[1] > NEIGHBOURS_S
            or not (reel.is_dated or step[3] == last[3])
        ):
            runs.append([])
        runs[-1].append(step)
    found = Found([], sum(map(len, runs)))
    for run in runs[:MOST_HITS]:
        *_, video_id, peak_s, box = max(run, key=lambda step: step[2])
        found.hits.append(sighting_between(reel, run[0][0], run[-1][1], video_id, peak_s))
        found.hits[-1].box, found.hits[-1].reason = box, "something moved in the zone"
    if len(runs) > MOST_HITS:
        found.notes.append(f"These are the first of {len(runs):,}; narrow the times for the rest.")
    if unread := sum(not record.reading or record.status == "unreadable" for record in chosen):
        found.notes.append(f"Not searched: {wording.count(unread, 'file')}, unread or unreadable.")
    return found


def _motion_files(record: VideoRecord) -> list[str]:
    for sampler, extraction in record.extractions.items():
        if extraction.is_complete:
            return list(files_of(record, MOTION, sampler).values())
    return []
