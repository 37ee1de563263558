"""Which pixels differ between two frames by more than noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from vad.motion.pairs import HEIGHT, WIDTH, Look

# Contrasts are in grey levels of 255, areas in pixels of the shrunken picture.
MIN_CONTRAST = 7.0
MAX_CONTRAST = 24.0  # More than this is never noise, even when it is everywhere.
NOISE_SIGMAS = 5.0
EDGE_TOLERANCE = 0.15  # Compression makes edges shimmer in proportion to their contrast.
MIN_BLOB_AREA = 6
MIN_BLOB_EXCESS = 4.0  # Summed over its pixels, in thresholds. Specks of noise barely clear one.
SAMPLED = 4  # Every so many pixels tell the noise.
SLOW_CONTRAST = 6.0
SLOW_SHARE = 0.01
# Less is no sign of a shake, which shows along every edge.
SHAKEN_BLOBS, SHAKEN_AREA = 6, 0.05 * WIDTH * HEIGHT
SHAKE_PIXELS = (0.15, 12.0)
LANDMARKS = np.mgrid[16:WIDTH:32, 12:HEIGHT:24].reshape(2, -1).T.astype(np.float32).copy()
SQUARE = np.ones((3, 3), np.uint8)


class Blob(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @property
    def height(self) -> int:
        return self.bottom - self.top


@dataclass(frozen=True)
class Change:
    earlier: Look
    later: Look
    difference: np.ndarray  # Absolute, and zero where nothing moved.
    blobs: list[Blob]
    steadied: np.ndarray | None = None  # If the camera shook: the earlier frame, put in line.

    @cached_property
    def mask(self) -> np.ndarray:
        return self.difference > 0


class Difference(NamedTuple):
    levels: np.ndarray | None  # None if none is over the contrast.
    contrast: float  # What noise does not reach.


def change_between(earlier: Look, later: Look, difference: Difference | None = None) -> Change:
    difference = difference or difference_of(earlier.luma, later.luma)
    change = Change(earlier, later, *_moved(earlier.luma, later.luma, difference))
    if len(change.blobs) < SHAKEN_BLOBS and np.count_nonzero(change.mask) < SHAKEN_AREA:
        return change
    if (jolt := _jolt(earlier.luma, later.luma)) is None:
        return change
    steadied = later.luma.copy()  # Its rim, which the earlier frame lacks, then shows no change.
    cv2.warpAffine(earlier.luma, jolt, (WIDTH, HEIGHT), steadied, borderMode=cv2.BORDER_TRANSPARENT)
    levels, blobs = _moved(steadied, later.luma, difference_of(steadied, later.luma))
    # Following a lorry would set the rest of the picture moving instead.
    if np.count_nonzero(levels) >= change.mask.sum() / 2:
        return change
    # Burnt-in text does not shake, so it changed only by being put in line.
    levels *= cv2.dilate(change.mask.view(np.uint8), SQUARE)
    blobs = [b for b in blobs if levels[b.top : b.bottom, b.left : b.right].any()]
    return Change(earlier, later, levels, blobs, steadied)


def _jolt(before: np.ndarray, after: np.ndarray) -> np.ndarray | None:
    """The shift and twist that most of the picture made, if it is that of a shake."""
    ends, tracked, _ = cv2.calcOpticalFlowPyrLK(
        before, after, LANDMARKS, LANDMARKS.copy(), maxLevel=2
    )
    if (is_tracked := tracked.ravel() > 0).sum() < len(LANDMARKS) / 4:
        return None
    jolt, _ = cv2.estimateAffinePartial2D(LANDMARKS[is_tracked], ends[is_tracked], method=cv2.LMEDS)
    if jolt is None:
        return None
    furthest = np.abs(LANDMARKS @ jolt[:, :2].T + jolt[:, 2] - LANDMARKS).max()
    return jolt if SHAKE_PIXELS[0] < furthest < SHAKE_PIXELS[1] else None


def difference_of(before: np.ndarray, after: np.ndarray) -> Difference:
    levels = _smooth_difference(before, after, 3)
    ranked = _ranked_sample(levels)
    contrast = contrast_over(ranked[len(ranked) * 3 // 4])
    return Difference(levels if levels.max() > contrast else None, contrast)


def contrast_over(upper_quartile: float) -> float:
    """Three quarters of Gaussian noise lie within 1.15 sigma. Motion seldom fills a quarter."""
    return min(max(NOISE_SIGMAS * upper_quartile / 1.15, MIN_CONTRAST), MAX_CONTRAST)


def _moved(
    before: np.ndarray, after: np.ndarray, found: Difference
) -> tuple[np.ndarray, list[Blob]]:
    difference, contrast = found
    if difference is None:
        return np.zeros(before.shape, np.float32), []
    shared_edges = cv2.min(_edges(before), _edges(after))
    mask = difference > np.maximum(contrast, EDGE_TOLERANCE * shared_edges)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    excess = np.bincount(labels[mask], difference[mask] / contrast - 1, len(stats))
    is_large = (stats[:, cv2.CC_STAT_AREA] >= MIN_BLOB_AREA) & (excess >= MIN_BLOB_EXCESS)
    is_large[0] = False
    blobs = [Blob(x, y, x + w, y + h) for x, y, w, h, _ in stats[is_large].tolist()]
    return difference * is_large[labels], blobs


def has_drifted(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether a broad area differs, however gradually it came to."""
    return bool((_smooth_difference(before, after, 9) > SLOW_CONTRAST).mean() > SLOW_SHARE)


def subject_has_left(change: Change) -> bool:
    """Whether what changed has its outline in the earlier frame and not in the later."""
    outline = cv2.morphologyEx(change.mask.view(np.uint8), cv2.MORPH_GRADIENT, SQUARE) > 0
    before, after = (_edges(look.luma)[outline].sum() for look in (change.earlier, change.later))
    return bool(before > 1.25 * after)


def _smooth_difference(before: np.ndarray, after: np.ndarray, side: int) -> np.ndarray:
    signed = cv2.blur(cv2.subtract(after, before, dtype=cv2.CV_32F), (side, side))
    ranked = _ranked_sample(signed)
    # Of the exposure or the lamps. `np.median` takes several times as long.
    flicker = float(ranked[(len(ranked) - 1) // 2] + ranked[len(ranked) // 2]) / 2
    return np.abs(signed - min(max(flicker, -MAX_CONTRAST), MAX_CONTRAST))


def _ranked_sample(values: np.ndarray) -> np.ndarray:
    return np.sort(values[::SAMPLED, ::SAMPLED], axis=None)


def _edges(luma: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(luma, cv2.MORPH_GRADIENT, SQUARE)
