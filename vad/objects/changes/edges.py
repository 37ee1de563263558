"""Compares two pictures by their edges, which a change of light or exposure leaves in place.

Edges are the gradients of the logarithm of brightness, and of two ratios of colours. Light
multiplies a surface's colour, so the logarithm turns it into an offset, which has no gradient.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from vad.motion.grid import Box

SIDE = 224  # Pictures are compared with this longest side, in pixels.
CELL = 4  # They are judged in cells of this side.
BLACK_LEVEL = 20  # Added to each level, so that noise in the dark makes no strong edge.
LOGARITHMS = np.log(np.arange(256, dtype=np.float32) + BLACK_LEVEL)
# From the logarithms of red, green and blue to brightness and two colours, which are noisier.
OPPONENTS = np.array([[0.3, 0.6, 0.1], [0.5, -0.5, 0.0], [-0.2, -0.2, 0.4]], np.float32)
FAINTEST_ENERGY = 0.0006  # About that of an outline with a contrast of an eighth.
NOISE_TIMES = 4.0  # A cell must differ by this many times what the calmest third of them do.
MOST_NOISE = 0.001  # More than this is never noise, even when it is everywhere.
DIFFERENT_SHARE = 0.35  # Unrelated edges differ by all their energy, and doubled ones by 0.2.
ALIKE = 0.6  # Cells match under this unlikeness, and differ over 1. In between they are in doubt.
_CHANNEL_SUM = np.ones((1, 3), np.float32)

Size = tuple[int, int]  # Width and height.
Shift = tuple[float, float]  # Right and down, in pixels.


def working_size(picture: np.ndarray) -> Size:
    """The size at which a picture is compared. It holds whole cells."""
    height, width = picture.shape[:2]
    columns, rows = (round(side / max(width, height) * SIDE / CELL) for side in (width, height))
    return max(2, columns) * CELL, max(2, rows) * CELL


def log_colours(picture: np.ndarray) -> np.ndarray:
    """An RGB picture's brightness and two colours, as logarithms, shaped (height, width, 3)."""
    return cv2.transform(cv2.LUT(picture, LOGARITHMS), OPPONENTS)


def squared_length(vectors: np.ndarray) -> np.ndarray:
    """The sum of the squares of each pixel's three channels."""
    return cv2.transform(vectors * vectors, _CHANNEL_SUM)


@dataclass(frozen=True)
class Edges:
    """A picture's gradients. Each array has shape (height, width, 3)."""

    across: np.ndarray
    down: np.ndarray

    @classmethod
    def of(cls, colours: np.ndarray) -> "Edges":
        """The edges of a picture's `log_colours`."""
        smooth = cv2.GaussianBlur(colours, (3, 3), 0.7)
        return cls(*(cv2.Sobel(smooth, -1, x, y, scale=1 / 8) for x, y in ((1, 0), (0, 1))))

    @cached_property
    def pixel_energy(self) -> np.ndarray:
        return squared_length(self.across) + squared_length(self.down)

    @cached_property
    def energy(self) -> np.ndarray:
        """The mean squared gradient around each cell."""
        return _around_cells(self.pixel_energy)

    @property
    def has_edges(self) -> np.ndarray:
        return self.energy > 2 * FAINTEST_ENERGY

    def minus(self, other: "Edges") -> "Edges":
        return Edges(self.across - other.across, self.down - other.down)

    def unlikeness(self, other: "Edges") -> np.ndarray:
        """How much each cell differs, as a multiple of what noise and contrast can explain."""
        difference = self.minus(other).energy
        calm = np.sort(difference[::2, ::2], axis=None)
        noise = FAINTEST_ENERGY + min(NOISE_TIMES * calm[len(calm) // 3], MOST_NOISE)
        return difference / (DIFFERENT_SHARE * (self.energy + other.energy) + noise)

    def shifted(self, shift: Shift) -> "Edges":
        """The edges, moved right and down by so many pixels."""
        if shift == (0.0, 0.0):
            return self
        move = np.array([[1, 0, shift[0]], [0, 1, shift[1]]], np.float32)
        size = self.across.shape[1::-1]
        return Edges(*(cv2.warpAffine(each, move, size) for each in (self.across, self.down)))

    def shift_onto(self, other: "Edges") -> Shift:
        """The shift that best lays these edges on the other's."""
        size = self.across.shape[1::-1]
        own, others = (np.sqrt(np.sqrt(edges.pixel_energy)) for edges in (self, other))
        (right, down), _ = cv2.phaseCorrelate(
            own, others, cv2.createHanningWindow(size, cv2.CV_32F)
        )
        return right, down

    def blended(self, other: "Edges", cells: np.ndarray, share: float = 1.0) -> "Edges":
        """A copy in which the other's edges have that share of these cells."""
        if not cells.any():
            return self
        mask = enlarged(cells, CELL).view(np.uint8)
        return Edges(
            *(
                cv2.copyTo(cv2.addWeighted(own, 1 - share, new, share, 0), mask, own.copy())
                for own, new in ((self.across, other.across), (self.down, other.down))
            )
        )


def enlarged(cells: np.ndarray, times: int) -> np.ndarray:
    """A mask of cells as one of pixels."""
    pixels = cv2.resize(cells.view(np.uint8), None, None, times, times, cv2.INTER_NEAREST)
    return pixels.view(bool)


def grown(mask: np.ndarray, by: int) -> np.ndarray:
    """A mask with a border of that width added. A negative width takes one away."""
    square = np.ones((2 * abs(by) + 1,) * 2, np.uint8)
    return (cv2.dilate if by > 0 else cv2.erode)(mask.view(np.uint8), square).view(bool)


def cells_in(box: Box | np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The mask of the cells that a box touches."""
    rows, columns = shape
    left, top, right, bottom = np.clip(box, 0, 1) * (columns, rows, columns, rows)
    mask = np.zeros(shape, bool)
    mask[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))] = True
    return mask


def _around_cells(pixels: np.ndarray) -> np.ndarray:
    # The window reaches a pixel into the next cells, so that an edge on a border counts for both.
    return cv2.blur(pixels, (CELL + 2, CELL + 2))[CELL // 2 :: CELL, CELL // 2 :: CELL]
