"""A box that moves through time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from vad.objects.boxes import centres, interpolated, shifted, sides, sizes

VELOCITY_S = 1.2  # A velocity is measured over this long, so that a box's jitter averages out.
AT_REST_SPEED = 0.25  # In its own size a second.
STRIDE_S = 0.7  # A walker's box widens and narrows about this often.
LONGEST_COAST_S = 2.5  # Out of sight, an object is expected to keep its velocity for this long.


@dataclass(frozen=True)
class Trajectory:
    times_s: np.ndarray  # In order, with at least one.
    boxes: np.ndarray  # Shape (times, 4), as shares of the frame.

    @property
    def start_s(self) -> float:
        return float(self.times_s[0])

    @property
    def end_s(self) -> float:
        return float(self.times_s[-1])

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s

    @property
    def travel(self) -> float:
        """How far it gets from where it started, in units of its own size.

        Only a move of both opposite edges counts, so a box that grows or shrinks goes nowhere.
        """
        moves = self.boxes - self.boxes[0]
        low, high = moves[:, :2], moves[:, 2:]
        both = np.where(low * high > 0, np.minimum(abs(low), abs(high)), 0)
        return float(np.hypot(*both.T).max() / np.median(sizes(self.boxes)))

    def at(self, times_s: np.ndarray) -> np.ndarray:
        """Its boxes at these times. Outside its own, it coasts for a while and then stops."""
        before_s = np.clip(times_s - self.start_s, -LONGEST_COAST_S, 0)[:, None]
        after_s = np.clip(times_s - self.end_s, 0, LONGEST_COAST_S)[:, None]
        coasted = before_s * self.first_velocity + after_s * self.last_velocity
        return shifted(interpolated(times_s, self.times_s, self.boxes), coasted)

    @cached_property
    def first_velocity(self) -> np.ndarray:
        return self._velocity(self.start_s, min(self.start_s + VELOCITY_S, self.end_s))

    @cached_property
    def last_velocity(self) -> np.ndarray:
        return self._velocity(max(self.end_s - VELOCITY_S, self.start_s), self.end_s)

    @property
    def ends_at_rest(self) -> bool:
        return bool(np.hypot(*self.last_velocity) <= AT_REST_SPEED * sizes(self.boxes[-1]))

    def between(self, since_s: float, until_s: float) -> Self:
        """The part of it from one time to another, both included."""
        is_kept = (since_s <= self.times_s) & (self.times_s <= until_s)
        return type(self)(self.times_s[is_kept], self.boxes[is_kept])

    def smoothed(self) -> Self:
        """A copy in which each box is averaged with its two neighbours."""
        boxes = self.boxes.copy()
        boxes[1:-1] = (self.boxes[:-2] + self.boxes[1:-1] + self.boxes[2:]) / 3
        steps_s = np.diff(self.times_s)
        is_uneven = np.r_[False, abs(np.diff(steps_s)) > steps_s[1:] / 2, False][: len(boxes)]
        boxes[is_uneven] = self.boxes[is_uneven]
        return type(self)(self.times_s, boxes)

    def steadied(self) -> Self:
        """A copy whose boxes keep their centres, and have the mean size of those around them."""
        sums = np.vstack([np.zeros(2), sides(self.boxes).cumsum(axis=0)])
        # The window narrows at the ends, so that it is always as long on both sides.
        within_s = np.minimum(self.times_s - self.start_s, self.end_s - self.times_s)
        within_s = within_s.clip(0, STRIDE_S) + 1e-6
        first, end = (
            np.searchsorted(self.times_s, self.times_s + s) for s in (-within_s, within_s)
        )
        half = (sums[end] - sums[first]) / (end - first)[:, None] / 2
        middle = centres(self.boxes)
        return type(self)(self.times_s, np.hstack([middle - half, middle + half]))

    def _velocity(self, since_s: float, until_s: float) -> np.ndarray:
        """The velocity of its centre between two times, in shares of the frame a second."""
        ends = centres(interpolated(np.array([since_s, until_s]), self.times_s, self.boxes))
        return (ends[1] - ends[0]) / max(until_s - since_s, 1e-9)


def joined(parts: list[Trajectory]) -> Trajectory:
    """The parts as one. Where two have the same time, the earlier part's box is kept."""
    times_s, first = np.unique(np.concatenate([p.times_s for p in parts]), return_index=True)
    return Trajectory(times_s, np.concatenate([part.boxes for part in parts])[first])
