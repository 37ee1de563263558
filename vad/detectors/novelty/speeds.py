"""A memory for the motion grid. Its descriptor is one speed, so every sighting can be counted."""

from collections import defaultdict

import numpy as np

from vad import wording
from vad.detectors.novelty.watch import Finding, Sightings
from vad.samplers.motion_grid import COLUMNS, ROWS, Motion

# Speeds in picture heights a second, each class 1.41 times the one before.
SPEED_CLASSES = 0.04 * 2 ** (np.arange(14) / 2)
SIMILAR_CLASSES = 1  # Motion this much slower is still within range.
FIGURE_COVER = 0.15  # Of one cell: what a figure a tenth of the picture's height moves.
# The rarity that scores 0.5, and how much more of it multiplies the odds by e.
EVEN_DECADES, DECADES_SCALE = 2.3, 0.4


def sightings_of(motion: Motion) -> Sightings:
    descriptors = np.stack([motion.cover, motion.speed], axis=-1).reshape(-1, ROWS * COLUMNS, 2)
    return Sightings(motion.step, motion.step + 1, descriptors)


class SpeedCounts:
    def __init__(self, step_s: float) -> None:
        self._step_s = step_s
        # Per cell and speed class: steps with motion nearby at least that fast.
        self._steps = _no_steps()
        self._by_video: dict[int, np.ndarray] = defaultdict(_no_steps)

    def begin(self) -> None:
        pass

    def add(self, descriptors: np.ndarray, video: int) -> None:
        steps = _reached(descriptors).sum(axis=0, dtype=np.int32)
        self._steps += steps
        self._by_video[video] += steps

    def forget(self, video: int) -> None:
        self._steps -= self._by_video.pop(video, 0)

    def query(self, descriptors: np.ndarray, watched_s: float) -> Finding | None:
        """Take the rarest figure-sized part of the motion, so one stray cell decides nothing."""
        cover, speed = descriptors.T.reshape(2, ROWS, COLUMNS)
        if not len((cells := np.nonzero(cover))[0]):
            return None
        similar = np.maximum(_speed_class(speed[cells]) - SIMILAR_CLASSES, 0)
        seen_s = self._steps[(*cells, similar)] * self._step_s
        order = np.argsort(seen_s, kind="stable")
        covered = np.cumsum(cover[cells][order])
        chosen = order[min(int(np.searchsorted(covered, FIGURE_COVER)), len(order) - 1)]
        # Squaring makes the first few sightings count and the routine fade quickly.
        rarity = max(watched_s, 1.0) / (seen_s + 1) ** 2 * min(1.0, covered[-1] / FIGURE_COVER)
        values = 0.5 + 0.5 * np.tanh((np.log10(rarity) - EVEN_DECADES) / DECADES_SCALE / 2)
        scores, region = np.zeros((ROWS, COLUMNS)), np.zeros((ROWS, COLUMNS), bool)
        scores[cells], region[cells] = np.minimum(values, values[chosen]), seen_s <= seen_s[chosen]
        often = f"only {wording.duration(seen_s[chosen])} of" if seen_s[chosen] else "no"
        reason = f"{often} such motion here in the {wording.duration(watched_s)} before"
        return Finding.of(float(values[chosen]), reason, scores, region)


def _no_steps() -> np.ndarray:
    return np.zeros((ROWS, COLUMNS, len(SPEED_CLASSES) + 1), np.int32)


def _speed_class(speed: np.ndarray) -> np.ndarray:
    return np.searchsorted(SPEED_CLASSES, speed).astype(np.int8)


def _reached(descriptors: np.ndarray) -> np.ndarray:
    """Per step, cell and speed class: whether the cell or a neighbour moved at least that fast."""
    cover, speed = np.moveaxis(descriptors, -1, 0).reshape(2, -1, ROWS, COLUMNS)
    padded = np.full((len(cover), ROWS + 2, COLUMNS + 2), -1, np.int8)
    padded[:, 1:-1, 1:-1] = np.where(cover > 0, _speed_class(speed), np.int8(-1))
    shifts = [padded[:, y : y + ROWS, x : x + COLUMNS] for y in range(3) for x in range(3)]
    return np.maximum.reduce(shifts)[..., None] >= np.arange(len(SPEED_CLASSES) + 1)
