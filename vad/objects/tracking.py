"""Makes the tracklets of one period, from its detections and from the movers between them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vad.objects.boxes import iou, share_inside, sizes
from vad.objects.crops import Crop, StoredLook, best_crop
from vad.objects.labels import ANIMAL, PERSON, UNKNOWN
from vad.objects.linking import chains, match
from vad.objects.mover_paths import MoverPath, mover_paths
from vad.objects.movers import Mover
from vad.objects.sightings import Sighting, as_tracklets, link_sightings, sighting
from vad.objects.tracklet import Naming, Tracklet, agreed, gap_costs
from vad.objects.trajectory import Trajectory, joined

LEAST_CONFIDENCE = 0.6  # A detection below it is not tracked.
SURE_CONFIDENCE = 0.85  # Below it, a name needs a solid mover that travels.
# A box that overlaps a surer one this much is a double, unless the model is certain of both.
DOUBLE_OVERLAP, CERTAIN_CONFIDENCE = 0.6, 0.97
FIXTURE_IOU = 0.7
PART_MARGIN = 0.3  # In an object's own size. A mover this near to it is a part of it.
CROP_MARGIN = 0.02  # A box this near to the edge of a crop is only a part of something.

# What makes a mover an object, though the model cannot name it.
SOLID_SHARE = 0.6  # Of its frames.
LEAST_FRAMES, LEAST_TRAVEL = 3, 1.0
# An insect that the camera's own lamp lights is bright, and is soon gone.
BRIGHT_SHARE, LEAST_BRIGHT_S = 0.8, 0.9
# Foliage and water are restless: at each place, small movers keep coming and going. A place is
# restless if they touch it in this share of the frames within this many seconds.
RESTLESS_SHARE, RESTLESS_S = 0.25, 3.0
STIR_FRAMES = 5  # Someone who stays in one place must stir in this many frames to be counted.
AT_REST_SPEED = 0.25  # In its own size a second.


@dataclass(frozen=True)
class Detection:
    time_s: float
    box: np.ndarray
    naming: Naming


@dataclass(frozen=True)
class _Draft:
    """A tracklet, with the evidence that is needed to judge it."""

    tracklet: Tracklet
    sightings: Sequence[Sighting] = ()


def track_period(
    looks: Sequence[StoredLook],
    detections: Sequence[Detection],
    movers: Sequence[Mover] | None,
) -> list[tuple[Tracklet, Crop | None]]:
    """A period's tracklets in order of their start, each with its best picture if it has moved.

    `movers` is None for footage in which they were not sought.
    """
    paths = mover_paths(movers or [])
    evidence = _Evidence(looks, movers, paths)
    found = link_sightings(_sightings(looks, detections, None if movers is None else paths))
    named = list(map(_Draft, as_tracklets(found, evidence.ticks_s), found))
    named = _closing_gaps(named, evidence)
    named = [draft for draft in named if evidence.bears_out(draft.tracklet)]
    unnamed = [_Draft(t) for path in paths for t in _unexplained(path, named)]
    tracked = []
    for draft in _closing_gaps([*named, *unnamed], evidence):
        tracklet = replace(draft.tracklet, has_moved=evidence.has_moved(draft.tracklet))
        if tracklet.has_moved:
            confidences = {one.time_s: one.naming.confidence for one in draft.sightings}
            tracked.append((tracklet, best_crop(tracklet.trajectory, confidences, looks)))
        elif draft.sightings or evidence.may_continue_a_track(tracklet):
            tracked.append((tracklet, None))
    return sorted(tracked, key=lambda pair: pair[0].trajectory.start_s)


def _sightings(
    looks: Sequence[StoredLook], detections: Sequence[Detection], paths: list[MoverPath] | None
) -> list[list[Sighting]]:
    """Each look's sightings."""
    by_look = [
        [sighting(look, one.box, one.naming, paths) for one in _usable(look, detections)]
        for look in looks
    ]
    # A mover must not carry off a part of the background, such as a parked car that it passes.
    fixtures = np.array([one.box for its in by_look for one in its if not one.may_move])
    for look, its in zip(looks, by_look, strict=True):
        for n, one in enumerate(its):
            if one.may_move and len(fixtures) and iou(one.box, fixtures).max() >= FIXTURE_IOU:
                its[n] = sighting(look, one.box, one.naming, [])
    return by_look


def _usable(look: StoredLook, detections: Sequence[Detection]) -> list[Detection]:
    """A look's detections, without the weak ones, the doubles, and those that its edge cuts."""
    is_inner_edge = np.r_[look.region[:2] > 0, look.region[2:] < 1]
    margin = CROP_MARGIN * np.tile(look.region[2:] - look.region[:2], 2)
    own = [one for one in detections if one.time_s == look.time_s]
    kept: list[Detection] = []
    for one in sorted(own, key=lambda one: -one.naming.confidence):
        if one.naming.confidence < LEAST_CONFIDENCE:
            break
        rivals = np.array([other.box for other in kept if other.naming.label == one.naming.label])
        overlap = _overlaps(one.box, rivals).max() if len(rivals) else 0.0
        is_double = overlap >= DOUBLE_OVERLAP and one.naming.confidence < CERTAIN_CONFIDENCE
        if not is_double and not (is_inner_edge & (abs(one.box - look.region) < margin)).any():
            kept.append(one)
    return kept


def _overlaps(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The share of the smaller of two boxes that lies inside the other."""
    return np.maximum(share_inside(boxes, others), share_inside(others, boxes))


def _unexplained(path: MoverPath, named: Sequence[_Draft]) -> Iterator[Tracklet]:
    """The solid parts of a mover's path that are no part of a named object, or of its shadow."""
    own, is_free = path.trajectory, np.ones(len(path.is_solid), bool)
    if len(is_free) < 2:
        return
    for other in (draft.tracklet.trajectory for draft in named if draft.tracklet.has_moved):
        is_during = (other.start_s <= own.times_s) & (own.times_s <= other.end_s)
        if is_during.any():
            theirs = other.at(own.times_s[is_during])
            theirs += PART_MARGIN * sizes(theirs)[:, None] * [-1, -1, 1, 1]
            is_free[is_during] &= _overlaps(own.boxes[is_during], theirs) < 0.3
    for rows in np.split(np.arange(len(is_free)), np.flatnonzero(np.diff(is_free)) + 1):
        if is_free[rows[0]] and len(rows) > 1 and path.is_solid[rows].mean() >= SOLID_SHARE:
            part = Trajectory(own.times_s[rows], own.boxes[rows])
            yield Tracklet(part, Naming(), None, has_moved=True)


def _closing_gaps(drafts: Sequence[_Draft], evidence: "_Evidence") -> list[_Draft]:
    """The drafts, with those that show one object before and after a gap made one."""
    if not drafts:
        return []
    tracklets = [replace(draft.tracklet, stays=evidence.stays(draft)) for draft in drafts]
    merged = []
    for chain in chains(len(drafts), match(gap_costs(tracklets, tracklets))):
        parts = [tracklets[n] for n in chain]
        shown = [part for part in parts if part.colours is not None]
        colours = None
        if shown:
            weights = [part.naming.weight for part in shown]
            colours = np.average([part.colours for part in shown], axis=0, weights=weights)
        whole = Tracklet(
            joined([part.trajectory for part in parts]),
            agreed(part.naming for part in parts),
            colours,
            any(part.has_moved for part in parts),
        )
        draft = _Draft(whole, [one for n in chain for one in drafts[n].sightings])
        merged.append(replace(draft, tracklet=replace(whole, stays=evidence.stays(draft))))
    return merged


class _Evidence:
    """Judges tracklets against all of a period's looks and movers."""

    def __init__(
        self, looks: Sequence[StoredLook], movers: Sequence[Mover] | None, paths: list[MoverPath]
    ) -> None:
        self._looks, self._has_movers = looks, movers is not None
        times_s = np.concatenate([[], *(path.trajectory.times_s for path in paths)])
        order = np.argsort(times_s, kind="stable")

        def column(parts: Iterable[np.ndarray]) -> np.ndarray:
            return np.concatenate(list(parts))[order] if paths else np.zeros(0, bool)

        self._times_s = times_s[order]
        self._boxes = column(path.trajectory.boxes for path in paths).reshape(-1, 4).astype(float)
        self._is_solid = column(path.is_solid for path in paths)
        self._is_bright = column(path.is_bright for path in paths)
        self._paths = column(np.full(len(p.is_solid), n) for n, p in enumerate(paths)).astype(int)
        self._travels = np.array([_travels(path.trajectory) for path in paths], bool)[self._paths]
        self.ticks_s = np.union1d(self._times_s, [look.time_s for look in looks])

    def bears_out(self, tracklet: Tracklet) -> bool:
        """Whether a name can be believed."""
        return tracklet.naming.confidence >= SURE_CONFIDENCE or self._is_solid_mover(tracklet)

    def has_moved(self, tracklet: Tracklet) -> bool:
        label, trajectory = tracklet.naming.label, tracklet.trajectory
        if label == UNKNOWN:
            return self._is_solid_mover(tracklet)
        if not self._has_movers:  # Each stored frame was kept because something moved.
            return label == PERSON or trajectory.travel >= LEAST_TRAVEL / 2
        rows, boxes = self._during(trajectory)
        is_on_it = iou(self._boxes[rows], boxes) >= 0.3
        if tracklet.has_moved and trajectory.travel >= LEAST_TRAVEL / 2 and is_on_it.sum() >= 2:
            return True
        if label not in (PERSON, ANIMAL):
            return False
        # Seen in too few frames to travel, it counts if the background does not hold it.
        if tracklet.has_moved and tracklet.naming.confidence >= CERTAIN_CONFIDENCE:
            return bool((is_on_it & self._is_solid[rows]).any())
        is_part = share_inside(self._boxes[rows], boxes) >= 0.8
        is_stir = is_part & self._is_solid[rows] & ~self._travels[rows]
        return len(np.unique(self._times_s[rows][is_stir])) >= STIR_FRAMES

    def stays(self, draft: _Draft) -> bool:
        """Whether a named object ends at rest, with no later sign that it has gone."""
        trajectory = draft.tracklet.trajectory
        box, speed = trajectory.boxes[-1], np.hypot(*trajectory.last_velocity)
        if not draft.sightings or not self._has_movers or speed > AT_REST_SPEED * sizes(box):
            return False
        later = [look for look in self._looks if look.time_s > trajectory.end_s]
        was_missed = any(look.covers(box) for look in later)
        is_last_seen = trajectory.end_s in (draft.sightings[-1].time_s, self.ticks_s[-1])
        return is_last_seen and not was_missed

    def may_continue_a_track(self, tracklet: Tracklet) -> bool:
        """Whether it begins with the period, and so may be the end of something earlier."""
        return tracklet.trajectory.start_s == self.ticks_s[0]

    def _is_solid_mover(self, tracklet: Tracklet) -> bool:
        trajectory = tracklet.trajectory
        rows, boxes = self._during(trajectory)
        rows = rows[iou(self._boxes[rows], boxes) >= 0.3]
        if len(rows) < LEAST_FRAMES or self._is_solid[rows].mean() < SOLID_SHARE:
            return False
        if self._is_bright[rows].mean() >= BRIGHT_SHARE and trajectory.duration_s < LEAST_BRIGHT_S:
            return False
        if trajectory.travel < LEAST_TRAVEL or not self._travels[rows].any():
            return False
        own = np.isin(self._paths, self._paths[rows])
        calm = [row for row in rows if not self._is_restless(row, own)]
        return len(calm) >= LEAST_FRAMES and _travels(
            Trajectory(self._times_s[calm], self._boxes[calm])
        )

    def _is_restless(self, row: int, is_own: np.ndarray) -> bool:
        """Whether other movers, which go nowhere, keep touching the place of this one."""
        around_s = self._times_s[row] + np.array([-RESTLESS_S, RESTLESS_S])
        near = slice(*np.searchsorted(self._times_s, around_s))
        touches = _overlaps(self._boxes[near], self._boxes[row]) > 0.2
        times_s = self._times_s[near][touches & ~is_own[near] & ~self._travels[near]]
        return len(np.unique(times_s)) > RESTLESS_SHARE * len(np.unique(self._times_s[near]))

    def _during(self, trajectory: Trajectory) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the movers in a trajectory's time, and its own box at the time of each."""
        first = np.searchsorted(self._times_s, trajectory.start_s)
        rows = np.arange(first, np.searchsorted(self._times_s, trajectory.end_s, side="right"))
        return rows, trajectory.at(self._times_s[rows])


def _travels(trajectory: Trajectory) -> bool:
    return len(trajectory.times_s) >= LEAST_FRAMES and trajectory.travel >= LEAST_TRAVEL
