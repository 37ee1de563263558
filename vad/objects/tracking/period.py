"""Makes the tracklets of one period, from its detections and from the movers between them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import nlargest

import numpy as np

from vad.objects.boxes import iou, overlaps, sizes
from vad.objects.crops import Crop, best_crop
from vad.objects.labels import ITEM, PERSON
from vad.objects.looks import Look
from vad.objects.movers import Mover
from vad.objects.tracking.evidence import SOLID_SHARE, PeriodEvidence, is_insect
from vad.objects.tracking.flow_field import FlowField
from vad.objects.tracking.linking import chains, match
from vad.objects.tracking.mover_paths import MoverPath, mover_paths
from vad.objects.tracking.sightings import (
    SAME_BOX,
    Sighting,
    as_tracklets,
    link_sightings,
    on_the_flow,
    sighting,
)
from vad.objects.tracking.tracklet import INSECT, LONGEST_GAP_S, Naming, Tracklet, agreed, gap_costs
from vad.objects.tracking.trajectory import Trajectory, joined

# The model is certain of a detection if its doubt is at most this share of what is allowed.
CERTAIN_DOUBT = 0.3
DOUBLE_OVERLAP = 0.15  # A box that overlaps a surer one this much is a double, unless certain.
MOST_UNNAMED = 300  # Rain gives thousands of scraps of paths. Those that travel furthest are kept.
DOUBLE_S = 2.0  # A shorter tracklet that lies on another of its label is a double too.
FIXTURE_IOU = 0.7
CROP_MARGIN = 0.02  # A box this near to the edge of a crop is only a part of something.
PART_MARGIN = 0.3  # In an object's own size. A mover this near to it is a part of it.
# The surest gaps are closed first, which gives better velocities and colours for the rest.
GAP_COST_LIMITS = (0.25, 0.5, 1.0)


@dataclass(frozen=True)
class Detection:
    time_s: float
    box: np.ndarray
    naming: Naming


@dataclass(frozen=True)
class _Draft:
    """A tracklet, with the sightings that it was made from."""

    tracklet: Tracklet
    sightings: Sequence[Sighting] = ()


class PeriodTracker:
    """Tracks one period.

    Detections of at least `confidence` are linked into tracklets. Solid movers that those do not
    explain become tracklets too, which are `unknown` unless weaker detections agree on a name.
    """

    def __init__(
        self,
        looks: Sequence[Look],
        detections: Sequence[Detection],
        movers: Sequence[Mover] | None,
        flow: FlowField,
        confidence: float,
    ) -> None:
        """`movers` is None for footage in which they were not sought."""
        self._looks, self._detections, self._flow = looks, detections, flow
        self._sure, self._certain = confidence, 1 - CERTAIN_DOUBT * (1 - confidence)
        self._paths = None if movers is None else mover_paths(movers)
        self._evidence = PeriodEvidence(looks, self._paths)

    def tracklets(self) -> list[tuple[Tracklet, Crop | None]]:
        """The tracklets in order of their start, each with its best picture if it has moved."""
        found = link_sightings(list(self._carried(self._sightings())))
        drafts = list(map(_Draft, as_tracklets(found, self._evidence.ticks_s), found))
        for limit in GAP_COST_LIMITS:
            drafts = self._closing_gaps(drafts, limit)
        visits = [draft.tracklet for draft in drafts if self._has_moved(draft.tracklet)]
        unnamed = [part for path in self._paths or () for part in _unexplained(path, visits)]
        drafts += map(_Draft, nlargest(MOST_UNNAMED, unnamed, key=lambda t: t.trajectory.travel))
        drafts = self._closing_gaps(drafts, 1.0)
        whole = [replace(d.tracklet, has_moved=self._has_moved(d.tracklet)) for d in drafts]
        tracked = []
        for draft, tracklet in zip(drafts, whole, strict=True):
            if any(other.has_moved and _is_part(tracklet, other) for other in whole):
                continue
            tracklet = replace(tracklet, trajectory=tracklet.trajectory.steadied())
            if tracklet.has_moved:
                if not draft.sightings:
                    tracklet = replace(tracklet, naming=self._weak_naming(tracklet.trajectory))
                confidences = {one.time_s: one.naming.confidence for one in draft.sightings}
                tracked.append((tracklet, best_crop(tracklet.trajectory, confidences, self._looks)))
            # It cannot begin a track, but may carry on one of the period before.
            elif draft.sightings or tracklet.trajectory.start_s == self._evidence.ticks_s[0]:
                tracked.append((tracklet, None))
        insects = filter(is_insect, self._paths or ())
        tracked += [(Tracklet(path.trajectory, INSECT, None), None) for path in insects]
        return sorted(tracked, key=lambda pair: pair[0].trajectory.start_s)

    def _has_moved(self, tracklet: Tracklet) -> bool:
        return self._evidence.has_moved(tracklet, tracklet.naming.confidence >= self._certain)

    def _sightings(self) -> list[list[Sighting]]:
        """Each look's sightings."""
        sure = defaultdict(list)
        for one in sorted(self._detections, key=lambda one: -one.naming.confidence):
            if one.naming.confidence >= self._sure:
                sure[one.time_s].append(one)
        found = [
            [
                (one, sighting(look, one.box, one.naming, self._paths))
                for one in self._usable(look, sure[look.time_s])
            ]
            for look in self._looks
        ]
        # A mover must not carry off a part of the background, such as a parked car that it passes.
        fixtures = np.array([one.box for its in found for one, seen in its if not seen.may_move])
        return [
            [
                sighting(look, one.box, one.naming, [])
                if seen.may_move and len(fixtures) and iou(one.box, fixtures).max() >= FIXTURE_IOU
                else seen
                for one, seen in its
            ]
            for look, its in zip(self._looks, found, strict=True)
        ]

    def _carried(self, by_look: list[list[Sighting]]) -> Iterator[list[Sighting]]:
        """Each look's sightings, carried by the flow as far as the looks before and after."""
        times_s = [look.time_s for look in self._looks]
        for n, its in enumerate(by_look):
            since_s = max(times_s[max(n - 1, 0)], times_s[n] - LONGEST_GAP_S)
            until_s = min(times_s[min(n + 1, len(times_s) - 1)], times_s[n] + LONGEST_GAP_S)
            yield [on_the_flow(one, self._flow, since_s, until_s) for one in its]

    def _usable(self, look: Look, surest_first: list[Detection]) -> list[Detection]:
        """A look's detections, without the doubles and those that the edge of its crop cuts."""
        is_inner_edge = np.r_[look.corners[:2] > 0, look.corners[2:] < 1]
        margin = CROP_MARGIN * np.tile(look.corners[2:] - look.corners[:2], 2)
        kept: list[Detection] = []
        for one in surest_first:
            is_double = one.naming.confidence < self._certain and any(
                overlaps(one.box, other.box) >= DOUBLE_OVERLAP
                for other in kept
                if other.naming.label == one.naming.label
            )
            if not is_double and not (is_inner_edge & (abs(one.box - look.corners) < margin)).any():
                kept.append(one)
        return kept

    def _weak_naming(self, trajectory: Trajectory) -> Naming:
        """What the weak detections on a mover call it, if between them they are as good as sure."""
        best: dict[float, Naming] = {}  # By look.
        for one in sorted(self._detections, key=lambda one: one.naming.confidence):
            is_during = trajectory.start_s <= one.time_s <= trajectory.end_s
            if is_during and iou(one.box, trajectory.at(np.array([one.time_s]))[0]) >= SAME_BOX:
                best[one.time_s] = one.naming
        naming = agreed(best.values())
        is_unanimous = all(other.label == naming.label for other in best.values())
        return naming if is_unanimous and naming.weight >= 1.5 * self._sure else Naming()

    def _closing_gaps(self, drafts: Sequence[_Draft], limit: float) -> list[_Draft]:
        """The drafts, with those that show one object before and after a gap made one."""
        if not drafts:
            return []
        tracklets = [self._settled(draft).tracklet for draft in drafts]
        return [
            self._settled(_merged([drafts[n] for n in chain]))
            for chain in chains(len(drafts), match(gap_costs(tracklets, tracklets) / limit))
        ]

    def _settled(self, draft: _Draft) -> _Draft:
        """The draft, with its tracklet's `stays` worked out."""
        if not draft.sightings:
            return draft
        stays = self._evidence.stays(draft.tracklet.trajectory, draft.sightings[-1].time_s)
        return replace(draft, tracklet=replace(draft.tracklet, stays=stays))


def _merged(drafts: list[_Draft]) -> _Draft:
    if len(drafts) == 1:
        return drafts[0]
    parts = [draft.tracklet for draft in drafts]
    sightings = [one for draft in drafts for one in draft.sightings]
    tracklet = Tracklet(
        joined([part.trajectory for part in parts]),
        agreed(part.naming for part in parts),
        np.median([one.colours for one in sightings], axis=0) if sightings else None,
        has_moved=any(part.has_moved for part in parts),
    )
    return _Draft(tracklet, sightings)


def _is_part(tracklet: Tracklet, visit: Tracklet) -> bool:
    """Whether a tracklet is only what a person carries, or a passing double of another object."""
    own, other = tracklet.trajectory, visit.trajectory
    labels = tracklet.naming.label, visit.naming.label
    is_brief = own.duration_s < min(DOUBLE_S, other.duration_s)
    if labels != (ITEM, PERSON) and not (is_brief and labels[0] == labels[1]):
        return False
    is_during = other.start_s <= own.start_s and own.end_s <= other.end_s
    return is_during and overlaps(own.boxes, other.at(own.times_s)).mean() >= DOUBLE_OVERLAP


def _unexplained(path: MoverPath, visits: Sequence[Tracklet]) -> Iterator[Tracklet]:
    """The solid parts of a mover's path that are no part of a named object, or of its shadow."""
    own, is_free = path.trajectory, np.ones(len(path.is_solid), bool)
    if len(is_free) < 2:
        return
    for other in (visit.trajectory for visit in visits):
        is_during = (other.start_s <= own.times_s) & (own.times_s <= other.end_s)
        if is_during.any():
            theirs = other.at(own.times_s[is_during])
            theirs += PART_MARGIN * sizes(theirs)[:, None] * [-1, -1, 1, 1]
            is_free[is_during] &= overlaps(own.boxes[is_during], theirs) < 0.3
    for rows in np.split(np.arange(len(is_free)), np.flatnonzero(np.diff(is_free)) + 1):
        if is_free[rows[0]] and len(rows) > 1 and path.is_solid[rows].mean() >= SOLID_SHARE:
            part = Trajectory(own.times_s[rows], own.boxes[rows])
            yield Tracklet(part, Naming(), None, has_moved=True)
