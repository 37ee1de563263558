"""A tracklet is the part of a track that lies within one period of one video."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from vad.objects.boxes import centres, sides, sizes
from vad.objects.labels import UNKNOWN
from vad.objects.tracking.trajectory import AT_REST_SPEED, LONGEST_COAST_S, VELOCITY_S, Trajectory

LONGEST_GAP_S = 4.0  # How long something that moves may be out of sight and keep its track.
# In units of an object's size: the error of a box, and how fast an unseen object strays from its
# expected place, if its velocity is known and if it is not.
BOX_ERROR, STRAY_SPEED, UNKNOWN_SPEED = 0.7, 0.7, 2.0
SIZE_RATIO = 2.0  # Two boxes that differ this much in size are not of one object.
# Colours that differ this much, in weighted Lab, cost the most. That does not rule out a link, as
# a box holds some of the ground, and the light varies across a view.
COLOUR_DISTANCE, MOST_COLOUR_COST = 60.0, 0.5
BLOCK = 200  # Costs are worked out for this many at a time, to bound the memory in a crowd.
REVERSAL_COST = 0.6
OTHER_LABEL_COST = 0.6  # The model does mistake one kind for another.


@dataclass(frozen=True)
class Naming:
    """What the model takes an object for."""

    label: str = UNKNOWN
    detail: str | None = None
    confidence: float = 0.0
    weight: float = 0.0  # The sum of the confidences of the detections that say so.


INSECT = Naming(detail="insect")  # Such a tracklet is no part of any track. It explains motion.


def agreed(namings: Iterable[Naming]) -> Naming:
    """The naming that has most weight behind it, with its highest confidence."""
    if not (named := [naming for naming in namings if naming.label != UNKNOWN]):
        return Naming()
    named = _heaviest(named, lambda naming: naming.label)
    best = _heaviest(named, lambda naming: naming.detail)[0]
    confidence, weight = max(n.confidence for n in named), sum(n.weight for n in named)
    return Naming(best.label, best.detail, confidence, weight)


def _heaviest(namings: list[Naming], key: Callable[[Naming], str | None]) -> list[Naming]:
    groups = defaultdict(list)
    for naming in namings:
        groups[key(naming)].append(naming)
    return max(groups.values(), key=lambda group: sum(naming.weight for naming in group))


@dataclass(frozen=True)
class Tracklet:
    trajectory: Trajectory
    naming: Naming
    colours: np.ndarray | None  # See `vad.objects.crops.colours_of`. None if it was never shown.
    has_moved: bool = False  # Only one that has can begin a track. A parked car does not.
    stays: bool = False  # It ends at rest, and nothing says that it has gone.


def gap_costs(earlier: Sequence[Tracklet], later: Sequence[Tracklet]) -> np.ndarray:
    """The cost of taking each later tracklet for each earlier one, seen again."""
    blocks = (earlier[first : first + BLOCK] for first in range(0, len(earlier), BLOCK))
    return np.vstack([_gap_costs(block, later).astype(np.float32) for block in blocks])


def _gap_costs(earlier: Sequence[Tracklet], later: Sequence[Tracklet]) -> np.ndarray:
    ends, starts = [t.trajectory for t in earlier], [t.trajectory for t in later]
    gap_s = np.subtract.outer([s.start_s for s in starts], [e.end_s for e in ends]).T
    stays = np.array([tracklet.stays for tracklet in earlier])[:, None]
    last, first = np.array([e.boxes[-1] for e in ends]), np.array([s.boxes[0] for s in starts])
    # Each velocity counts for as much as the time over which it was measured.
    out_s = np.minimum([end.duration_s for end in ends], VELOCITY_S)[:, None, None]
    in_s = np.minimum([start.duration_s for start in starts], VELOCITY_S)[None, :, None]
    leaving = np.array([end.last_velocity for end in ends])[:, None]
    arriving = np.array([start.first_velocity for start in starts])[None]
    velocity = (leaving * out_s + arriving * in_s) / np.maximum(out_s + in_s, 1e-9)
    unseen_s = np.where(stays, np.minimum(gap_s, VELOCITY_S / 2), gap_s).clip(0)
    expected = centres(last)[:, None] + velocity * np.minimum(unseen_s, LONGEST_COAST_S)[..., None]
    size = (sizes(last)[:, None] + sizes(first)) / 2
    stray = np.where((out_s + in_s)[..., 0] > 0, STRAY_SPEED, UNKNOWN_SPEED)
    stray *= np.logical_or.outer(*([t.has_moved for t in side] for side in (earlier, later)))
    distance = np.linalg.norm(centres(first) - expected, axis=-1)
    costs = (distance / (size * (BOX_ERROR + stray * unseen_s))) ** 2
    costs += (unseen_s / LONGEST_GAP_S) ** 2 / 2 + likeness_costs(earlier, later, last, first)
    # One that goes back the way it came, unseen, is more likely someone else.
    speeds = np.linalg.norm(leaving, axis=-1) + np.linalg.norm(arriving, axis=-1)
    against = -(leaving * arriving).sum(axis=-1) / (speeds / 2 + AT_REST_SPEED * size) ** 2
    costs += REVERSAL_COST * against.clip(0)
    # With no detection on one side, there is too little to recognise it by after long.
    is_named = np.logical_and.outer(
        *([t.naming.label != UNKNOWN for t in side] for side in (earlier, later))
    )
    is_possible = (gap_s > 0) & (unseen_s <= np.where(is_named, LONGEST_GAP_S, LONGEST_GAP_S / 2))
    # What has left the frame is gone, and what has just come into it is new.
    is_at_door = _is_heading_out(last, leaving[:, 0])[:, None] | _is_heading_out(
        first, -arriving[0]
    )
    is_possible &= ~(is_at_door & ((gap_s > VELOCITY_S) | (against > 0)))
    return np.where(is_possible, costs, np.inf)


def likeness_costs(
    earlier: Sequence[Tracklet], later: Sequence[Tracklet], last: np.ndarray, first: np.ndarray
) -> np.ndarray:
    """The cost of each pair's differences in size, colours and label.

    `last` and `first` hold a box for each of `earlier` and of `later`.
    """
    # A stride changes a person's area and not their height. A fall does the opposite.
    ratios = sides(last)[:, 1:] / sides(first)[:, 1], sizes(last)[:, None] / sizes(first)
    costs = (abs(np.log(ratios)).min(axis=0) / np.log(SIZE_RATIO)) ** 2
    rows = [n for n, tracklet in enumerate(earlier) if tracklet.colours is not None]
    columns = [n for n, tracklet in enumerate(later) if tracklet.colours is not None]
    if rows and columns:
        one = np.array([earlier[n].colours for n in rows])[:, None]
        other = np.array([later[n].colours for n in columns])[None]
        squared = 3 * ((one - other) ** 2).mean(axis=-1) / COLOUR_DISTANCE**2
        costs[np.ix_(rows, columns)] += MOST_COLOUR_COST * np.minimum(squared, 1)
    was, is_now = (np.array([t.naming.label for t in side]) for side in (earlier, later))
    differs = (was[:, None] != is_now) & (was[:, None] != UNKNOWN) & (is_now != UNKNOWN)
    return costs + np.where(differs, OTHER_LABEL_COST, 0)


def _is_heading_out(boxes: np.ndarray, velocities: np.ndarray) -> np.ndarray:
    """Whether each box is at an edge of the frame, and would be half out within a second."""
    soon = centres(boxes) + velocities * VELOCITY_S
    is_at_edge = np.hstack([boxes[:, :2] < 0.02, boxes[:, 2:] > 0.98])
    return (is_at_edge & np.hstack([soon < 0, soon > 1])).any(axis=1)
