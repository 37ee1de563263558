"""Tells what crosses the picture from what only sways, ripples or flickers in its place."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from vad.motion.grid import COLUMNS, ROWS, Motion

FIGURE_COVER = 0.25  # In cells: half of what a figure a tenth of the picture's height moves.
WIDESPREAD = 0.3  # Of the cells.
FOLLOWED_S = 3.0
LEAST_TRAVEL = 0.08  # Picture heights.
LEAST_STRAIGHTNESS = 0.6  # Distance made good, over distance covered.
# A cell is new ground when so much of it moves one way, and so many times what lately did.
NEW_COVER, NEW_STRAIGHTNESS, NEW_TIMES, LATELY_S = 0.05, 0.8, 3.0, 8.0
STRIDE, STRIDE_FADES_S, LONE_STRIDE_FADES_S = 0.15, 5.0, 20.0
GROUND_STRIDES, SURE_STRIDES = 2.5, 4.0
ALONE_CELLS = 8  # It takes more moving cells than these to gain ground by chance.
STAYS_S, RESTLESS_S = 30.0, 4.0
STIR = 0.05  # Cells times speed. It keeps a fidget from counting as agitation.
NEIGHBOURS = np.ones((3, 3), np.uint8)

Cell = tuple[int, int]


@dataclass(frozen=True)
class Moment:
    """One step's motion, by cell."""

    cover: np.ndarray
    speed: np.ndarray
    reversal: np.ndarray
    pace: np.ndarray  # The speed made good in one direction.
    kept_pace: np.ndarray  # As much of that as was seen nearby in the step before too.
    is_travelling: np.ndarray  # A crowd is, and so are waves.
    is_figure: np.ndarray  # It has gained new ground too, stride after stride.
    doubt: float  # The strides that the surest figure lacks to be beyond chance.
    is_present: np.ndarray  # It came as a figure, and still moves.
    activity: np.ndarray  # Whatever moves. If that is all over, as rain is, only what travels.
    agitation: float  # The share of the figures' motion that has lately gone to and fro.

    def fills_a_figure(self, cells: np.ndarray) -> bool:
        return bool(self.cover[cells].sum() >= FIGURE_COVER)

    def most(self, values: np.ndarray, among: np.ndarray) -> tuple[Cell, np.ndarray]:
        """The highest of the values that a figure's worth of those cells reach, so that a stray
        one decides nothing: its cell, and all that are as high."""
        rows, columns = np.nonzero(among)
        order = np.argsort(-values[rows, columns], kind="stable")
        covered = np.cumsum(self.cover[rows, columns][order])
        chosen = order[min(int(np.searchsorted(covered, FIGURE_COVER)), len(order) - 1)]
        cell = int(rows[chosen]), int(columns[chosen])
        return cell, among & (values >= values[cell])


class Tracker:
    """Each moving cell inherits the past of the cells around it, and adds its own step."""

    def __init__(self, step_s: float) -> None:
        self._step_s, self._last_step = step_s, 0
        self._cover, self._pace, self._lately, self._strides = _grids(4)
        self._stays_s, self._restless_s = _grids(2)
        self._journey = np.dstack(_grids(3))  # Right, down, and covered.
        self._stirred = np.zeros(2)  # Motion that reversed, and all motion.

    def follow(
        self, motion: Motion, row: int, step: int, region_mask: np.ndarray | bool = True
    ) -> Moment:
        """`step` counts on from call to call. Figures are followed everywhere, since a zone may be
        too small to cross, and are shown only in the `region_mask` cells."""
        cover, speed, reversal = motion.cover[row], motion.speed[row], motion.reversal[row]
        right, down, is_moving = motion.right[row], motion.down[row], cover > 0
        passed_s, self._last_step = (step - self._last_step) * self._step_s, step
        kept, pace = math.exp(-passed_s / FOLLOWED_S), np.hypot(right, down) * is_moving
        is_travelling = is_moving & self._has_travelled(np.dstack([right, down, speed]), kept)
        strides = self._ground_gained(cover, pace, speed, passed_s)
        is_figure = is_travelling & (strides > GROUND_STRIDES)
        is_present = self._presence(is_figure, is_moving, passed_s) & region_mask
        stir = np.array([(values * cover)[is_present].sum() for values in (reversal, speed)])
        self._stirred = kept * self._stirred + (1 - kept) * stir
        pace_before = cv2.dilate(self._pace, NEIGHBOURS, iterations=2)
        self._cover, self._pace = cover, pace
        lacking = SURE_STRIDES - float(strides.max(where=is_figure, initial=0))
        is_solid = is_present | (is_travelling & (cover >= FIGURE_COVER))
        return Moment(
            cover=cover * region_mask,
            speed=speed,
            reversal=reversal,
            pace=pace,
            kept_pace=np.minimum(pace, pace_before) * (passed_s <= max(self._step_s, 1.0)),
            is_travelling=is_travelling & region_mask,
            is_figure=is_figure & region_mask,
            doubt=max(0.0, lacking) if is_moving.sum() > ALONE_CELLS else 0.0,
            is_present=is_present,
            activity=(is_moving if is_moving.mean() <= WIDESPREAD else is_solid) & region_mask,
            agitation=float(self._stirred[0] / (self._stirred[1] + STIR)) * bool(is_present.any()),
        )

    def _has_travelled(self, velocity: np.ndarray, kept: float) -> np.ndarray:
        weights = self._cover[..., None]
        around = cv2.blur(np.dstack([self._journey * weights, weights]), (3, 3))
        self._journey = velocity * self._step_s + kept * around[..., :3] / (around[..., 3:] + 1e-6)
        right, down, covered = np.moveaxis(self._journey, -1, 0)
        return np.hypot(right, down) >= np.maximum(LEAST_TRAVEL, LEAST_STRAIGHTNESS * covered)

    def _ground_gained(
        self, cover: np.ndarray, pace: np.ndarray, speed: np.ndarray, passed_s: float
    ) -> np.ndarray:
        """Wind and rain take all their ground at once, and then stay on it."""
        lately = self._lately * math.exp(-passed_s / LATELY_S)
        taken = np.maximum(lately, cv2.medianBlur(lately, 3))  # A gap among waves is not new.
        is_new = cover >= np.maximum(NEW_COVER, NEW_TIMES * taken)
        is_new &= pace >= NEW_STRAIGHTNESS * speed
        is_alone = np.count_nonzero(cover) <= ALONE_CELLS
        fades_s = np.where(is_alone & (cover > 0), LONE_STRIDE_FADES_S, STRIDE_FADES_S)
        strides = np.maximum(self._strides - passed_s / fades_s, 0).astype(np.float32)
        near, further = (cv2.dilate(strides, NEIGHBOURS, iterations=n) for n in (1, 2))
        went = pace * self._step_s
        gained = np.where(went > 1 / ROWS, further, near) + np.maximum(went / STRIDE, 1)
        self._strides = np.where(is_new, np.minimum(gained, 2 * GROUND_STRIDES), strides)
        self._lately = np.maximum(lately, cover)
        return cv2.dilate(self._strides, NEIGHBOURS)

    def _presence(
        self, is_figure: np.ndarray, is_moving: np.ndarray, passed_s: float
    ) -> np.ndarray:
        """It does not pass to what was already moving, such as a tree that somebody walks by."""
        stays_s = cv2.dilate(self._stays_s, NEIGHBOURS) * is_moving - passed_s
        stays_s = np.where(is_figure, STAYS_S, stays_s) * (self._restless_s < RESTLESS_S)
        self._stays_s = np.maximum(stays_s, 0).astype(np.float32)
        is_present = is_figure | (self._stays_s > 0)
        rested_s = (passed_s - self._step_s * is_moving) / 2
        stirred_s = self._step_s * (is_moving & ~is_present)
        self._restless_s = (self._restless_s + stirred_s - rested_s).clip(0, 3 * RESTLESS_S)
        return is_present


def _grids(count: int) -> list[np.ndarray]:
    return [np.zeros((ROWS, COLUMNS), np.float32) for _ in range(count)]
