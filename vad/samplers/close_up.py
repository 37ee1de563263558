"""A square around the strongest motion, cut from the full-size frame."""

import cv2
import numpy as np

from vad.motion.pairs import HEIGHT, WIDTH

SIDE = 224
# The limits of the square's side, as shares of the picture's shorter side.
MIN_SHARE, MAX_SHARE = 0.25, 0.6
MIN_SOURCE_PIXELS = 144  # A smaller square shows only the codec's blocks.
CONTEXT_FACTOR = 2.5  # The square is this many times the size of what moved.
DOWNSCALE = 4


def square_around(difference: np.ndarray, size: tuple[int, int]) -> tuple[float, float, float]:
    """The left, top and side of the square, in the pixels of a frame of (width, height) `size`."""
    small = cv2.resize(
        difference, (WIDTH // DOWNSCALE, HEIGHT // DOWNSCALE), interpolation=cv2.INTER_AREA
    )
    energy = cv2.GaussianBlur(small, (0, 0), 3)
    x, y = cv2.minMaxLoc(energy)[3]
    _, regions = cv2.connectedComponents((energy >= energy[y, x] / 3).view(np.uint8))
    moved = cv2.boundingRect(((regions == regions[y, x]) & (small > 0)).view(np.uint8))[2:]
    scale, shorter = np.divide(size, small.shape[::-1]), min(size)
    wanted = max(CONTEXT_FACTOR * (moved * scale).max(), MIN_SHARE * shorter, MIN_SOURCE_PIXELS)
    side = min(wanted, MAX_SHARE * shorter)
    left, top = np.clip((np.array([x, y]) + 0.5) * scale - side / 2, 0, np.subtract(size, side))
    return float(left), float(top), float(side)
