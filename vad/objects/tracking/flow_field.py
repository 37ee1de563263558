"""Carries a box along the optical flow, where its mover is a whole crowd or a queue of traffic."""

from dataclasses import dataclass

import numpy as np

from vad.motion.grid import COLUMNS, ROWS, Motion
from vad.motion.pairs import period_index
from vad.objects.boxes import shifted
from vad.objects.tracking.trajectory import Trajectory

HOP_S = 0.4
LEAST_COVER = 0.02  # With less of a box in motion, it is at rest.


@dataclass(frozen=True)
class FlowField:
    motion: Motion
    step_s: float

    def carry(self, box: np.ndarray, time_s: float, since_s: float, until_s: float) -> Trajectory:
        """Where the box of one moment was since an earlier one, and will be until a later one."""
        before, after = (self._hops(box, time_s, end_s) for end_s in (since_s, until_s))
        times_s, boxes = zip(*before[::-1], (time_s, box), *after, strict=True)
        return Trajectory(np.array(times_s), np.array(boxes))

    def _hops(self, box: np.ndarray, time_s: float, end_s: float) -> list[tuple[float, np.ndarray]]:
        hops = []
        count = int(np.ceil(abs(end_s - time_s) / HOP_S))
        for next_s in np.linspace(time_s, end_s, count + 1)[1:].tolist():
            velocity = self._velocity(box, (time_s + next_s) / 2)
            if velocity is None:
                break
            box, time_s = shifted(box, velocity * (next_s - time_s)), next_s
            hops.append((time_s, box))
        return hops

    def _velocity(self, box: np.ndarray, time_s: float) -> np.ndarray | None:
        """The mean velocity of what moves in a box, in shares of the frame a second, or None."""
        step = period_index(time_s, self.step_s)
        now = self.motion.between(step, step + 1)
        if not len(now.step):
            return None
        across = np.diff(np.clip(np.arange(COLUMNS + 1) / COLUMNS, box[0], box[2]))
        down = np.diff(np.clip(np.arange(ROWS + 1) / ROWS, box[1], box[3]))
        shares = np.outer(down, across)
        weights = shares * now.cover[0]
        if weights.sum() <= LEAST_COVER * shares.sum():
            return None
        # The grid's speeds are in picture heights a second.
        sums = (now.right[0] * weights).sum() * ROWS / COLUMNS, (now.down[0] * weights).sum()
        return np.divide(sums, weights.sum())
