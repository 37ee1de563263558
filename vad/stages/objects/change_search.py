"""Shows a camera's stored videos to a `ChangeFinder`, for the stage and for `vad changes`."""

import copy
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from vad import wording
from vad.archive.zones import Polygon, Zone
from vad.events.areas import distances
from vad.motion.grid import Box
from vad.motion.pairs import HEIGHT, WIDTH
from vad.objects.changes.edges import cells_in, grown
from vad.objects.changes.finder import LONGEST_WAIT_S, ChangeFinder, LastingChange
from vad.objects.changes.occupancy import Occupant, is_occupant
from vad.objects.labels import ITEM
from vad.stages.history import LONGEST_OVERLAP_S
from vad.stages.objects.rows import tracklets_from
from vad.stages.objects.snapshots import FrameSource, RecordingGap, SnapshotClock
from vad.stages.stored_video import StoredVideo
from vad.store.records import SHORTEST_GAP_S

SHORTEST_STRIDE_S = 2.0
LOOKS_PER_STAY = 8  # A change that must stay for long needs fewer frames.
NEAR_PIXELS = 8  # Of a zone's mask. Motion this near may be part of something in the zone.
ZONE_SHARE = 0.3  # Of a change's box or of the zone, whichever is smaller.
UNSEEN_S = 5.0  # With more footage than this beside a gap, a change may have happened in view.
REMEMBERED_GAPS = 200
PHRASES = {
    "left": "something was left in",
    "taken": "something was taken from",
    "changed": "something changed in",
}


def is_watched(zone: Zone) -> bool:
    """Whether a zone's lasting changes are events. An item that is put down seldom has a track."""
    return zone.use == "watch" or (ITEM in zone.objects and not zone.line)


def history_s(stay_s: float) -> float:
    """How much earlier footage the search needs, to be in the state of one that never stopped."""
    return 1.5 * LONGEST_WAIT_S + 2 * stay_s


@dataclass(frozen=True)
class ZoneChange:
    """A lasting change in one zone."""

    zone: str
    change: LastingChange
    gaps: list[RecordingGap]  # Those between the last frame before it and the first after it.

    def reason(self, place: str) -> str:
        """What happened, in words. `place` names the zone, as in `the zone "gate"`."""
        change, gaps = self.change, self.gaps
        reason = f"{PHRASES[change.kind]} {place}"
        if not gaps:
            return reason
        length_s, since, until = gaps[-1].ends - gaps[0].starts, gaps[0].starts_at, gaps[-1].ends_at
        is_sure = len(gaps) == 1 and change.first.time - change.before.until - length_s <= UNSEEN_S
        reason += f"{'' if is_sure else ', possibly'} during a gap in the recording"
        if since and until:
            return f"{reason}, from {since:%Y-%m-%d %H:%M:%S} to {until:%Y-%m-%d %H:%M:%S}"
        return f"{reason}, of {wording.duration(length_s)}"


class ChangeSearch:
    """The search for lasting changes in some zones of one camera. It takes the videos in order."""

    def __init__(self, zones: Sequence[Zone], stay_s: float) -> None:
        """It searches the zones with `use: watch`, except where one has `use: ignore`."""
        self._stay_s, self.finder = stay_s, ChangeFinder(stay_s)
        ignored = np.any([_mask(zone.polygon) for zone in zones if zone.use == "ignore"], axis=0)
        self._masks = {z.name: _mask(z.polygon) & ~ignored for z in zones if is_watched(z)}
        self._near = grown(np.logical_or.reduce(list(self._masks.values())), NEAR_PIXELS)
        self._gaps: deque[RecordingGap] = deque(maxlen=REMEMBERED_GAPS)
        self._last: StoredVideo | None = None  # The video that reaches furthest.
        self._ends = 0.0  # Where that video ends on the clock.

    def __deepcopy__(self, memo: dict[int, object]) -> "ChangeSearch":
        """A copy with a finder of its own, which shares the video and its many neighbours."""
        fork = copy.copy(self)
        fork.finder, fork._gaps = copy.deepcopy(self.finder, memo), self._gaps.copy()
        return fork

    def add(
        self, video: StoredVideo, source: FrameSource, tracklets: pa.Table | None
    ) -> list[ZoneChange]:
        """Take the camera's next video, and return the changes that it confirms."""
        covered_until, occupancy = self._ends, self.finder.occupancy
        clock = self._advance(video)
        occupancy.forget_before(covered_until - history_s(self._stay_s))
        for tracklet in filter(is_occupant, [] if tracklets is None else tracklets_from(tracklets)):
            path = tracklet.trajectory
            occupancy.add(Occupant(clock.at(path.times_s), path.boxes, tracklet.stays))
        stride_s = max(SHORTEST_STRIDE_S, self._stay_s / LOOKS_PER_STAY)
        return [
            ZoneChange(zone, change, self._gaps_before(change))
            for snapshot in source.snapshots(video, clock, stride_s, self._near)
            if snapshot.time >= covered_until  # Files may overlap.
            for change in self.finder.add(snapshot)
            for zone in self._zones_of(change.box)
        ]

    def _advance(self, video: StoredVideo) -> SnapshotClock:
        """Place a video after those before it, and note the gaps before it and within it."""
        last, starts = self._last, self._ends
        if last and last.place.anchors and video.place.start is not None:
            pause_s = video.place.start - last.ends
            is_same_footage = last.generation == video.generation and pause_s < -LONGEST_OVERLAP_S
            starts += pause_s if is_same_footage else max(0.0, pause_s)
        clock = SnapshotClock(video, starts)
        if starts - self._ends > SHORTEST_GAP_S:
            self._gaps.append(clock.gap(self._ends, starts))
        self._gaps.extend(clock.gaps)
        if clock.ends >= self._ends:
            self._last, self._ends = video, clock.ends
        return clock

    def _gaps_before(self, change: LastingChange) -> list[RecordingGap]:
        since, until = change.before.time, change.first.time
        return [gap for gap in self._gaps if since < gap.ends and gap.starts < until]

    def _zones_of(self, box: Box) -> Iterator[str]:
        inside = cells_in(box, (HEIGHT, WIDTH))
        for name, mask in self._masks.items():
            if mask[inside].sum() >= max(1, ZONE_SHARE * min(inside.sum(), mask.sum())):
                yield name


def _mask(polygon: Polygon) -> np.ndarray:
    """The pixels that a polygon touches, with shape (HEIGHT, WIDTH)."""
    centres = (np.dstack(np.meshgrid(range(WIDTH), range(HEIGHT))) + 0.5) / (WIDTH, HEIGHT)
    return distances(polygon, centres.reshape(-1, 2)).reshape(HEIGHT, WIDTH) <= 0.6 / HEIGHT
