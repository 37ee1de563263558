"""The tracker, which tells objects that cross the frame from what sways or flickers in place.

It works on the motion grid and gives objects no identities. Motion counts as an object once it has
kept its direction and made a few strides, where a stride is a move into cells that were still.
Distances are in frame heights, and speeds in frame heights a second.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from vad.motion.grid import COLUMNS, ROWS, Motion

OBJECT_COVER = 0.25  # In cells: half of what moves in a person a tenth of the frame's height.
WIDESPREAD = 0.3  # Motion in more than this share of the cells is probably weather.
NEIGHBOURS = np.ones((3, 3), np.uint8)
MEMORY_S = 3.0  # The time constant with which paths and agitation fade.
AGITATION_DAMPING = 0.05  # In cells times speed. It keeps a fidget from counting as agitation.

# Motion is travelling once its net distance is this long, and this share of its whole path.
LEAST_TRAVEL, LEAST_STRAIGHTNESS = 0.08, 0.6

# A cell is newly entered when this much of it moves, this straight, and its cover is this many
# times its recent cover.
ENTRY_COVER, ENTRY_STRAIGHTNESS, ENTRY_RATIO = 0.05, 0.8, 3.0
RECENT_COVER_S = 8.0  # The time constant with which that recent cover fades.
STRIDE_LENGTH = 0.15  # A longer move in one step counts as more than one stride.
STRIDE_FADES_S, LONE_STRIDE_FADES_S = 5.0, 20.0  # The time in which one stride is forgotten.
# More strides than the first make an object, and the second rule out chance.
OBJECT_STRIDES, CERTAIN_STRIDES = 2.5, 4.0
LONE_CELLS = 8  # It takes more moving cells than this to make strides by chance.

PRESENT_FOR_S = 30.0  # How long an object stays present once it moves only on the spot.
RESTLESS_S = 4.0  # A cell that has moved for this long without an object is background.

Cell = tuple[int, int]


@dataclass(frozen=True)
class ObjectCells:
    """Where tracked objects are in each step with motion, shaped like `Motion.cover`."""

    visitors: np.ndarray  # The cells that hold a person, a vehicle or an unknown object.
    animals: np.ndarray
    insects: np.ndarray


@dataclass(frozen=True)
class TrackedMotion:
    """One step's motion, as the tracker reads it. Every array is shaped (ROWS, COLUMNS)."""

    cover: np.ndarray  # The share of each cell that moved.
    speed: np.ndarray  # The mean speed of its moving pixels, in any direction.
    reversal: np.ndarray  # Their mean speed against the direction that they had just before.
    net_speed: np.ndarray  # The length of their mean velocity.
    sustained_speed: np.ndarray  # As much of the net speed as was seen nearby a step earlier too.
    is_travelling: np.ndarray  # It has kept one direction, as a crowd does, and waves too.
    is_object: np.ndarray  # It is travelling, and has made enough strides.
    is_present: np.ndarray  # It arrived as an object, and still moves.
    is_active: np.ndarray  # It moves. If motion is widespread, it must be present or travel too.
    missing_strides: float  # How many strides the best track lacks to rule out chance.
    agitation: float  # The share of the objects' recent motion that went back and forth.
    is_insect: bool = False  # An insect accounts for all of the motion.

    @property
    def has_object(self) -> bool:
        return self.is_object_sized(self.is_object)

    def is_object_sized(self, cells: np.ndarray) -> bool:
        """Whether the motion in these cells covers as much as a small object's does."""
        return bool(self.cover[cells].sum() >= OBJECT_COVER)

    def robust_peak(self, values: np.ndarray, among: np.ndarray) -> tuple[Cell, np.ndarray]:
        """Find the highest value that an object-sized part of the cells in `among` reaches.

        One stray cell therefore decides nothing. Returns the cell that has this value, and a mask
        of the cells in `among` that reach it.
        """
        rows, columns = np.nonzero(among)
        order = np.argsort(-values[rows, columns], kind="stable")
        covered = np.cumsum(self.cover[rows, columns][order])
        chosen = order[min(int(np.searchsorted(covered, OBJECT_COVER)), len(order) - 1)]
        cell = int(rows[chosen]), int(columns[chosen])
        return cell, among & (values >= values[cell])


class Tracker:
    """Tracks motion on the grid: a moving cell inherits the past of the cells around it."""

    def __init__(self, step_s: float) -> None:
        self._step_s, self._last_step = step_s, 0
        self._last_cover, self._last_net_speed, self._recent_cover, self._strides = _grids(4)
        self._present_for_s, self._restless_s = _grids(2)
        self._path = np.dstack(_grids(3))  # The distance rightwards, downwards and in all.
        self._agitation_sums = np.zeros(2)  # The objects' reversed motion, and all their motion.

    def update(
        self,
        motion: Motion,
        row: int,
        step: int,
        region_mask: np.ndarray,
        objects: ObjectCells | None = None,
    ) -> TrackedMotion:
        """Take the next step with motion, which is `motion`'s `row`, and say what moved in it.

        `step` must count on from call to call. Only the cells in `region_mask` are reported, but
        objects are tracked everywhere, since a zone may be too small to make strides in. Given
        `objects`, only their motion is that of an object, and an animal's is no activity.
        """
        cover, speed, reversal = motion.cover[row], motion.speed[row], motion.reversal[row]
        right, down, is_moving = motion.right[row], motion.down[row], cover > 0
        passed_s, self._last_step = (step - self._last_step) * self._step_s, step
        decay, net_speed = math.exp(-passed_s / MEMORY_S), np.hypot(right, down) * is_moving
        is_travelling = is_moving & self._update_paths(np.dstack([right, down, speed]), decay)
        strides = self._update_strides(cover, net_speed, speed, passed_s)
        is_object = is_travelling & (strides > OBJECT_STRIDES)
        if objects:
            is_object &= objects.visitors[row]
        is_present = self._update_presence(is_object, is_moving, passed_s) & region_mask
        sums = np.array([(values * cover)[is_present].sum() for values in (reversal, speed)])
        self._agitation_sums = decay * self._agitation_sums + (1 - decay) * sums

        sustained_speed, missing_strides, agitation = np.zeros_like(net_speed), 0.0, 0.0
        if passed_s <= max(self._step_s, 1.0):
            speed_before = cv2.dilate(self._last_net_speed, NEIGHBOURS, iterations=2)
            sustained_speed = np.minimum(net_speed, speed_before)
        if is_moving.sum() > LONE_CELLS:
            most_strides = float(strides.max(where=is_object, initial=0))
            missing_strides = max(0.0, CERTAIN_STRIDES - most_strides)
        if is_present.any():
            reversed_, total = self._agitation_sums
            agitation = float(reversed_ / (total + AGITATION_DAMPING))
        is_active = is_moving
        if is_moving.mean() > WIDESPREAD:
            is_active = is_present | (is_travelling & (cover >= OBJECT_COVER))
        if objects:
            is_active = is_active & (objects.visitors[row] | ~objects.animals[row])
        self._last_cover, self._last_net_speed = cover, net_speed
        return TrackedMotion(
            cover=cover * region_mask,
            speed=speed,
            reversal=reversal,
            net_speed=net_speed,
            sustained_speed=sustained_speed,
            is_travelling=is_travelling & region_mask,
            is_object=is_object & region_mask,
            is_present=is_present,
            is_active=is_active & region_mask,
            missing_strides=missing_strides,
            agitation=agitation,
            is_insect=bool(objects and is_moving.any() and objects.insects[row][is_moving].all()),
        )

    def _update_paths(self, velocity: np.ndarray, decay: float) -> np.ndarray:
        """Extend each cell's path, and return the cells whose path is long and straight."""
        weights = self._last_cover[..., None]
        around = cv2.blur(np.dstack([self._path * weights, weights]), (3, 3))
        self._path = velocity * self._step_s + decay * around[..., :3] / (around[..., 3:] + 1e-6)
        right, down, length = np.moveaxis(self._path, -1, 0)
        return np.hypot(right, down) >= np.maximum(LEAST_TRAVEL, LEAST_STRAIGHTNESS * length)

    def _update_strides(
        self, cover: np.ndarray, net_speed: np.ndarray, speed: np.ndarray, passed_s: float
    ) -> np.ndarray:
        """Count a stride in each newly entered cell, and return the most in or next to each cell.

        Wind and rain enter all their cells at once and then stay, so they make only one stride.
        """
        recent = self._recent_cover * math.exp(-passed_s / RECENT_COVER_S)
        occupied = np.maximum(recent, cv2.medianBlur(recent, 3))  # A gap among waves is not new.
        is_entered = cover >= np.maximum(ENTRY_COVER, ENTRY_RATIO * occupied)
        is_entered &= net_speed >= ENTRY_STRAIGHTNESS * speed
        is_lone = np.count_nonzero(cover) <= LONE_CELLS
        fades_s = np.where(is_lone & (cover > 0), LONE_STRIDE_FADES_S, STRIDE_FADES_S)
        strides = np.maximum(self._strides - passed_s / fades_s, 0).astype(np.float32)
        near, further = (cv2.dilate(strides, NEIGHBOURS, iterations=n) for n in (1, 2))
        distance = net_speed * self._step_s
        inherited = np.where(distance > 1 / ROWS, further, near)
        extended = inherited + np.maximum(distance / STRIDE_LENGTH, 1)
        self._strides = np.where(is_entered, np.minimum(extended, 2 * OBJECT_STRIDES), strides)
        self._recent_cover = np.maximum(recent, cover)
        return cv2.dilate(self._strides, NEIGHBOURS)

    def _update_presence(
        self, is_object: np.ndarray, is_moving: np.ndarray, passed_s: float
    ) -> np.ndarray:
        """Return the cells that hold an object, or motion that an object has handed on.

        It is not handed on to what was already moving, such as a tree that somebody walks past.
        """
        left_s = cv2.dilate(self._present_for_s, NEIGHBOURS) * is_moving - passed_s
        left_s = np.where(is_object, PRESENT_FOR_S, left_s) * (self._restless_s < RESTLESS_S)
        self._present_for_s = np.maximum(left_s, 0).astype(np.float32)
        is_present = is_object | (self._present_for_s > 0)
        rested_s = (passed_s - self._step_s * is_moving) / 2
        moved_s = self._step_s * (is_moving & ~is_present)
        self._restless_s = (self._restless_s + moved_s - rested_s).clip(0, 3 * RESTLESS_S)
        return is_present


def _grids(count: int) -> list[np.ndarray]:
    return [np.zeros((ROWS, COLUMNS), np.float32) for _ in range(count)]
