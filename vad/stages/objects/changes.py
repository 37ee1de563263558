"""The stage that finds what was left in a watched zone, or taken from it."""

from contextlib import suppress
from dataclasses import dataclass, field

from vad.events.bursts import ALERT_SCORE
from vad.events.zone_masks import hours_in_force
from vad.objects.boxes import iou
from vad.objects.changes.finder import STAY_S
from vad.objects.labels import ITEM
from vad.options import digest
from vad.samplers.base import Seconds
from vad.stages.base import CameraStage, Tables, VideoContext
from vad.stages.job import Job
from vad.stages.objects.change_search import ChangeSearch, ZoneChange, history_s, is_watched
from vad.stages.objects.rows import Row, box_from
from vad.stages.objects.snapshots import FrameSource
from vad.stages.stored_video import StoredVideo
from vad.store import paths
from vad.store.tables import CHANGES, FRAMES, MOTION, TRACKLETS

LEAD_IN_S = 10.0  # An event starts up to this long before the change is first seen.


@dataclass
class _CameraChanges:
    search: ChangeSearch | None = None
    zones_key: str | None = None  # Of the zones that the search was made for.
    # For each video that has been shown, whether its frames are pruned.
    is_pruned: dict[str, bool] = field(default_factory=dict)


class FindChanges(CameraStage):
    """Gives a row for each lasting change, in the video in which it has stayed for `stay_s`.

    It never looks ahead, so a video's rows do not depend on what is scanned later.
    """

    reads = (FRAMES.name, MOTION.name, TRACKLETS.name)
    writes = (CHANGES,)

    stay_s: Seconds = STAY_S

    def history_hours(self) -> float:
        return history_s(self.stay_s) / 3600

    def initial_state(self, job: Job) -> _CameraChanges:
        return _CameraChanges()

    def remember(self, inputs: Tables, context: VideoContext) -> None:
        if _watched_zones(context.video):
            self._search(inputs, context)

    def run(self, inputs: Tables, context: VideoContext) -> Tables:
        if not _watched_zones(context.video):
            return {}
        found = [_row(each, context.video) for each in self._search(inputs, context)]
        found = [row for row in found if _is_due(row, context.video)]
        kept = _rows_of_pruned_frames(context)
        new = [row for row in found if not any(_is_same(row, other) for other in kept)]
        return {CHANGES.name: CHANGES.of_rows(sorted(kept + new, key=lambda row: row["after_s"]))}

    def _search(self, inputs: Tables, context: VideoContext) -> list[ZoneChange]:
        job, video, state = context.job, context.video, context.state
        source = FrameSource(job.store, job.key(FRAMES), job.recipe.sampler)
        state.is_pruned[video.video_id] = not source.has_all(video)
        if state.is_pruned[video.video_id]:
            state.search = None  # Otherwise its changes would be found again in the next video.
            return []
        if not state.search or state.zones_key != video.place.zones_key:
            state.search = ChangeSearch(video.place.zones, self.stay_s)
            state.zones_key = video.place.zones_key
        return state.search.add(video, source, inputs[TRACKLETS.name])


def _watched_zones(video: StoredVideo) -> set[str]:
    return {zone.name for zone in video.place.zones if is_watched(zone)}


def _is_due(row: Row, video: StoredVideo) -> bool:
    """Whether a change is an event. One in a zone that only wants items must be in its hours."""
    zone = next(zone for zone in video.place.zones if zone.name == row["zone"])
    if zone.use == "watch":
        return True
    if (local_s := video.local_s(1.0)) is None:
        return bool(hours_in_force(zone, None))
    after_s = local_s[min(int(row["after_s"]), len(local_s) - 1)]
    return any(
        hours_in_force(zone, s) for s in (after_s + row["start_s"] - row["after_s"], after_s)
    )


def _row(found: ZoneChange, video: StoredVideo) -> Row:
    change = found.change
    before, first, after = change.before, change.first, change.after
    starts = first.time if found.gaps else max(before.time, first.time - LEAD_IN_S)
    start_s = after.time_s - (after.time - starts)
    if first.video_id == after.video_id:  # The video's own clock may have jumped in between.
        start_s = first.time_s - (first.time - starts)
    return {
        "zone": found.zone,
        "subject": digest(after.video_id, after.time_s, change.box, length=12),
        "objects": [] if change.kind == "changed" else [ITEM],
        "start_s": round(start_s, 4),
        "end_s": min(after.time_s + 1, video.extraction.duration_s),
        "peak_s": after.time_s,
        "score": ALERT_SCORE,
        "label": change.kind,
        "reason": found.reason(f'the zone "{found.zone}"'),
        "box": dict(zip(("x0", "y0", "x1", "y1"), change.box, strict=True)),
        "before_video_id": before.video_id,
        "before_s": before.time_s,
        "after_s": after.time_s,
    }


def _rows_of_pruned_frames(context: VideoContext) -> list[Row]:
    """The video's stored rows that cannot be found again, because their frames are gone."""
    job, video, known = context.job, context.video, context.state.is_pruned

    def is_pruned(video_id: str | None) -> bool:
        if video_id is None:  # All of that video is gone.
            return True
        if video_id in known:
            return known[video_id]
        return not job.store.has(paths.chunk(FRAMES.name, job.key(FRAMES), video_id, 0))

    with suppress(FileNotFoundError):
        path = paths.video_file(CHANGES.name, job.recipe.name, video.video_id)
        return [
            row
            for row in job.store.read_table(path).to_pylist()
            if row["zone"] in _watched_zones(video)
            if is_pruned(video.video_id) or is_pruned(row["before_video_id"])
        ]
    return []


def _is_same(row: Row, other: Row) -> bool:
    """Whether two rows of one video are of the same change."""
    if row["zone"] != other["zone"] or row["start_s"] > other["after_s"]:
        return False
    return bool(iou(box_from(row["box"]), box_from(other["box"])) > 0)
