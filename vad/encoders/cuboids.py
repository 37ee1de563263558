"""Encoders without weights, which describe cuboids: small blocks of space and time."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import cv2
import numpy as np
from pydantic import AfterValidator, Field

from vad.encoders.base import Encoder, Grid
from vad.options import digest

WIDTH, HEIGHT = 360, 240  # Every picture is resized to this.
BLOCK = 4  # Flow is measured in blocks of this many pixels.
MIN_CHANGE = 4.0  # A block's range of grey levels over a clip. Anything less is noise.
MIN_SPEED = 0.1  # Pixels a frame.
MIN_MOVING_SHARE = 0.02
SPATIAL_BINS, TEMPORAL_BINS = 8, 4
FLOW_MARGIN = 8  # Flow is computed this many blocks around what changed.


def _checked_sides(sides: tuple[int, ...]) -> tuple[int, ...]:
    if any(side not in (16, 24, 40, 48, 80, 120) for side in sides):
        raise ValueError("each should be 16, 24, 40, 48, 80 or 120")
    return tuple(sorted(set(sides)))


# The cuboids' sides, in pixels of the resized picture. Each cuboid overlaps half of the next.
Sides = Annotated[
    tuple[int, ...], Field(min_length=1, max_length=4), AfterValidator(_checked_sides)
]


class Cuboids(Encoder):
    """An encoder whose vector is every cuboid's descriptor, in order of scale, row and column.

    The descriptor of a cuboid in which nothing moves is all zeros.
    """

    seconds_per_frame = 0.004

    sides: Sides

    def hop_frames(self) -> int:
        return 4

    def grids(self) -> list[Grid]:
        return [(2 * HEIGHT // side - 1, 2 * WIDTH // side - 1) for side in self.sides]

    def identity(self) -> str:
        return digest(self.name, self.sides)

    def can_use_gpu(self) -> bool:
        return False

    def tower(self) -> Self:
        return self

    def encode(self, clips: Sequence[np.ndarray]) -> np.ndarray:
        vectors = []
        for clip in clips:
            lumas = np.stack([_luma(picture) for picture in clip])
            vectors.append(np.concatenate([d.ravel() for d in self._describe(lumas)]))
        return np.round(np.array(vectors, np.float32) * 256) / 256  # Rounding aids compression.

    def _describe(self, lumas: np.ndarray) -> list[np.ndarray]:
        """The descriptors at each scale, from a grey clip of shape (frames, HEIGHT, WIDTH)."""
        raise NotImplementedError


class Flow(Cuboids):
    """Describes a cuboid by its peak optical flow: overall, and to the right, left, down and up.

    Speeds are squared, so that a runner is further from a walker than a walker is from nobody.
    """

    name: Literal["flow"] = "flow"
    sides: Sides = (24, 48)

    def clip_frames(self) -> int:
        return 5

    def _describe(self, lumas: np.ndarray) -> list[np.ndarray]:
        flow = np.zeros((HEIGHT // BLOCK, WIDTH // BLOCK, 2), np.float32)
        if (has_changed := _changed_blocks(lumas)).any():
            rows, columns = map(_around, np.nonzero(has_changed))
            pixels = [slice(BLOCK * part.start, BLOCK * part.stop) for part in (rows, columns)]
            flow[rows, columns] = _mean_flow(np.ascontiguousarray(lumas[::2, *pixels]), apart=2)
            flow *= has_changed[..., None]
        across, down = (cv2.medianBlur(flow[..., axis], 3) for axis in (0, 1))
        speed = np.hypot(across, down)
        directions = np.maximum([across, -across, down, -down], 0) / 2
        planes = np.dstack([speed, *directions]) * (speed * (speed > MIN_SPEED))[..., None]
        return [_peaks(planes, side // BLOCK) for side in self.sides]


class Gradients(Cuboids):
    """Describes each quarter of a cuboid by histograms of its gradients in space and in time.

    Each gradient's direction is weighted by its size (Bertini, Del Bimbo and Seidenari 2012).
    """

    name: Literal["gradients"] = "gradients"
    sides: Sides = (40, 80)

    def clip_frames(self) -> int:
        return 8

    def _describe(self, lumas: np.ndarray) -> list[np.ndarray]:
        smooth = np.stack([cv2.GaussianBlur(luma, (3, 3), 0) for luma in lumas]).astype(np.float32)
        blocks = np.zeros(((HEIGHT // BLOCK) * (WIDTH // BLOCK), SPATIAL_BINS + TEMPORAL_BINS))
        rows, columns = np.indices((HEIGHT, WIDTH)) // BLOCK
        block_of = (rows * (WIDTH // BLOCK) + columns) * blocks.shape[1]
        for before, now, after in zip(smooth[:-2], smooth[1:-1], smooth[2:], strict=True):
            across, down = (cv2.Sobel(now, -1, *axis, ksize=1) for axis in ((1, 0), (0, 1)))
            in_space, heading = cv2.cartToPolar(across, down)
            size, rise = cv2.cartToPolar(in_space, np.abs(after - before))
            spatial = np.minimum(heading * (SPATIAL_BINS / 2 / np.pi), SPATIAL_BINS - 1)
            temporal = np.minimum(rise * (2 * TEMPORAL_BINS / np.pi), TEMPORAL_BINS - 1)
            for bins in (spatial, SPATIAL_BINS + temporal):
                places = (block_of + bins.astype(int)).ravel()
                blocks += np.bincount(places, size.ravel(), blocks.size).reshape(blocks.shape)
        planes = blocks.reshape(HEIGHT // BLOCK, WIDTH // BLOCK, -1)
        has_changed, descriptors = _changed_blocks(lumas)[..., None], []
        for side in self.sides:
            sums = _quarters(planes, side // BLOCK).sum(axis=(3, 5))
            shares = sums / np.maximum(sums.sum(axis=(2, 3, 4), keepdims=True), 1e-9)
            moving = _quarters(has_changed, side // BLOCK).mean(axis=(2, 3, 4, 5, 6))
            descriptors.append(np.sqrt(shares) * (moving > MIN_MOVING_SHARE)[..., None, None, None])
        return descriptors


def _luma(picture: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)


def _blocks(pixels: np.ndarray) -> np.ndarray:
    return cv2.resize(pixels, None, fx=1 / BLOCK, fy=1 / BLOCK, interpolation=cv2.INTER_AREA)


def _around(places: np.ndarray) -> slice:
    return slice(max(0, places.min() - FLOW_MARGIN), places.max() + 1 + FLOW_MARGIN)


def _mean_flow(lumas: np.ndarray, apart: int) -> np.ndarray:
    """The mean flow of each block in pixels a frame, from pictures `apart` frames apart."""
    method: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    method.setFinestScale(1)
    method.setGradientDescentIterations(8)
    method.setVariationalRefinementIterations(5)  # Without it a stray match looks like a runner.
    return np.mean([_blocks(method.calc(*pair, None)) for pair in pairwise(lumas)], axis=0) / apart


def _changed_blocks(lumas: np.ndarray) -> np.ndarray:
    """A mask of the blocks that changed by more than noise, which the median block measures."""
    level_range = _blocks(np.ptp(lumas, axis=0))
    return level_range > MIN_CHANGE + 1.5 * min(np.median(level_range), 2 * MIN_CHANGE)


def _peaks(planes: np.ndarray, side: int) -> np.ndarray:
    """The largest value of each plane in each overlapping square."""
    square, starts = np.ones((side, side), np.uint8), slice(None, 1 - side, side // 2)
    return cv2.dilate(planes, square, anchor=(0, 0))[starts, starts]


def _quarters(planes: np.ndarray, side: int) -> np.ndarray:
    """Overlapping squares cut into quarters, with shape (row, column, 2, y, 2, x, plane)."""
    half = side // 2
    windows = np.lib.stride_tricks.sliding_window_view(planes, (side, side), axis=(0, 1))
    squares = np.moveaxis(windows[::half, ::half], 2, -1)
    return squares.reshape(*squares.shape[:2], 2, half, 2, half, -1)
