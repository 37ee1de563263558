"""Judges tracklets against all of a period's looks and movers."""

from collections.abc import Iterable, Sequence

import numpy as np

from vad.objects.boxes import centres, iou, overlaps, share_inside, sizes
from vad.objects.labels import ANIMAL, ITEM, PERSON, UNKNOWN
from vad.objects.looks import Look
from vad.objects.tracking.mover_paths import MoverPath
from vad.objects.tracking.tracklet import Tracklet
from vad.objects.tracking.trajectory import Trajectory

ON_IOU = 0.3  # From this IoU, a mover is taken to be the tracklet's own.
# What makes a mover an object, though the model cannot name it.
SOLID_SHARE = 0.6  # Of its frames.
LEAST_FRAMES, LEAST_TRAVEL = 3, 1.0
# An insect that the camera's own lamp lights is bright. It is soon gone, or it flutters: within
# a few seconds it covers many times its own size, and comes more than half of the way back.
BRIGHT_SHARE, LEAST_BRIGHT_S = 0.8, 0.9
FLUTTER_S, FLUTTER_SIZES = 3.0, 7.0
# Foliage and water are restless: at each place, small movers keep coming and going. A place is
# restless if they touch it in this share of the frames within this many seconds.
RESTLESS_SHARE, RESTLESS_S = 0.25, 3.0
# In rain, so many movers appear in each frame that some line up by chance. A path must then be
# this long, and this straight.
CROWDED_BIRTHS, UNLIKELY_FRAMES, UNLIKELY_STRAIGHTNESS = 2.0, 10, 0.8
STIR_FRAMES = 5  # Someone who stays in one place must stir in this many frames to be counted.


class PeriodEvidence:
    def __init__(self, looks: Sequence[Look], paths: list[MoverPath] | None) -> None:
        """`paths` is None for footage in which movers were not sought."""
        self._looks, self._has_movers, paths = looks, paths is not None, paths or []
        times_s = np.concatenate([[], *(path.trajectory.times_s for path in paths)])
        order = np.argsort(times_s, kind="stable")

        def column(parts: Iterable[np.ndarray]) -> np.ndarray:
            return np.concatenate(list(parts))[order] if paths else np.zeros(0, bool)

        # Each has a row for each mover, in order of time.
        self._times_s = times_s[order]
        self._boxes = column(path.trajectory.boxes for path in paths).reshape(-1, 4).astype(float)
        self._is_solid = column(path.is_solid for path in paths)
        self._is_bright = column(path.is_bright for path in paths)
        self._paths = column(np.full(len(p.is_solid), n) for n, p in enumerate(paths)).astype(int)
        self._travels = np.array([_travels(path.trajectory) for path in paths], bool)[self._paths]
        self._trajectories = [path.trajectory for path in paths]
        self._births_s = np.sort([path.trajectory.start_s for path in paths])
        self.ticks_s = np.union1d(self._times_s, [look.time_s for look in looks])

    def has_moved(self, tracklet: Tracklet, is_certain: bool) -> bool:
        """Whether a tracklet is a visit, and not a fixture, a nuisance or a false detection.

        Its own `has_moved` says only that a mover was under it. `is_certain` is of its name.
        """
        label, trajectory = tracklet.naming.label, tracklet.trajectory
        if label == UNKNOWN:
            return self._is_solid_mover(trajectory)
        has_travelled = tracklet.has_moved and trajectory.travel >= LEAST_TRAVEL / 2
        if not self._has_movers:
            return has_travelled or (label == PERSON and is_certain and not trajectory.duration_s)
        rows, boxes = self._during(trajectory)
        is_own = (iou(self._boxes[rows], boxes) >= ON_IOU) & self._is_solid[rows]
        if label == ITEM:  # One that is carried has no mover of its own.
            return has_travelled and is_own.sum() >= LEAST_FRAMES
        is_covered = (share_inside(boxes, self._boxes[rows]) >= ON_IOU) & self._is_solid[rows]
        if has_travelled and (is_certain or is_covered.sum() >= LEAST_FRAMES):
            return True
        if label not in (PERSON, ANIMAL):
            return False
        # Seen in too few frames to travel, it counts if the background does not hold it.
        if tracklet.has_moved and is_certain and is_own.any():
            return True
        is_part = share_inside(self._boxes[rows], boxes) >= 0.8
        is_stir = is_part & self._is_solid[rows] & ~self._travels[rows]
        return is_certain and len(np.unique(self._times_s[rows][is_stir])) >= STIR_FRAMES

    def stays(self, trajectory: Trajectory, detected_s: float) -> bool:
        """Whether an object that was last detected then ends at rest, with no sign of going."""
        if not self._has_movers or not trajectory.ends_at_rest:
            return False
        box = trajectory.boxes[-1]
        was_missed = any(look.covers(box) for look in self._looks if look.time_s > trajectory.end_s)
        return trajectory.end_s in (detected_s, self.ticks_s[-1]) and not was_missed

    def _is_solid_mover(self, trajectory: Trajectory) -> bool:
        rows, boxes = self._during(trajectory)
        rows = rows[iou(self._boxes[rows], boxes) >= ON_IOU]
        travelled = np.unique(self._paths[rows[self._travels[rows]]])
        if all(self._may_be_chance(self._trajectories[n]) for n in travelled):
            return False
        if self._is_solid[rows].mean() < SOLID_SHARE:
            return False
        is_bright = self._is_bright[rows].mean() >= BRIGHT_SHARE
        if is_bright and (trajectory.duration_s < LEAST_BRIGHT_S or _flutters(trajectory)):
            return False
        is_own = np.isin(self._paths, self._paths[rows])
        calm = [row for row in rows if not self._is_restless(row, is_own)]
        return _travels(Trajectory(self._times_s[calm], self._boxes[calm]))

    def _may_be_chance(self, path: Trajectory) -> bool:
        """Whether a mover's path could be unrelated movers, of which there are many just then."""
        during_s = [path.start_s, path.end_s]
        births, ticks = (
            np.ptp(np.searchsorted(s, during_s)) for s in (self._births_s, self.ticks_s)
        )
        if births < CROWDED_BIRTHS * ticks:
            return False
        places = centres(path.boxes)
        length = np.hypot(*np.diff(places, axis=0).T).sum()
        is_straight = np.hypot(*(places[-1] - places[0])) >= UNLIKELY_STRAIGHTNESS * length
        return len(places) < UNLIKELY_FRAMES or not is_straight

    def _is_restless(self, row: int, is_own: np.ndarray) -> bool:
        """Whether other movers, which go nowhere, keep touching the place of this one."""
        around_s = self._times_s[row] + np.array([-RESTLESS_S, RESTLESS_S])
        near = slice(*np.searchsorted(self._times_s, around_s))
        touches = overlaps(self._boxes[near], self._boxes[row]) > 0.2
        times_s = self._times_s[near][touches & ~is_own[near] & ~self._travels[near]]
        return len(np.unique(times_s)) > RESTLESS_SHARE * len(np.unique(self._times_s[near]))

    def _during(self, trajectory: Trajectory) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the movers in a trajectory's time, and its own box at the time of each."""
        first = np.searchsorted(self._times_s, trajectory.start_s)
        rows = np.arange(first, np.searchsorted(self._times_s, trajectory.end_s, side="right"))
        return rows, trajectory.at(self._times_s[rows])


def is_insect(path: MoverPath) -> bool:
    """Whether a mover is bright and flutters far. A flame also flickers, but stays in its place."""
    is_bright = path.is_bright.mean() >= BRIGHT_SHARE
    return is_bright and path.trajectory.travel >= FLUTTER_SIZES / 2 and _flutters(path.trajectory)


def _flutters(trajectory: Trajectory) -> bool:
    places = centres(trajectory.boxes) / np.median(sizes(trajectory.boxes))
    covered = np.r_[0, np.hypot(*np.diff(places, axis=0).T).cumsum()]
    later = np.searchsorted(trajectory.times_s, trajectory.times_s + FLUTTER_S, side="right") - 1
    length, net = covered[later] - covered, np.hypot(*(places[later] - places).T)
    return bool(((length >= FLUTTER_SIZES) & (net < length / 2)).any())


def _travels(trajectory: Trajectory) -> bool:
    return len(trajectory.times_s) >= LEAST_FRAMES and trajectory.travel >= LEAST_TRAVEL
