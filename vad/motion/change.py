"""Which pixels differ between two frames by more than noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from vad.motion.pairs import HEIGHT, WIDTH, LumaFrame

# Contrasts are in grey levels of 255, areas in pixels of the downscaled picture.
MIN_CONTRAST = 7.0
MAX_CONTRAST = 24.0  # More than this is never noise, even when it is everywhere.
NOISE_SIGMAS = 5.0
EDGE_TOLERANCE = 0.15  # Compression makes edges shimmer in proportion to their contrast.
MIN_BLOB_AREA = 6
MIN_BLOB_EXCESS = 4.0  # The sum of its pixels' excess, in thresholds. Noise has almost none.
NOISE_SAMPLE_STRIDE = 4  # Noise is estimated from one row and one column in so many.
# A picture has drifted if this share of it differs by this contrast.
DRIFT_CONTRAST = 6.0
DRIFT_SHARE = 0.01
# A shake shows along every edge, so one is looked for only from this many blobs or this area.
SHAKEN_BLOBS, SHAKEN_AREA = 6, 0.05 * WIDTH * HEIGHT
SHAKE_PIXELS = (0.15, 12.0)  # The least and the most that a shake moves the picture.
GRID_POINTS = np.mgrid[16:WIDTH:32, 12:HEIGHT:24].reshape(2, -1).T.astype(np.float32).copy()
SQUARE = np.ones((3, 3), np.uint8)


class Blob(NamedTuple):
    """The bounding box of a connected region that changed, in pixels of the downscaled picture."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def height(self) -> int:
        return self.bottom - self.top


@dataclass(frozen=True)
class Change:
    """What changed between two frames."""

    earlier: LumaFrame
    later: LumaFrame
    difference: np.ndarray  # Absolute, and zero where nothing moved.
    blobs: list[Blob]
    stabilised: np.ndarray | None = None  # If the camera shook: `earlier` aligned to `later`.

    @cached_property
    def mask(self) -> np.ndarray:
        return self.difference > 0


class Difference(NamedTuple):
    """The smoothed absolute difference of two frames, and the threshold that noise stays under."""

    levels: np.ndarray | None  # None if no pixel is over the threshold.
    contrast: float  # The threshold, in grey levels.


def change_between(
    earlier: LumaFrame, later: LumaFrame, difference: Difference | None = None
) -> Change:
    """The change between two frames, without the camera's shake if there was one.

    `difference` is their `difference_of`, if it has already been computed.
    """
    difference = difference or difference_of(earlier.luma, later.luma)
    change = Change(earlier, later, *changed_regions(earlier.luma, later.luma, difference))
    if len(change.blobs) < SHAKEN_BLOBS and np.count_nonzero(change.mask) < SHAKEN_AREA:
        return change
    if (shake := _camera_shake(earlier.luma, later.luma)) is None:
        return change
    # Start from the later frame, so that the border which the earlier one lacks shows no change.
    stabilised = later.luma.copy()
    cv2.warpAffine(
        earlier.luma, shake, (WIDTH, HEIGHT), stabilised, borderMode=cv2.BORDER_TRANSPARENT
    )
    levels, blobs = changed_regions(stabilised, later.luma, difference_of(stabilised, later.luma))
    # If much is still changed, the transform followed a large object and not the camera.
    if np.count_nonzero(levels) >= change.mask.sum() / 2:
        return change
    # Burnt-in text does not shake, so it differs only because of the alignment. Drop it.
    levels *= cv2.dilate(change.mask.view(np.uint8), SQUARE)
    blobs = [b for b in blobs if levels[b.top : b.bottom, b.left : b.right].any()]
    return Change(earlier, later, levels, blobs, stabilised)


def _camera_shake(before: np.ndarray, after: np.ndarray) -> np.ndarray | None:
    """The 2x3 affine transform that most of the picture underwent, or None if it is no shake."""
    ends, tracked, _ = cv2.calcOpticalFlowPyrLK(
        before, after, GRID_POINTS, GRID_POINTS.copy(), maxLevel=2
    )
    is_tracked = tracked.ravel() > 0
    if is_tracked.sum() < len(GRID_POINTS) / 4:
        return None
    shake, _ = cv2.estimateAffinePartial2D(
        GRID_POINTS[is_tracked], ends[is_tracked], method=cv2.LMEDS
    )
    if shake is None:
        return None
    furthest = np.abs(GRID_POINTS @ shake[:, :2].T + shake[:, 2] - GRID_POINTS).max()
    return shake if SHAKE_PIXELS[0] < furthest < SHAKE_PIXELS[1] else None


def difference_of(before: np.ndarray, after: np.ndarray) -> Difference:
    levels = _smooth_difference(before, after, 3)
    ranked = _sorted_sample(levels)
    contrast = noise_threshold(ranked[len(ranked) * 3 // 4])
    return Difference(levels if levels.max() > contrast else None, contrast)


def noise_threshold(upper_quartile: float) -> float:
    """The noise threshold in grey levels, from the upper quartile of the absolute differences.

    Three quarters of Gaussian noise lie within 1.15 sigma, and motion seldom fills a quarter.
    """
    return min(max(NOISE_SIGMAS * upper_quartile / 1.15, MIN_CONTRAST), MAX_CONTRAST)


def changed_regions(
    before: np.ndarray, after: np.ndarray, found: Difference
) -> tuple[np.ndarray, list[Blob]]:
    """The difference with all but its large enough blobs set to zero, and those blobs."""
    difference, contrast = found
    if difference is None:
        return np.zeros(before.shape, np.float32), []
    shared_edges = cv2.min(edges_of(before), edges_of(after))
    mask = difference > np.maximum(contrast, EDGE_TOLERANCE * shared_edges)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    excess = np.bincount(labels[mask], difference[mask] / contrast - 1, len(stats))
    is_large = (stats[:, cv2.CC_STAT_AREA] >= MIN_BLOB_AREA) & (excess >= MIN_BLOB_EXCESS)
    is_large[0] = False
    blobs = [Blob(x, y, x + w, y + h) for x, y, w, h, _ in stats[is_large].tolist()]
    return difference * is_large[labels], blobs


def has_drifted(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether a broad area differs, however gradually it came to."""
    return bool((_smooth_difference(before, after, 9) > DRIFT_CONTRAST).mean() > DRIFT_SHARE)


def subject_has_left(change: Change) -> bool:
    """Whether what changed has its outline in the earlier frame and not in the later."""
    outline = cv2.morphologyEx(change.mask.view(np.uint8), cv2.MORPH_GRADIENT, SQUARE) > 0
    before, after = (
        edges_of(frame.luma)[outline].sum() for frame in (change.earlier, change.later)
    )
    return bool(before > 1.25 * after)


def _smooth_difference(before: np.ndarray, after: np.ndarray, side: int) -> np.ndarray:
    """The absolute difference, blurred over `side` pixels, without any overall flicker."""
    signed = cv2.blur(cv2.subtract(after, before, dtype=cv2.CV_32F), (side, side))
    ranked = _sorted_sample(signed)
    # The median is the flicker of the exposure or the lamps. `np.median` is several times slower.
    flicker = float(ranked[(len(ranked) - 1) // 2] + ranked[len(ranked) // 2]) / 2
    return np.abs(signed - min(max(flicker, -MAX_CONTRAST), MAX_CONTRAST))


def _sorted_sample(values: np.ndarray) -> np.ndarray:
    return np.sort(values[::NOISE_SAMPLE_STRIDE, ::NOISE_SAMPLE_STRIDE], axis=None)


def edges_of(luma: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(luma, cv2.MORPH_GRADIENT, SQUARE)
