"""The stage that joins a camera's tracklets into tracks, and applies the zones' rules to them."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import pyarrow as pa

from vad.motion.pairs import period_index
from vad.objects.paths import TrackPath
from vad.objects.tracking.joining import Period, Track, join_period
from vad.objects.tracking.tracklet import INSECT, LONGEST_GAP_S
from vad.options import digest
from vad.stages.base import CameraStage, Cost, Tables, VideoContext
from vad.stages.job import Job
from vad.stages.objects.rows import Row, tracking_period_s, tracklets_from
from vad.stages.objects.rules import RuleState
from vad.stages.stored_video import StoredVideo
from vad.store.schemas import BOX
from vad.store.tables import CROSSINGS, OBJECTS, TRACKLETS, TRACKS, VISITS

HISTORY_HOURS = 24.0  # A visit that lasts longer may be counted as two.
BUSY_BYTES_PER_S, FILE_BYTES = 1500, 12_000  # Measured on CCTV footage.
PICTURE_COLUMNS = ["tracklet_id", "best_s", "box", "quality", "vector"]


@dataclass
class _Past:
    """What a track's row needs of the videos that it has been through."""

    starts_at: datetime | None
    spans: list[Row] = field(default_factory=list)
    picture: Row = field(default_factory=dict)

    def add(self, path: TrackPath, video_id: str, tracklets: pa.Table) -> None:
        """Add the track's path through one more video, and its tracklets there."""
        span = {"video_id": video_id, "start_s": path.times_s[0], "end_s": path.times_s[-1]}
        self.spans.append(span)
        rows = tracklets.select(PICTURE_COLUMNS).to_pylist()
        pictures = [self.picture or span, *(span | row for row in rows if row["quality"])]
        self.picture = max(pictures, key=lambda picture: picture.get("quality", 0))


@dataclass
class _CameraTracks:
    rules: RuleState = field(default_factory=RuleState)
    # By the id of the video that they run on into.
    waiting: dict[str, list[tuple[Track, _Past]]] = field(default_factory=dict)


class TrackObjects(CameraStage):
    reads = (TRACKLETS.name,)
    writes = (OBJECTS, TRACKS, CROSSINGS, VISITS)

    def run(self, inputs: Tables, context: VideoContext) -> Tables:
        paths, ended = _follow(inputs[TRACKLETS.name], context)
        tables = {OBJECTS.name: _objects_table(paths), TRACKS.name: TRACKS.of_rows(ended)}
        return tables | dict(context.state.rules.apply(paths, context.video))

    def remember(self, inputs: Tables, context: VideoContext) -> None:
        context.state.rules.remember(_follow(inputs[TRACKLETS.name], context)[0], context.video)

    def initial_state(self, job: Job) -> _CameraTracks:
        return _CameraTracks()

    def history_hours(self) -> float:
        return HISTORY_HOURS

    def context_s(self) -> float:
        return LONGEST_GAP_S

    def cost(self) -> Cost:
        return Cost(stored_bytes=(0.0, BUSY_BYTES_PER_S), least_bytes=FILE_BYTES)


def _follow(tracklets: pa.Table, context: VideoContext) -> tuple[list[TrackPath], list[Row]]:
    """Take the tracks through one video. Return their paths, and a row for each that ends in it."""
    job, video = context.job, context.video
    arriving = context.state.waiting.pop(video.video_id, [])
    tracks, still_open = _join(tracklets, [track for track, _ in arriving], job, video)
    going_on = _going_on(still_open, job, video)
    pasts = {track.track_id: past for track, past in arriving}
    row_numbers = {name: n for n, name in enumerate(_ids(tracklets, job, video))}
    paths, ended = [], []
    for track in tracks:
        paths.append(path := _path(track, going_on.get(track.track_id)))
        past = pasts.get(track.track_id) or _Past(video.place.instant_at(path.times_s[0]))
        numbers = np.array([row_numbers[name] for name in track.tracklet_ids], int)
        past.add(path, video.video_id, tracklets.take(numbers))
        if path.continues and video.successor:
            start_s, successor = video.successor
            waiting = context.state.waiting.setdefault(successor.video_id, [])
            waiting.append((track.carried_over(start_s), past))
        else:
            ended.append(_track_row(path, past, video))
    return paths, ended


def _path(track: Track, later: Track | None) -> TrackPath:
    """A track's path. `later` is the track as it goes on in the next file, which may name it."""
    own, naming = track.trajectory, (later or track).naming
    return TrackPath(
        track_id=track.track_id,
        label=naming.label,
        detail=naming.detail,
        confidence=naming.confidence,
        times_s=own.times_s,
        boxes=own.boxes,
        ages_s=own.times_s - track.start_s,
        continues=later is not None,
    )


def _join(
    tracklets: pa.Table, arriving: list[Track], job: Job, video: StoredVideo
) -> tuple[list[Track], list[Track]]:
    """All the tracks that are in a video, and those of them that may go on after it."""
    periods, period_s = _periods(tracklets, job, video), tracking_period_s(job.recipe.sampler)
    duration_s = video.extraction.duration_s
    tracks, still_open = list(arriving), arriving
    for index in range(max(1, math.ceil(duration_s / period_s - 1e-6))):
        end_s = min((index + 1) * period_s, duration_s) - 1e-3
        going_on, begun = join_period(still_open, periods[index], end_s)
        still_open = [*going_on, *begun]
        tracks += begun
    return [track for track in tracks if track.parts], still_open


def _going_on(still_open: list[Track], job: Job, video: StoredVideo) -> dict[str, Track]:
    """By id, the tracks that the next file takes up, as they will be after its first period."""
    if not still_open or not video.successor:
        return {}
    start_s, successor = video.successor
    file = successor.files(job, TRACKLETS).get(0)
    tracklets = job.store.read_table(file) if file else TRACKLETS.schema.empty_table()
    carried = [track.carried_over(start_s) for track in still_open]
    going_on, _ = join_period(carried, _periods(tracklets, job, successor)[0], 0.0)
    return {track.track_id: track for track in going_on}


def _periods(tracklets: pa.Table, job: Job, video: StoredVideo) -> dict[int, Period]:
    periods: dict[int, Period] = defaultdict(list)
    for name, tracklet in zip(_ids(tracklets, job, video), tracklets_from(tracklets), strict=True):
        index = period_index(tracklet.trajectory.start_s, tracking_period_s(job.recipe.sampler))
        if tracklet.naming != INSECT:
            periods[index].append((name, tracklet))
    return periods


def _ids(tracklets: pa.Table, job: Job, video: StoredVideo) -> list[str]:
    """An id for each tracklet that no other in the store has."""
    where = job.key(TRACKLETS), video.video_id
    return [digest(*where, name, length=12) for name in tracklets["tracklet_id"].to_pylist()]


def _track_row(path: TrackPath, past: _Past, video: StoredVideo) -> Row:
    return past.picture | {
        "track_id": path.track_id,
        "camera": video.place.camera,
        "label": path.label,
        "detail": path.detail,
        "confidence": path.confidence,
        "starts_at": past.starts_at,
        "ends_at": video.place.instant_at(path.times_s[-1]),
        "duration_s": round(path.ages_s[-1], 4),
        "spans": past.spans,
    }


def _objects_table(paths: list[TrackPath]) -> pa.Table:
    if not paths:
        return OBJECTS.of_rows([])
    owners = np.repeat(np.arange(len(paths)), [len(path.times_s) for path in paths])
    edges = np.concatenate([path.boxes for path in paths]).T.astype(np.float32)
    table = OBJECTS.of_rows([vars(path) for path in paths]).drop(["time_s", "box"]).take(owners)
    table = table.append_column("time_s", [np.concatenate([path.times_s for path in paths])])
    boxes = pa.StructArray.from_arrays(list(edges), fields=list(BOX))
    return table.append_column("box", boxes).sort_by("time_s")
