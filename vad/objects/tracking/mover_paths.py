"""Follows movers from frame to frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vad.objects.boxes import areas, centres, sizes
from vad.objects.movers import Mover
from vad.objects.tracking.linking import chains, link_frames
from vad.objects.tracking.trajectory import Trajectory

# In units of a mover's own size: how far its box may jitter, and how far it may go in a second.
JITTER, TOP_SPEED = 0.6, 6.0
# A greater change of area between two frames means that movers have met or parted.
MOST_GROWTH = 2.2


@dataclass(frozen=True)
class MoverPath:
    """A mover's boxes in consecutive frames. It may be several objects that overlap."""

    trajectory: Trajectory
    is_solid: np.ndarray  # For each time.
    is_bright: np.ndarray


def mover_paths(movers: Sequence[Mover]) -> list[MoverPath]:
    """The paths of one period's movers, which are given in order of time."""
    if not movers:
        return []
    times_s, boxes = np.array([m.time_s for m in movers]), np.array([m.box for m in movers])
    is_solid, is_bright = np.array([(m.is_solid, m.is_bright) for m in movers]).T
    frames = np.split(np.arange(len(movers)), np.flatnonzero(np.diff(times_s)) + 1)
    frame_s = np.median(np.diff(np.unique(times_s))) if len(frames) > 1 else 0.0

    def costs(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        one, other = boxes[earlier, None], boxes[None, later]
        apart_s = times_s[later[0]] - times_s[earlier[0]]
        if apart_s > 3.5 * frame_s:  # Nothing was seen for a while in between.
            return np.ones((len(earlier), len(later)))
        reach = np.minimum(sizes(one), sizes(other)) * (JITTER + TOP_SPEED * apart_s)
        distance = np.linalg.norm(centres(one) - centres(other), axis=-1)
        growth = np.log(areas(one) / areas(other)) / np.log(MOST_GROWTH)
        # Something that enters or leaves the frame grows and shrinks by itself.
        is_cut_off = _is_at_edge(one) | _is_at_edge(other)
        return (distance / reach) ** 2 + np.where(is_cut_off, growth / 2, growth) ** 2

    return [
        MoverPath(
            Trajectory(times_s[rows], boxes[rows]).smoothed(), is_solid[rows], is_bright[rows]
        )
        for rows in chains(len(movers), link_frames(frames, costs))
    ]


def _is_at_edge(boxes: np.ndarray) -> np.ndarray:
    return np.any((boxes <= 0) | (boxes >= 1), axis=-1)
