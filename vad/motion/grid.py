"""Where in the picture things moved in each step of time, and how fast."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from vad.motion.differencing import ScoredPair
from vad.motion.flow import OpticalFlow
from vad.motion.pairs import HEIGHT, WIDTH, period_index

CELL_PIXELS = 16
ROWS, COLUMNS = HEIGHT // CELL_PIXELS, WIDTH // CELL_PIXELS
SLOW = 0.02  # The unit of speed in `summary`, in picture heights a second.
STRAY_COVER = 0.1  # A cell in which a smaller share moved does not count towards a peak.

Box = tuple[float, float, float, float]  # Left, top, right, bottom, as shares of the picture.


@dataclass(frozen=True)
class MotionStep:
    """One step's motion, in arrays of shape (ROWS, COLUMNS). `drift` is (2, ROWS, COLUMNS)."""

    start_s: float
    end_s: float
    cover: np.ndarray  # Per cell: the largest share of its pixels that moved.
    lasting: np.ndarray  # Per cell: the share that moved more than once.
    speed: np.ndarray  # Per cell: the mean speed of those pixels, in picture heights a second.
    reversal: np.ndarray  # Per cell: their mean speed against the way that they went just before.
    drift: np.ndarray  # Per cell: their mean velocity, rightwards and downwards.
    box: Box


@dataclass(frozen=True)
class Motion:
    """The steps that have motion, in order. All but `step` have shape (steps, ROWS, COLUMNS)."""

    step: np.ndarray
    cover: np.ndarray  # The `lasting` of `MotionStep`.
    speed: np.ndarray
    reversal: np.ndarray
    right: np.ndarray
    down: np.ndarray

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros(0, int), *np.zeros((5, 0, ROWS, COLUMNS), np.float32))

    def between(self, first: int, end: int) -> Self:
        rows = slice(*np.searchsorted(self.step, [first, end]))
        return type(self)(*(column[rows] for column in vars(self).values()))

    def shifted(self, steps: int) -> Self:
        return replace(self, step=self.step + steps)

    def summary(self, step_count: int) -> np.ndarray:
        """Five motion features for every step, on a log scale, with shape (step_count, 5).

        They are the area that moved, the mean and the peak of its speed, and the mean and the peak
        of its reversal. All are zero in a step in which nothing moved.
        """
        area, cells = self.cover.sum(axis=(1, 2)), (1, 2)
        columns = [area]
        for speeds in (self.speed / SLOW, self.reversal / SLOW):
            columns.append((speeds * self.cover).sum(axis=cells) / np.maximum(area, 1e-9))
            columns.append((speeds * (self.cover > STRAY_COVER)).max(axis=cells))
        summary = np.zeros((step_count, len(columns)), np.float32)
        summary[self.step] = np.log1p(columns).T
        return summary


@dataclass
class _StepSums:
    shares: list[np.ndarray]
    weighted_speed: np.ndarray
    weighted_reversal: np.ndarray
    weighted_drift: np.ndarray
    corners: list[tuple[float, float]]


@dataclass(frozen=True)
class _PreviousFlow:
    period: int  # No flow is carried into the next period, so a file can be cut there.
    flow: np.ndarray


class MotionGrid:
    """Gathers a `MotionStep` for each step with motion.

    It takes one pair at a time, so that it can share a decode with the sampler.
    """

    def __init__(self, step_s: float, period_s: float) -> None:
        self._step_s, self._period_s = step_s, period_s
        self._sums: dict[int, _StepSums] = {}
        self._pair_counts: Counter[int] = Counter()
        self._previous: _PreviousFlow | None = None
        self._flow = OpticalFlow()

    def add(self, pair: ScoredPair) -> None:
        step = period_index(pair.chosen.time_s, self._step_s)
        self._pair_counts[step] += 1
        previous, self._previous = self._previous, None
        if not pair.motion:
            return
        earlier, later, mask = pair.change.earlier, pair.change.later, pair.change.mask
        period = period_index(pair.chosen.time_s, self._period_s)
        previous = previous if previous and previous.period == period else None
        travel = self._flow.of_pair(pair.change, is_consecutive=bool(previous))
        flow = travel / (HEIGHT * (later.time_s - earlier.time_s))
        self._previous = _PreviousFlow(period, flow)
        speed, reversal = np.zeros((2, ROWS, COLUMNS), np.float32)
        drift = np.zeros((2, ROWS, COLUMNS), np.float32)
        sums = self._sums.setdefault(step, _StepSums([], speed, reversal, drift, []))
        sums.weighted_drift += [_per_cell(flow[..., axis] * mask) for axis in (0, 1)]
        sums.shares.append(_per_cell(mask))
        sums.weighted_speed += _per_cell(cv2.magnitude(*cv2.split(flow)) * mask)
        if previous:
            against = -(flow[..., 0] * previous.flow[..., 0] + flow[..., 1] * previous.flow[..., 1])
            sums.weighted_reversal += _per_cell(np.sqrt(np.maximum(against, 0)) * mask)
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        sums.corners += [(x / WIDTH, y / HEIGHT), ((x + width) / WIDTH, (y + height) / HEIGHT)]

    def steps(self) -> list[MotionStep]:
        steps = []
        for step, sums in sorted(self._sums.items()):
            xs, ys = zip(*sums.corners, strict=True)
            shares = np.sort([np.zeros((ROWS, COLUMNS), np.float32), *sums.shares], axis=0)
            # A change of exposure or a keyframe shows in one pair only, and real motion in more.
            lasting = shares[-2 if self._pair_counts[step] > 2 else -1]
            moved = np.maximum(shares.sum(axis=0), 1e-9)
            steps.append(
                MotionStep(
                    start_s=step * self._step_s,
                    end_s=(step + 1) * self._step_s,
                    cover=shares[-1],
                    lasting=lasting,
                    speed=sums.weighted_speed / moved,
                    reversal=sums.weighted_reversal / moved,
                    drift=sums.weighted_drift / moved,
                    box=(min(xs), min(ys), max(xs), max(ys)),
                )
            )
        return steps


def _per_cell(pixels: np.ndarray) -> np.ndarray:
    return cv2.resize(np.asarray(pixels, np.float32), (COLUMNS, ROWS), interpolation=cv2.INTER_AREA)
