"""Finds movers: the regions of a frame that differ from the background of its period."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from vad.motion.burnt_in_clock import is_running_digit
from vad.motion.change import SQUARE, Blob, changed_regions, difference_of, edges_of
from vad.motion.grid import Box
from vad.motion.pairs import HEIGHT, WIDTH

BACKGROUND_FRAMES = 21  # The background is the median of this many, spread over the period.
GHOST_FRAME_STRIDE = 5
# Where this share of the picture changes by this many grey levels, a new background begins.
CUT_SHARE, CUT_LEVELS = 0.5, 25
JOINING = np.ones((5, 3), np.uint8)  # It joins a head and legs to their body.
MOST_MOVERS = 40  # In one frame. The largest are kept.

# A solid thing's contrast is reached within a pixel or two of its outline. A glow fades in.
LEAST_SHARPNESS = 0.5
# An insect near the lens is a bright blur, with a peak of this many times its mean contrast. Such
# a shape must be sharper to count.
BLUR_PEAK_RATIO, LEAST_BLUR_SHARPNESS = 1.7, 1.0
# Light and shadow leave the ground's pattern in place, so it correlates with the background's.
MOST_CORRELATION, LEAST_INTERIOR = 0.6, 20
# A ghost is where the background itself holds something that has since gone.
GHOST_EDGE_RATIO = 1.5
# Snow and insects in a camera's own light are specks: bright, small and not upright.
SPECK_PIXELS, UPRIGHT = HEIGHT // 16, 1.6
SWARM = 8  # Among this many specks, every small bright region is taken for one.


@dataclass(frozen=True)
class Mover:
    time_s: float
    box: Box
    is_solid: bool  # Whether it hides what lies behind it, as light and shadow do not.
    is_bright: bool  # Whether all of it is brighter than the background.


def find_movers(times_s: Sequence[float], lumas: Sequence[np.ndarray]) -> Iterator[Mover]:
    """The movers in one period's frames, each of shape (HEIGHT, WIDTH), in order of time."""
    cuts = [n for n, pair in enumerate(pairwise(lumas), 1) if _is_cut(*pair)]
    for first, end in pairwise([0, *cuts, len(lumas)]):
        background = _background(lumas[first:end])
        for n in range(first, end):
            if regions := _regions_in(lumas[n], background):
                yield from _movers_among(regions, times_s[n])


def _background(lumas: Sequence[np.ndarray]) -> np.ndarray:
    chosen = np.unique(np.linspace(0, len(lumas) - 1, BACKGROUND_FRAMES).round().astype(int))
    background = np.sort([lumas[n] for n in chosen], axis=0)[len(chosen) // 2]
    # Someone who stays for most of the period is in the median. Other frames show what they hid.
    for n in chosen[::GHOST_FRAME_STRIDE]:
        if regions := _regions_in(lumas[n], background):
            is_ghost = regions.are_ghosts()[regions.labels]
            background[is_ghost] = _lit_like(lumas[n], background)[is_ghost]
    return background


def _is_cut(before: np.ndarray, after: np.ndarray) -> bool:
    return cv2.countNonZero((cv2.absdiff(before, after) > CUT_LEVELS).view(np.uint8)) > (
        CUT_SHARE * before.size
    )


def _lit_like(background: np.ndarray, luma: np.ndarray) -> np.ndarray:
    """The background at the frame's exposure."""
    ratios = np.sort((luma[::8, ::8] + 1.0) / (background[::8, ::8] + 1.0), axis=None)
    return cv2.convertScaleAbs(background, alpha=ratios[len(ratios) // 2])


def _regions_in(luma: np.ndarray, background: np.ndarray) -> "_Regions | None":
    background = _lit_like(background, luma)
    difference, blobs = changed_regions(background, luma, difference_of(background, luma))
    if all(is_running_digit(blob, []) for blob in blobs):
        return None
    mask = cv2.morphologyEx((difference > 0).view(np.uint8), cv2.MORPH_CLOSE, JOINING)
    count, labels = cv2.connectedComponents(mask)
    return _Regions(labels, count, luma, background)


def _movers_among(regions: "_Regions", time_s: float) -> list[Mover]:
    is_bright, corners = regions.are_bright(), regions.corners()
    width, height = (corners[:, 2:] - corners[:, :2]).T
    may_be_insect = is_bright & (height < UPRIGHT * width)
    is_blur = may_be_insect & (regions.peak_ratios() >= BLUR_PEAK_RATIO)
    is_sharp = regions.sharpness() >= np.where(is_blur, LEAST_BLUR_SHARPNESS, LEAST_SHARPNESS)
    is_solid = is_sharp & ~regions.show_the_ground()
    is_speck = may_be_insect & (np.maximum(width, height) <= SPECK_PIXELS)
    if is_speck.sum() >= SWARM:
        is_speck = is_bright & (np.maximum(width, height) <= 3 * SPECK_PIXELS)
    is_kept = ~regions.are_ghosts() & ~(is_speck & (is_speck.sum() >= SWARM))
    movers = []
    for n in [n for n in np.argsort(-width * height, kind="stable") if n and is_kept[n]]:
        if not is_running_digit(blob := Blob(*corners[n].tolist()), []):
            box = blob.left / WIDTH, blob.top / HEIGHT, blob.right / WIDTH, blob.bottom / HEIGHT
            movers.append(Mover(time_s, box, bool(is_solid[n] & ~is_speck[n]), bool(is_bright[n])))
    return movers[:MOST_MOVERS]


class _Regions:
    """Measures all the labelled regions of a frame at once. Each result is indexed by label."""

    def __init__(
        self, labels: np.ndarray, count: int, luma: np.ndarray, background: np.ndarray
    ) -> None:
        self.labels, self._count, self._luma, self._background = labels, count, luma, background
        self._pixels = np.flatnonzero(labels)
        self._owners = labels.ravel()[self._pixels]
        self._signed = cv2.subtract(luma, background, dtype=cv2.CV_32F)
        interior = cv2.erode((labels > 0).view(np.uint8), SQUARE, iterations=2)
        self._is_interior = self._at(interior) > 0
        self._contrast = np.abs(self._signed)
        self._mean_contrast = self._sums(self._at(self._contrast)) / np.maximum(self._sums(None), 1)

    def corners(self) -> np.ndarray:
        """The left, top, right and bottom of each, in pixels, without its faint fringe."""
        is_strong = self._at(self._contrast) >= self._mean_contrast[self._owners] / 2
        rows, columns = np.divmod(self._pixels[is_strong], WIDTH)
        low, high = np.full((2, self._count), WIDTH), np.zeros((2, self._count), int)
        for axis, positions in enumerate((columns, rows)):
            np.minimum.at(low[axis], self._owners[is_strong], positions)
            np.maximum.at(high[axis], self._owners[is_strong], positions + 1)
        return np.vstack([low, high]).T

    def are_bright(self) -> np.ndarray:
        signed = self._at(self._signed)
        return self._sums(signed) > 0.9 * self._sums(np.abs(signed))

    def are_ghosts(self) -> np.ndarray:
        """Whether the outline is in the background, and not in the frame."""
        outline = self._at(edges_of(self._signed))
        then, now = (self._at(edges_of(luma)) * outline for luma in (self._background, self._luma))
        return self._sums(then) > GHOST_EDGE_RATIO * self._sums(now)

    def show_the_ground(self) -> np.ndarray:
        is_large = self._sums(self._is_interior) >= LEAST_INTERIOR
        return is_large & (self._correlation() > MOST_CORRELATION)

    def peak_ratios(self) -> np.ndarray:
        """The highest contrast, as a multiple of the mean."""
        peaks = np.zeros(self._count, np.float32)
        np.maximum.at(peaks, self._owners, self._at(self._contrast))
        return peaks / np.maximum(self._mean_contrast, 1e-6)

    def sharpness(self) -> np.ndarray:
        """The step in contrast where it crosses its mean, as a share of that mean."""
        contrast, mean = self._contrast, self._mean_contrast
        high, low = self._at(cv2.dilate(contrast, SQUARE)), self._at(cv2.erode(contrast, SQUARE))
        crosses = (low < mean[self._owners]) & (mean[self._owners] <= high)
        return self._sums((high - low) * crosses) / np.maximum(self._sums(crosses) * mean, 1e-6)

    def _correlation(self) -> np.ndarray:
        """The correlation of the fine pattern inside each region with the background's."""
        now, then = (
            self._at(cv2.Laplacian(luma, cv2.CV_32F)) * self._is_interior
            for luma in (self._luma, self._background)
        )
        return self._sums(now * then) / np.sqrt(self._sums(now**2) * self._sums(then**2) + 1e-6)

    def _at(self, picture: np.ndarray) -> np.ndarray:
        return picture.ravel()[self._pixels]

    def _sums(self, values: np.ndarray | None) -> np.ndarray:
        return np.bincount(self._owners, values, self._count)
