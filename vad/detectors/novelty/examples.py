"""A bounded memory of example descriptors for each cell, and the range query that scores a clip.

A descriptor is anomalous if few examples from its own cell and the cells around it lie within that
cell's radius. Each scale of cuboid has its own grid, and the cells of all scales are numbered in
one sequence.
"""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from vad import wording
from vad.detectors.spans import ScoredSpan, to_heat
from vad.encoders.base import Grid
from vad.options import Options

# A cell's examples are in three tiers of equal size: the latest clips, one clip in 8, and one in
# 64. So a busy cell still remembers what it showed an hour ago.
SPARSE_TIERS = (8, 64)
RADIUS_SAMPLES = 24  # A cell's radius is measured around this many of its examples.
POOL_SIZE = 1024  # This many examples stand for the whole view, at each scale.
LEAST_BORROWED_RADIUS = 0.02  # As a share of the median radius.
LEAST_RADIUS = 0.05  # As a share of the length of the descriptor that is scored.
MOST_USUAL_DISTANCE = 0.8  # In radii. Examples that are all equally far apart must leave a range.
RECALIBRATE_EVERY_S = 15.0
WARM_UP_S = 120.0  # With less past than this, distances are reduced in proportion.
STEEPNESS = 3.0  # The logit is this many times the logarithm of the distance.
BOXED_SHARE = 0.7  # The box holds the area around the peak that reaches this share of it.


class RangeQuery(Options):
    """The options for how a descriptor is compared with the examples."""

    examples: Annotated[int, Field(ge=12, le=4096)] = 384  # In each cell.
    neighbours: Annotated[int, Field(ge=1, le=50)] = 10  # With fewer in range, it is anomalous.
    quantile: Annotated[float, Field(gt=0, le=1)] = 0.99
    # How much it counts that something ordinary for the view is in an unusual part of it.
    place_weight: Annotated[float, Field(ge=0, le=1)] = 0.4


@dataclass(frozen=True)
class _RadiusCalibration:
    """How far apart the examples are, which sets the scale for a new descriptor's distance."""

    radii: np.ndarray  # By cell.
    median_radii: np.ndarray  # By cell: the median radius at that cell's scale.
    radius_per_length: float  # The median of a cell's radius over the length of its examples.
    usual_distance: float  # The median distance of an example from its neighbours, in radii.
    pools: list[np.ndarray]  # By scale: examples from all over the frame.

    def radii_for(self, lengths: np.ndarray) -> np.ndarray:
        """Each cell's radius, given the length of the descriptor that is being scored there."""
        # A cell with few examples borrows the median radius. That must shrink for a faint
        # descriptor, or a fast road would hide a walker beside it.
        least = self.median_radii * LEAST_BORROWED_RADIUS
        borrowed = np.clip(self.radius_per_length * lengths, least, self.median_radii)
        return np.maximum(np.maximum(self.radii, borrowed), LEAST_RADIUS * lengths + 1e-9)


class ExampleMemory:
    """Holds up to a fixed number of example descriptors for each cell."""

    def __init__(self, options: RangeQuery, grids: Sequence[Grid]) -> None:
        self._options, self._grids = options, grids
        self._around = _neighbourhoods(grids)
        cells, tiers = len(self._around), 1 + len(SPARSE_TIERS)
        self._tier_size = options.examples // tiers
        # These are by cell and slot. An extra cell stays empty, and stands for those off the edge.
        slots = cells + 1, options.examples
        self._points = np.zeros((*slots, 0), np.float32)
        self._squared_norms = np.full(slots, np.inf, np.float32)  # Infinite in an empty slot.
        self._videos = np.zeros(slots, np.int32)
        self._clip_numbers = np.zeros(slots, np.int64)
        self._written = np.zeros((cells, tiers), int)
        self._clips_added = 0
        self._calibration: _RadiusCalibration | None = None
        self._calibration_period = 0.0

    def fill(self, points: np.ndarray) -> None:
        """Take trained examples, shaped (cells, examples, width). An empty slot is all zero."""
        self._points = np.concatenate([points, np.zeros_like(points[:1])], dtype=np.float32)
        squares = np.square(self._points).sum(axis=2)
        self._squared_norms = np.where(squares > 0, squares, np.inf).astype(np.float32)
        self._clip_numbers = np.broadcast_to(np.arange(squares.shape[1]), squares.shape)

    def start_video(self) -> None:
        self._calibration = None

    def add(self, descriptors: np.ndarray, video: int) -> None:
        """Add clips of the video with this number, shaped (clips, cells, width)."""
        self._allocate(descriptors.shape[-1])
        for clip in descriptors:
            # A hash picks the tier, so that a replay from any video on makes the same choice.
            cells, checksum = np.flatnonzero(clip.any(axis=1)), zlib.crc32(clip.tobytes())
            tier = len([one_in for one_in in SPARSE_TIERS if checksum % one_in == 0])
            slots = cells, tier * self._tier_size + self._written[cells, tier] % self._tier_size
            self._written[cells, tier] += 1
            self._clips_added += 1
            self._points[slots] = clip[cells]
            self._squared_norms[slots] = (clip[cells] ** 2).sum(axis=1)
            self._videos[slots], self._clip_numbers[slots] = video, self._clips_added

    def forget(self, video: int) -> None:
        """Drop the examples that came from the video with this number."""
        self._squared_norms[self._videos == video] = np.inf

    def query(self, descriptors: np.ndarray, watched_s: float) -> ScoredSpan | None:
        """Score one clip, shaped (cells, width), or return None if nothing in it stands out.

        `watched_s` is the footage that the examples came from, and is infinite for trained ones.
        """
        if not descriptors.any():
            return None
        self._allocate(descriptors.shape[-1])
        distances = self._over_the_frame(self._excess(descriptors, self._calibrated(watched_s)))
        distances *= min(1.0, watched_s / WARM_UP_S)
        peak = distances.max()
        if not peak:
            return None
        areas = cv2.connectedComponents((distances >= BOXED_SHARE * peak).view(np.uint8))[1]
        region = areas == areas.flat[distances.argmax()]
        midpoint = _midpoint_distance(descriptors.shape[1])
        scores = distances**STEEPNESS / (distances**STEEPNESS + midpoint**STEEPNESS)
        past = "the normal footage"
        if np.isfinite(watched_s):
            past = f"the {wording.duration(watched_s)} before"
        reason = f"unlike what was seen here in {past}: {peak:.1f} times the normal range"
        logit = STEEPNESS * math.log(peak / midpoint)
        return ScoredSpan(logit, reason, region=region, heat=to_heat(scores))

    def _allocate(self, width: int) -> None:
        """Make room for the examples, whose width is not known until the first arrives."""
        if not self._points.shape[2]:
            self._points = np.zeros((*self._points.shape[:2], width), np.float32)

    def _excess(self, descriptors: np.ndarray, calibration: _RadiusCalibration) -> np.ndarray:
        """Each cell's distance from the examples: 0 at the usual distance, and 1 at its radius."""
        here = self._distances(descriptors, self._options.neighbours)
        anywhere = np.minimum(here, self._distances_anywhere(descriptors, calibration.pools))
        distances = anywhere + self._options.place_weight * (here - anywhere)
        in_radii = distances / calibration.radii_for(np.linalg.norm(descriptors, axis=1))
        # Wide descriptors are all about equally far apart, so only the excess means anything.
        usual = calibration.usual_distance
        return np.maximum((in_radii - usual) / (1 - usual), 0)

    def _distances(self, descriptors: np.ndarray, k: int) -> np.ndarray:
        """Each cell's distance to the k-th nearest example in it and the eight cells around it.

        Stillness is always normal, so no distance exceeds that to the zero descriptor.
        """
        cells, distances = np.flatnonzero(descriptors.any(axis=1)), np.zeros(len(descriptors))
        padded = np.concatenate([descriptors, np.zeros_like(descriptors[:1])])
        around = self._around[cells]
        searched, which = np.unique(np.minimum(around, len(descriptors) - 1), return_inverse=True)
        # One product compares a searched cell's examples with the nine descriptors around it. The
        # nine are then read in reverse, since a cell lies to the left of its right-hand neighbour.
        products = -2 * padded[self._around[searched]] @ self._points[searched].swapaxes(1, 2)
        # An offset is a squared distance, less the descriptor's own squared norm.
        offsets = products[which.reshape(around.shape), np.arange(8, -1, -1)]
        offsets += self._squared_norms[around]
        offsets = offsets.reshape(len(cells), 9 * offsets.shape[2])
        offsets.partition(k - 1, axis=1)
        squares = np.square(descriptors[cells]).sum(axis=1) + np.minimum(offsets[:, k - 1], 0)
        distances[cells] = np.sqrt(np.maximum(squares, 0))
        return distances

    def _distances_anywhere(self, descriptors: np.ndarray, pools: list[np.ndarray]) -> np.ndarray:
        """Each cell's distance to the nearest example in the pool for its scale."""
        distances = np.zeros(len(descriptors))
        for grid, pool in zip(self._by_scale(np.arange(len(descriptors))), pools, strict=True):
            cells = grid[descriptors[grid].any(axis=-1)]
            offsets = np.square(pool).sum(axis=1) - 2 * descriptors[cells] @ pool.T
            squares = np.square(descriptors[cells]).sum(axis=1) + offsets.min(axis=1, initial=0)
            distances[cells] = np.sqrt(np.maximum(squares, 0))
        return distances

    def _calibrated(self, watched_s: float) -> _RadiusCalibration:
        """The current calibration, which is made anew every `RECALIBRATE_EVERY_S` of footage."""
        period = min(watched_s, 1e12) // RECALIBRATE_EVERY_S
        if self._calibration is None or period != self._calibration_period:
            self._calibration, self._calibration_period = self._calibrate(), period
        return self._calibration

    def _calibrate(self) -> _RadiusCalibration:
        """Measure each cell's radius, as a quantile of its examples' distances from the others."""
        is_filled = np.isfinite(self._squared_norms[:-1])
        counts, cells = is_filled.sum(axis=1), np.arange(len(is_filled))
        by_age = np.argsort(np.where(is_filled, self._clip_numbers[:-1], np.inf), axis=1)
        ranks = counts * np.arange(RADIUS_SAMPLES)[:, None] // RADIUS_SAMPLES
        samples = self._points[cells, by_age[cells, ranks]] * (counts > 0)[:, None]
        k = self._options.neighbours + 1  # The nearest example to a sample is the sample itself.
        distances = np.array([self._distances(sample, k) for sample in samples])
        radii = np.quantile(distances, self._options.quantile, axis=0)
        medians, has_radius = radii.copy(), (counts > 0) & (radii > 0)
        for grid in self._by_scale(medians):
            grid[:] = _median(grid[grid > 0])
        lengths = np.linalg.norm(samples, axis=2).max(axis=0)
        usual = _median(distances[:, has_radius] / np.maximum(radii, medians)[has_radius])
        pools = [
            samples[:, grid[counts[grid] > 0]].reshape(-1, samples.shape[2])
            for grid in self._by_scale(cells)
        ]
        return _RadiusCalibration(
            radii=radii,
            median_radii=medians,
            radius_per_length=_median(radii[has_radius] / lengths[has_radius]),
            usual_distance=min(usual, MOST_USUAL_DISTANCE),
            pools=[pool[:: len(pool) // POOL_SIZE + 1] for pool in pools],
        )

    def _by_scale(self, values: np.ndarray) -> list[np.ndarray]:
        """A value for each cell, as a 2-D grid for each scale. The grids are views of `values`."""
        ends = np.cumsum([rows * columns for rows, columns in self._grids])
        return list(map(np.reshape, np.split(values, ends[:-1]), self._grids))

    def _over_the_frame(self, values: np.ndarray) -> np.ndarray:
        """A value for each cell, as one map of the frame: the geometric mean over the scales.

        Cuboids overlap. Each part of the frame takes the lowest value of those that cover it, which
        draws the heat in to the anomaly itself.
        """
        height, width = max(self._grids)
        product = np.ones((height + 1, width + 1))
        for grid in self._by_scale(values):
            edged = np.pad(grid, 1, mode="edge")
            covering = [edged[:-1, :-1], edged[1:, :-1], edged[:-1, 1:], edged[1:, 1:]]
            lowest = np.min(covering, axis=0)
            product *= cv2.resize(lowest, product.shape[::-1], interpolation=cv2.INTER_LINEAR)
        return product ** (1 / len(self._grids))


def _median(values: np.ndarray) -> float:
    return float(np.median(values)) if values.size else 0.0


def _midpoint_distance(width: int) -> float:
    """The distance that scores 0.5. Normal descriptors stray further if they have few values."""
    return min(max(1 + 5 / width, 1.1), 2.0)


def _neighbourhoods(grids: Sequence[Grid]) -> np.ndarray:
    """The numbers of the 3x3 cells around each cell at its own scale, shaped (cells, 9)."""
    off_edge, first, parts = sum(rows * columns for rows, columns in grids), 0, []
    for rows, columns in grids:
        numbers = first + np.arange(rows * columns).reshape(rows, columns)
        padded = np.pad(numbers, 1, constant_values=off_edge)
        parts.append(np.lib.stride_tricks.sliding_window_view(padded, (3, 3)).reshape(-1, 9))
        first += rows * columns
    return np.concatenate(parts)
