"""What an object looks like: its colours, and its best picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from vad.motion.grid import Box
from vad.objects.boxes import share_inside, sides
from vad.objects.looks import to_jpeg
from vad.objects.trajectory import Trajectory
from vad.samplers.dfpicker import from_jpeg

STRIPES = 4
CROP_CONTEXT = 1.15
CROP_PIXELS = 224  # No crop is stored larger.
CUT_OFF = 0.3  # What a picture is worth if the frame's edge cuts through the object.


@dataclass
class StoredLook:
    """A picture that the model was shown."""

    time_s: float
    region: np.ndarray
    jpeg: bytes

    @cached_property
    def picture(self) -> np.ndarray:
        return from_jpeg(self.jpeg)

    def pixels_of(self, box: np.ndarray) -> np.ndarray:
        """A box of the whole frame, in this picture's pixels."""
        scale = np.divide(self.picture.shape[1::-1], sides(self.region))
        return (box - np.tile(self.region[:2], 2)) * np.tile(scale, 2)

    def covers(self, box: np.ndarray) -> bool:
        return bool(share_inside(box.clip(0, 1), self.region) > 0.9)


@dataclass(frozen=True)
class Crop:
    time_s: float
    box: Box
    quality: float  # Larger is better.
    jpeg: bytes


def colours_of(look: StoredLook, box: np.ndarray) -> np.ndarray:
    """The mean Lab colours of an object's middle, in stripes from top to bottom."""
    left, top, right, bottom = look.pixels_of(box)
    margin = (right - left) / 4
    middle = _part(look.picture, np.array([left + margin, top, right - margin, bottom]))
    stripes = cv2.resize(middle, (1, STRIPES), interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(stripes, cv2.COLOR_RGB2LAB).ravel().astype(np.float32)


def best_crop(
    trajectory: Trajectory, confidences: dict[float, float], looks: Sequence[StoredLook]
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
                candidates.append((float(quality / sides(look.region)[1] ** 0.5), look, box))
    if not candidates:
        return None
    quality, look, box = max(candidates, key=lambda candidate: candidate[0])
    pixels = look.pixels_of(box)
    centre, half = (pixels[:2] + pixels[2:]) / 2, CROP_CONTEXT * sides(pixels).max() / 2
    square = _part(look.picture, np.r_[centre - half, centre + half])
    if (scale := CROP_PIXELS / max(square.shape)) < 1:
        size = np.maximum(np.rint(np.multiply(square.shape[1::-1], scale)), 1).astype(int)
        square = cv2.resize(square, size.tolist(), interpolation=cv2.INTER_AREA)
    return Crop(look.time_s, tuple(box.tolist()), quality, to_jpeg(square))


def _part(picture: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The part of a picture within a box, of at least one pixel."""
    left, top = np.clip(pixels[:2], 0, np.subtract(picture.shape[1::-1], 1)).astype(int)
    right, bottom = np.ceil(pixels[2:]).astype(int)
    return picture[top : max(bottom, top + 1), left : max(right, left + 1)]
