"""How rare motion of this speed is, in this part of the picture, for this camera."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from vad.options import Options
from vad.samplers.motion_grid import COLUMNS, ROWS, Box, Motion

# Speeds in picture heights a second, each class 1.41 times the one before.
SPEED_CLASSES = 0.04 * 2 ** (np.arange(14) / 2)
SIMILAR_CLASSES = 1  # Motion this much slower still counts as having been seen.
FIGURE_COVER = 0.15  # Of one cell: what a figure a tenth of the picture's height moves.


@dataclass(frozen=True)
class Memory:
    """What a camera has shown. Memories add up, in any order."""

    steps: np.ndarray  # Per cell and speed class: steps with motion nearby at least that fast.
    watched_s: float

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros((ROWS, COLUMNS, len(SPEED_CLASSES) + 1), np.int32), 0.0)

    @classmethod
    def of(cls, motion: Motion, watched_s: float) -> Self:
        return cls(_reached(motion).sum(axis=0, dtype=np.int32), watched_s)

    def __add__(self, other: Memory) -> Memory:
        return Memory(self.steps + other.steps, self.watched_s + other.watched_s)

    def __sub__(self, other: Memory) -> Memory:
        return Memory(self.steps - other.steps, self.watched_s - other.watched_s)


@dataclass(frozen=True)
class Rarity:
    step: int
    decades: float
    seen_s: float
    watched_s: float
    box: Box


class Novelty(Options):
    """Each step is judged by the camera's past alone, so no later frame can change its score."""

    # What just happened is not yet normal, or an incident would excuse its own second half.
    learn_after_s: Annotated[float, Field(ge=0, le=300)] = 30.0
    history_hours: Annotated[float, Field(ge=0.1)] = 48.0

    def judge(
        self, motion: Motion, watched_s: np.ndarray, memory: Memory, step_s: float
    ) -> list[Rarity]:
        """`watched_s` is the footage in each step; `memory` holds what came before step 0."""
        delay = max(1, round(self.learn_after_s / step_s))
        reached, speed_class = _reached(motion), _speed_class(motion.speed)
        watched_before = np.concatenate([[0.0], np.cumsum(watched_s)])
        steps, learnt, rarities = memory.steps.copy(), 0, []
        for row, step in enumerate(motion.step.tolist()):
            while motion.step[learnt] <= step - delay:
                steps += reached[learnt]
                learnt += 1
            watched = memory.watched_s + watched_before[max(0, step - delay + 1)]
            cells = np.nonzero(motion.cover[row])
            if not len(cells[0]):
                continue
            similar = np.maximum(speed_class[row][cells] - SIMILAR_CLASSES, 0)
            seen_s = steps[(*cells, similar)] * step_s
            rarities.append(_rarity(step, cells, motion.cover[row][cells], seen_s, watched))
        return rarities


def _rarity(
    step: int, cells: tuple[np.ndarray, ...], cover: np.ndarray, seen_s: np.ndarray, watched: float
) -> Rarity:
    """Take the rarest figure-sized part of the motion, so that one stray cell decides nothing."""
    order = np.argsort(seen_s, kind="stable")
    last = min(int(np.searchsorted(np.cumsum(cover[order]), FIGURE_COVER)), len(order) - 1)
    seen = float(seen_s[order[last]])
    # Squaring makes the first few sightings count and the routine fade quickly.
    decades = np.log10(max(watched, 1.0) / (seen + 1) ** 2 * min(1.0, cover.sum() / FIGURE_COVER))
    rows, columns = (axis[seen_s <= seen].tolist() for axis in cells)
    box = (
        min(columns) / COLUMNS,
        min(rows) / ROWS,
        (max(columns) + 1) / COLUMNS,
        (max(rows) + 1) / ROWS,
    )
    return Rarity(step, float(decades), seen, float(watched), box)


def _speed_class(speed: np.ndarray) -> np.ndarray:
    return np.searchsorted(SPEED_CLASSES, speed).astype(np.int8)


def _reached(motion: Motion) -> np.ndarray:
    """Per step, cell and speed class: whether the cell or a neighbour moved at least that fast."""
    fastest = np.where(motion.cover > 0, _speed_class(motion.speed), np.int8(-1))
    padded = np.pad(fastest, ((0, 0), (1, 1), (1, 1)), constant_values=-1)
    shifts = [padded[:, y : y + ROWS, x : x + COLUMNS] for y in range(3) for x in range(3)]
    return np.maximum.reduce(shifts)[..., None] >= np.arange(len(SPEED_CLASSES) + 1)
