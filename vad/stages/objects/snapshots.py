"""Reads those of a video's stored frames that the search for changes compares."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import cv2
import numpy as np
import pyarrow as pa

from vad.motion.grid import Box
from vad.objects.changes.background import Snapshot
from vad.objects.changes.edges import SIDE, cells_in
from vad.objects.changes.regions import ZOOM
from vad.samplers.base import Sampler
from vad.stages.stored_video import StoredVideo
from vad.store import rows
from vad.store.outputs import chunk_files
from vad.store.records import SHORTEST_GAP_S
from vad.store.store import Store
from vad.store.tables import FRAMES, MOTION

QUIET_STRIDE_S = 20.0  # From one snapshot to the next, while all motion is far from the zones.


@dataclass(frozen=True)
class RecordingGap:
    """A time without footage. `starts` and `ends` are on the clock of the snapshots."""

    starts: float
    ends: float
    starts_at: datetime | None  # In the camera's time zone. None in undated footage.
    ends_at: datetime | None


class SnapshotClock:
    """Turns offsets in one video into times on a clock that runs through the camera's videos."""

    def __init__(self, video: StoredVideo, starts: float) -> None:
        self._place, self._starts = video.place, starts
        self.ends = float(self.at(video.extraction.duration_s))
        pauses_s = [(at_s - 1e-3, at_s) for at_s, _ in video.place.anchors[1:]]
        spans_s = sorted([*video.extraction.holes(SHORTEST_GAP_S), *pauses_s])
        spans = (self.at(np.array(span_s)).tolist() for span_s in spans_s)
        self.gaps = [self.gap(*span) for span in spans if span[1] - span[0] > SHORTEST_GAP_S]

    def at(self, offsets_s: float | np.ndarray) -> np.ndarray:
        offsets = np.maximum(offsets_s, 0.0)
        if self._place.start is None:
            return self._starts + offsets
        return self._starts + (self._place.times_at(offsets) - self._place.start)

    def next_gap(self, time: float) -> float:
        """When the video's next gap starts, or infinity."""
        return min((gap.starts for gap in self.gaps if gap.ends > time), default=np.inf)

    def gap(self, starts: float, ends: float) -> RecordingGap:
        if self._place.start is None:
            return RecordingGap(starts, ends, None, None)
        shift, zone = self._place.start - self._starts, ZoneInfo(self._place.timezone)
        bounds = (datetime.fromtimestamp(round(time + shift), zone) for time in (starts, ends))
        return RecordingGap(starts, ends, *bounds)


@dataclass(frozen=True)
class FrameSource:
    """Where the frames of one decoding pass are, and how they are decoded."""

    store: Store
    key: str
    sampler: Sampler

    def has_all(self, video: StoredVideo) -> bool:
        """Whether every frame of a video is still stored, and none has been pruned."""
        files = chunk_files(video.video_id, video.extraction, FRAMES.name, self.key)
        for index, path in files.items():
            kept_frames = video.extraction.chunks[index].kept_frames
            if not self.store.has(path) or len(self.store.read_columns(path, [])) < kept_frames:
                return False
        return True

    def snapshots(
        self, video: StoredVideo, clock: SnapshotClock, stride_s: float, watched: np.ndarray
    ) -> Iterator[Snapshot]:
        """At most one frame for each stride, and fewer while nothing moves in the `watched` mask.

        Only one chunk's frames are in memory at a time.
        """
        video_id, extraction = video.video_id, video.extraction
        motion_files = chunk_files(video_id, extraction, MOTION.name, self.key)
        for index, path in chunk_files(video_id, extraction, FRAMES.name, self.key).items():
            frames = self.store.read_columns(path, ["time_s", "jpeg", "packet"])
            motion_file = motion_files.get(index)
            steps = _MovingSteps.of(self.store.read_table(motion_file) if motion_file else None)
            times_s = frames["time_s"].to_numpy()
            chosen = _chosen_rows(times_s, steps.starts_in(watched), stride_s)
            end_s = extraction.plan.chunks[index].end_s or extraction.duration_s
            edges_s = [*times_s[chosen].tolist(), end_s]
            for number, picture in enumerate(self._pictures(frames, chosen)):
                time_s, until_s = edges_s[number : number + 2]
                time = float(clock.at(time_s))
                held_s = max(0.0, min(until_s - time_s, clock.next_gap(time) - time))
                is_at_rest, jumps = steps.during(time_s, until_s)
                yield Snapshot(video_id, time_s, time, held_s, is_at_rest, picture, jumps)

    def _pictures(self, frames: pa.Table, chosen: list[int]) -> Iterator[np.ndarray]:
        if not frames["jpeg"].null_count:
            return map(_shrunk, self.sampler.pictures(rows.stored_pictures(frames.take(chosen))))
        # A packet of video can only be decoded after those before it.
        wanted, decoded = set(chosen), self.sampler.pictures(rows.stored_pictures(frames))
        return (_shrunk(picture) for row, picture in enumerate(decoded) if row in wanted)


@dataclass(frozen=True)
class _MovingSteps:
    """A chunk's steps with motion, in order."""

    starts_s: np.ndarray
    ends_s: np.ndarray
    boxes: list[Box]
    is_jump: np.ndarray  # Only one pair of frames differs in it, as at a cut.

    @classmethod
    def of(cls, table: pa.Table | None) -> "_MovingSteps":
        if table is None:
            return cls(np.zeros(0), np.zeros(0), [], np.zeros(0, bool))
        starts_s, ends_s = table["start_s"].to_numpy(), table["end_s"].to_numpy()
        motion, boxes = rows.motion_from(table, float((ends_s - starts_s).max()))
        return cls(starts_s, ends_s, list(boxes.values()), motion.cover.max(axis=(1, 2)) == 0)

    def starts_in(self, mask: np.ndarray) -> np.ndarray:
        """The start of each step whose motion touches a mask."""
        touches = [mask[cells_in(box, mask.shape)].any() for box in self.boxes]
        return self.starts_s[np.array(touches, bool)]

    def during(self, since_s: float, until_s: float) -> tuple[bool, tuple[Box, ...]]:
        """Whether nothing but jumps moves between two times, and the boxes of those jumps."""
        first = int(np.searchsorted(self.ends_s, since_s, side="right"))
        steps = range(first, int(np.searchsorted(self.starts_s, until_s)))
        jumps = tuple(self.boxes[step] for step in steps if self.is_jump[step])
        return len(jumps) == len(steps), jumps


def _chosen_rows(times_s: np.ndarray, moving_s: np.ndarray, stride_s: float) -> list[int]:
    """The first frame, and the last of each stride. Strides are long away from `moving_s`."""
    first, end = np.searchsorted(moving_s, [times_s - 3 * stride_s, times_s + 2 * stride_s])
    strides = times_s // np.where(first < end, stride_s, max(stride_s, QUIET_STRIDE_S))
    return sorted({0, *np.flatnonzero(np.diff(strides, append=np.inf)).tolist()})


def _shrunk(picture: np.ndarray) -> np.ndarray:
    """A picture that is no larger than the search needs, since it keeps many."""
    scale = ZOOM * SIDE / max(picture.shape)
    return cv2.resize(picture, None, None, scale, scale, cv2.INTER_AREA) if scale < 1 else picture
