"""A square around the strongest motion, cut from the full-size frame."""

import cv2
import numpy as np

from vad.motion.pairs import HEIGHT, WIDTH

SIDE = 224
# As shares of the picture's shorter side.
SMALLEST, LARGEST = 0.25, 0.6
LEAST_SOURCE_PIXELS = 144  # Any closer shows only the codec's blocks.
SURROUNDINGS = 2.5  # Times the size of what moved.
SHRUNK = 4


def square_around(difference: np.ndarray, size: tuple[int, int]) -> tuple[float, float, float]:
    """Left, top and side, in the pixels of a frame of that size."""
    small = cv2.resize(
        difference, (WIDTH // SHRUNK, HEIGHT // SHRUNK), interpolation=cv2.INTER_AREA
    )
    energy = cv2.GaussianBlur(small, (0, 0), 3)
    x, y = cv2.minMaxLoc(energy)[3]
    _, regions = cv2.connectedComponents((energy >= energy[y, x] / 3).view(np.uint8))
    moved = cv2.boundingRect(((regions == regions[y, x]) & (small > 0)).view(np.uint8))[2:]
    scale, shorter = np.divide(size, small.shape[::-1]), min(size)
    wanted = max(SURROUNDINGS * (moved * scale).max(), SMALLEST * shorter, LEAST_SOURCE_PIXELS)
    side = min(wanted, LARGEST * shorter)
    left, top = np.clip((np.array([x, y]) + 0.5) * scale - side / 2, 0, np.subtract(size, side))
    return float(left), float(top), float(side)
