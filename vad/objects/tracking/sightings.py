"""Links the model's detections from look to look, along the paths of the movers under them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from vad.objects.boxes import centres, iou, share_inside, shifted, sides, sizes
from vad.objects.crops import colours_of
from vad.objects.looks import Look
from vad.objects.tracking.flow_field import FlowField
from vad.objects.tracking.linking import chains, link_frames
from vad.objects.tracking.mover_paths import MoverPath
from vad.objects.tracking.tracklet import (
    BOX_ERROR,
    STRAY_SPEED,
    Naming,
    Tracklet,
    agreed,
    likeness_costs,
)
from vad.objects.tracking.trajectory import Trajectory, joined

CARRIED_SHARE = 0.4  # A mover carries a detection if it covers this much of it.
RIVAL_MARGIN = 0.15  # A closer call is left to gap closing, which knows velocities better.
SLACK_PIXELS, SLACK_SHARE = 16, 0.25  # The most that is trimmed off each edge of a detection.
CROWD_IOU = 0.25  # Below it, the mover is several objects, which may go different ways.
LONGEST_UNSEEN_S = 0.6  # A longer gap between two movers is left to gap closing too.
STAYING_COST = 1.5  # Of each share by which a still object's two boxes fail to overlap.
SAME_BOX = 0.5  # From this IoU, a mover and a detection are the same thing.


@dataclass(frozen=True)
class Sighting:
    """One detection, and where the mover under it took it before and after."""

    time_s: float
    box: np.ndarray
    naming: Naming
    colours: np.ndarray
    carrier: int | None  # The index of that mover's path.
    carried: Trajectory
    may_move: bool  # False if movers were sought, and none lies under it.

    @property
    def alone(self) -> Tracklet:
        trajectory = Trajectory(np.array([self.time_s]), self.box[None])
        return Tracklet(trajectory, self.naming, self.colours)


def sighting(
    look: Look, box: np.ndarray, naming: Naming, paths: Sequence[MoverPath] | None
) -> Sighting:
    """A detection, on the mover that covers it best. `paths` is None if no movers were sought."""
    time_s, moment = look.time_s, np.array([look.time_s])
    under = _movers_under(box, time_s, paths or ())
    if not paths or not under:
        in_place = Trajectory(moment, box[None])
        return Sighting(time_s, box, naming, colours_of(look, box), None, in_place, paths is None)
    carrier = max(under, key=lambda n: float(iou(box, under[n])))
    path, then = paths[carrier].trajectory, under[carrier]
    box = _trimmed(box, then, look)
    if iou(box, then) < CROWD_IOU:
        in_place = Trajectory(moment, box[None])
        return Sighting(time_s, box, naming, colours_of(look, box), None, in_place, may_move=True)
    if iou(box, then) >= SAME_BOX:  # It grows and shrinks with the mover.
        boxes = path.boxes + (box - then) * (sizes(path.boxes) / sizes(then))[:, None]
    else:
        boxes = shifted(box, centres(path.boxes) - centres(then))
    carried = Trajectory(path.times_s, boxes)
    return Sighting(time_s, box, naming, colours_of(look, box), carrier, carried, may_move=True)


def on_the_flow(found: Sighting, flow: FlowField, since_s: float, until_s: float) -> Sighting:
    """The sighting, carried by the optical flow if it has no mover to itself."""
    if not found.may_move or found.carrier is not None:
        return found
    return replace(found, carried=flow.carry(found.box, found.time_s, since_s, until_s))


def _movers_under(
    box: np.ndarray, time_s: float, paths: Sequence[MoverPath]
) -> dict[int, np.ndarray]:
    """By the index of its path, the box of each mover that covers enough of a detection."""
    return {
        n: its
        for n, own in enumerate(path.trajectory for path in paths)
        if own.start_s <= time_s <= own.end_s
        for its in own.between(time_s, time_s).boxes
        if share_inside(box, its) >= CARRIED_SHARE
    }


def _trimmed(box: np.ndarray, mover: np.ndarray, look: Look) -> np.ndarray:
    """A detection's box without the slack around its mover. Models box small things loosely."""
    pixels = sides(look.pixels_of(box))
    most = np.tile(sides(box) * np.minimum(SLACK_PIXELS / pixels, SLACK_SHARE), 2)
    inwards = np.array([1, 1, -1, -1])
    return box + inwards * np.clip((mover - box) * inwards, 0, most)


def link_sightings(by_look: Sequence[Sequence[Sighting]]) -> list[list[Sighting]]:
    """The sightings, in chains that each show one object in consecutive looks."""
    every = [found for its in by_look for found in its]
    frames = np.split(np.arange(len(every)), np.cumsum([len(its) for its in by_look])[:-1])
    links = link_frames(
        frames, lambda a, b: _costs([every[n] for n in a], [every[n] for n in b]), RIVAL_MARGIN
    )
    return [[every[n] for n in chain] for chain in chains(len(every), links)]


def _costs(earlier: Sequence[Sighting], later: Sequence[Sighting]) -> np.ndarray:
    """The cost of each pair: how far apart their movers leave them, and how unlike they are."""
    since_s, until_s = earlier[0].time_s, later[0].time_s
    reached_s = np.minimum([one.carried.end_s for one in earlier], until_s)[:, None]
    traced_s = np.maximum([other.carried.start_s for other in later], since_s)[None]
    moments_s = np.linspace(since_s, until_s, 5)
    forwards = np.array([centres(one.carried.at(moments_s)) for one in earlier])
    backwards = np.array([centres(other.carried.at(moments_s)) for other in later])
    meeting = np.rint(((reached_s + traced_s) / 2 - since_s) / (until_s - since_s) * 4).astype(int)
    apart = np.linalg.norm(forwards[:, None] - backwards[None], axis=-1)
    distance = np.take_along_axis(apart, meeting[..., None], axis=-1)[..., 0]
    last, first = np.array([one.box for one in earlier]), np.array([other.box for other in later])
    size, unseen_s = (sizes(last)[:, None] + sizes(first)) / 2, (traced_s - reached_s).clip(0)
    costs = (distance / (size * (BOX_ERROR + STRAY_SPEED * unseen_s))) ** 2
    costs[unseen_s > LONGEST_UNSEEN_S] = np.inf
    # While nothing moves there are no looks, so any time may pass for one that has come to rest.
    rests = np.array([one.carried.boxes[-1] for one in earlier])[:, None]
    has_stayed = np.array([one.carried.ends_at_rest for one in earlier])[:, None] & (unseen_s > 0)
    in_place = STAYING_COST * (1 - iou(rests, np.array([o.carried.boxes[0] for o in later])))
    costs = np.where(has_stayed, np.minimum(costs, in_place), costs)
    alone = [one.alone for one in earlier], [other.alone for other in later]
    return costs + likeness_costs(*alone, last, first)


def as_tracklets(found: Sequence[Sequence[Sighting]], ticks_s: np.ndarray) -> list[Tracklet]:
    """Each chain with a box at each tick, from its first mover's start to its last one's end."""
    riders: dict[int | None, list[float]] = defaultdict(list)
    for chain in found:
        for one in chain:
            riders[one.carrier].append(one.time_s)
    tracklets = []
    for chain in found:
        first, last = chain[0], chain[-1]
        # Another chain on the same mover takes over half way.
        before_s = [t for t in riders[first.carrier] if t < first.time_s]
        after_s = [t for t in riders[last.carrier] if t > last.time_s]
        since_s = (max(before_s, default=-np.inf) + first.time_s) / 2 + 1e-6
        until_s = (min(after_s, default=np.inf) + last.time_s) / 2
        parts = [one.alone.trajectory for one in chain]
        parts += [first.carried.between(since_s, first.time_s)]
        parts += [last.carried.between(last.time_s, until_s)]
        parts += [_between(one, other, ticks_s) for one, other in pairwise(chain)]
        colours = np.median([one.colours for one in chain], axis=0)
        naming, may_move = agreed(one.naming for one in chain), any(one.may_move for one in chain)
        tracklets.append(Tracklet(joined(parts), naming, colours, may_move))
    return tracklets


def _between(one: Sighting, other: Sighting, ticks_s: np.ndarray) -> Trajectory:
    """The boxes between two sightings: each follows its mover, and a line joins the two ends."""
    times_s = ticks_s[(one.time_s < ticks_s) & (ticks_s < other.time_s)]
    if not len(times_s):
        return Trajectory(times_s, np.zeros((0, 4)))
    if one.carried.end_s >= other.time_s and other.carried.start_s <= one.time_s:
        progress = ((times_s - one.time_s) / (other.time_s - one.time_s))[:, None]
        boxes = (1 - progress) * one.carried.at(times_s) + progress * other.carried.at(times_s)
        return Trajectory(times_s, boxes)
    middle_s = np.clip((one.carried.end_s + other.carried.start_s) / 2, one.time_s, other.time_s)
    known = [
        one.carried.between(one.time_s, middle_s),
        other.carried.between(middle_s, other.time_s),
    ]
    return Trajectory(
        times_s, joined([one.alone.trajectory, other.alone.trajectory, *known]).at(times_s)
    )
