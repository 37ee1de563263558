"""What an object looks like: its colours, and its best picture."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageOps

from vad.motion.grid import Box
from vad.objects.boxes import sides
from vad.objects.looks import JPEG_QUALITY, Look
from vad.objects.tracking.trajectory import Trajectory
from vad.samplers.dfpicker import to_jpeg

STRIPES = 4
INSET = np.array([0.25, 0.15, -0.25, -0.2])  # The edges of a box hold mostly ground.
LAB_WEIGHTS = np.array([1.0, 4.0, 4.0])  # Hue tells clothes apart better than lightness does.
CROP_MARGIN, PADDING = 0.06, (128, 128, 128)
CROP_PIXELS = 224  # No crop is stored larger.
CUT_OFF = 0.3  # What a picture is worth if the frame's edge cuts through the object.


@dataclass(frozen=True)
class Crop:
    time_s: float
    box: Box
    quality: float  # Larger is better.
    jpeg: bytes


def colours_of(look: Look, box: np.ndarray) -> np.ndarray:
    """The mean Lab colours of an object's middle, in stripes from top to bottom."""
    pixels = look.pixels_of(box)
    middle = _part(look.picture, pixels + INSET * np.tile(sides(pixels), 2))
    stripes = cv2.resize(middle, (1, STRIPES), interpolation=cv2.INTER_AREA)
    return (cv2.cvtColor(stripes, cv2.COLOR_RGB2LAB) * LAB_WEIGHTS).ravel()


def best_crop(
    trajectory: Trajectory, confidences: dict[float, float], looks: Sequence[Look]
) -> Crop | None:
    """The largest, clearest picture of an object. `confidences` holds its detections' by time."""
    candidates = []
    for look in looks:
        if trajectory.start_s <= look.time_s <= trajectory.end_s:
            box = trajectory.at(np.array([look.time_s]))[0].clip(0, 1)
            if look.covers(box):
                quality = np.sqrt(sides(box).prod()) * confidences.get(look.time_s, 0.1) ** 4
                if ((box < 0.01) | (box > 0.99)).any():
                    quality *= CUT_OFF
                candidates.append((float(quality / sides(look.corners)[1] ** 0.5), look, box))
    if not candidates:
        return None
    quality, look, box = max(candidates, key=lambda candidate: candidate[0])
    pixels = look.pixels_of(box)
    margin = CROP_MARGIN * sides(pixels).max() * np.array([-1, -1, 1, 1])
    part = Image.fromarray(_part(look.picture, pixels + margin))
    # Encoders want a square. Filled with more of the ground, it would describe the place instead.
    side = min(max(part.size), CROP_PIXELS)
    square = np.asarray(ImageOps.pad(part, (side, side), color=PADDING))
    return Crop(look.time_s, tuple(box.tolist()), quality, to_jpeg(square, JPEG_QUALITY))


def _part(picture: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The part of a picture within a box, of at least one pixel."""
    left, top = np.clip(pixels[:2], 0, np.subtract(picture.shape[1::-1], 1)).astype(int)
    right, bottom = np.ceil(pixels[2:]).astype(int)
    return picture[top : max(bottom, top + 1), left : max(right, left + 1)]
