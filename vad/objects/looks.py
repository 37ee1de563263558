"""Chooses the looks: which frames, and which parts of them, the object model is shown."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import cv2
import numpy as np

from vad.motion.burnt_in_clock import EDGE_BAND, RUNNING_HEIGHT, TICKING_HEIGHT
from vad.motion.change import SQUARE, Blob, changed_regions, difference_of
from vad.motion.differencing import ScoredPair
from vad.motion.grid import Box
from vad.motion.pairs import HEIGHT, WIDTH
from vad.objects.boxes import share_inside, sides
from vad.samplers.dfpicker import from_jpeg, to_jpeg

if TYPE_CHECKING:
    from vad.video.frame import Frame

WHOLE_FRAME = (0.0, 0.0, 1.0, 1.0)
CELL = 4  # Motion is followed on cells of this many pixels.
TRAIL_S = 1.0  # Motion beside where something moved this recently is the same thing.
SETTLED_S, ENTERED_S = 0.35, 1.0  # The age at which to look at a new mover; at the frame's edge.
NEW_LOOKS = 2  # A mover is known after this many.
SPARE_LOOKS = 4.0  # How many looks at new movers may come in quick succession.
CREEP_S = 3  # What moves too slowly to show in a pair is sought across this many seconds.

SMALL_PIXELS = 56  # A mover that is smaller in the model's picture gets a crop.
CROP_CONTEXT = 4.0  # A crop is this many times the size of its mover.
CROP_SHARE = 0.5625  # A crop's picture has this share of the whole picture's longest side.
MOST_ENLARGED = 2.5
STRIDE = 32  # Networks want sides that are multiples of it.
JPEG_QUALITY = 88
EPSILON_S = 1e-3


@dataclass(frozen=True)
class Look:
    """A picture for the model, and the region of the frame that it shows."""

    time_s: float
    region: Box
    jpeg: bytes

    @property
    def picture(self) -> np.ndarray:
        return _decoded(self.jpeg)

    @property
    def corners(self) -> np.ndarray:
        return np.array(self.region)

    def pixels_of(self, box: np.ndarray) -> np.ndarray:
        """A box of the whole frame, in this picture's pixels."""
        scale = np.divide(self.picture.shape[1::-1], sides(self.corners))
        return (box - np.tile(self.region[:2], 2)) * np.tile(scale, 2)

    def covers(self, box: np.ndarray) -> bool:
        return bool(share_inside(box.clip(0, 1), self.corners) > 0.9)


_decoded = lru_cache(maxsize=2)(from_jpeg)  # Looks are worked on one after another.


class LookPicker:
    """Picks the looks of one period, more of them at new movers than at those that it knows."""

    def __init__(self, size: int, new_every_s: float, known_every_s: float) -> None:
        self._size, self._new_every_s, self._known_every_s = size, new_every_s, known_every_s
        shape = HEIGHT // CELL, WIDTH // CELL
        # For each cell: when it last moved, and the age and the looks of what moved there.
        self._moved_at = np.full(shape, -np.inf)
        self._age_s, self._looks = np.zeros(shape), np.zeros(shape)
        self._looked_at, self._spare = -np.inf, SPARE_LOOKS
        self._unseen: list[Box] = []  # The latest movers, if none has been looked at since.
        self._was_crop = False
        self._each_second: deque[tuple[float, np.ndarray]] = deque(maxlen=CREEP_S)
        self.saw_motion = False

    def add(self, pair: ScoredPair) -> Look | None:
        """Take the next pair, and return a look at its later frame if one is due."""
        later = pair.change.later
        time_s, waited_s = later.time_s, later.time_s - self._looked_at + EPSILON_S
        apart_s, new = time_s - pair.change.earlier.time_s, []
        creep = self._creep(time_s, later.luma)
        if pair.motion:
            new = self._follow(pair.change.mask, time_s, apart_s)
        elif creep is not None:
            new = self._follow(creep, time_s, ENTERED_S)
        spare = min(SPARE_LOOKS, self._spare + waited_s / self._known_every_s)
        is_due = bool(self._unseen) and waited_s >= self._known_every_s
        if not is_due and not (new and waited_s >= self._new_every_s and spare >= 1):
            return None
        region = self._region(new or self._unseen, later.frame.upright_size)
        self._looked_at, self._spare, self._unseen = time_s, max(spare - 1, 0), []
        self._was_crop = region != WHOLE_FRAME
        rows, columns = self._looks.shape
        left, top, right, bottom = np.rint(np.multiply(region, (columns, rows) * 2)).astype(int)
        self._looks[top:bottom, left:right] += 1
        return Look(time_s, region, self._jpeg(later.frame, region))

    def _creep(self, time_s: float, luma: np.ndarray) -> np.ndarray | None:
        """Once a second, the mask of what has slowly changed while nothing seemed to move."""
        if self._each_second and time_s - self._each_second[-1][0] < 1 - EPSILON_S:
            return None
        self._each_second.append((time_s, luma))
        then_s, then = self._each_second[0]
        if then is luma or self._moved_at.max() > then_s:
            return None
        difference, blobs = changed_regions(then, luma, difference_of(then, luma))
        mask = np.zeros(luma.shape, bool)
        for blob in filter(_is_no_digit, blobs):
            part = np.s_[blob.top : blob.bottom, blob.left : blob.right]
            mask[part] = difference[part] > 0
        return mask if mask.any() else None

    def _follow(self, mask: np.ndarray, time_s: float, apart_s: float) -> list[Box]:
        """Pass each cell's past on to the motion beside it, and return the new movers' boxes."""
        self.saw_motion = True
        moved = cv2.resize(
            mask * np.float32(1), self._age_s.shape[::-1], None, 0, 0, cv2.INTER_AREA
        )
        cells = cv2.dilate((moved > 0).view(np.uint8), SQUARE)
        count, components, stats, _ = cv2.connectedComponentsWithStats(cells)
        labels = components.astype(int)
        is_trail = (cells > 0) & (time_s - self._moved_at <= TRAIL_S + EPSILON_S)
        age_s, looks = np.zeros((2, count))
        np.maximum.at(age_s, labels[is_trail], self._age_s[is_trail])
        np.maximum.at(looks, labels[is_trail], self._looks[is_trail])
        age_s += apart_s
        is_moving = cells > 0
        self._moved_at[is_moving] = time_s
        self._age_s[is_moving] = age_s[labels[is_moving]]
        self._looks[is_moving] = looks[labels[is_moving]]
        corners = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]])
        boxes = corners / (cells.shape[::-1] * 2)
        is_at_edge = ((boxes == 0) | (boxes == 1)).any(axis=1)
        largest_first = [n for n in np.argsort(-stats[:, 4], kind="stable") if n]
        settled = [n for n in largest_first if age_s[n] >= SETTLED_S]
        self._unseen = [tuple(boxes[n]) for n in settled] or self._unseen
        is_new = (looks < NEW_LOOKS) & (~is_at_edge | (age_s >= ENTERED_S - EPSILON_S))
        return [tuple(boxes[n]) for n in settled if is_new[n]]

    def _region(self, movers: list[Box], frame_size: tuple[int, int]) -> Box:
        """A square around the movers if they are small and close together, or the whole frame.

        Crops alternate with whole frames, since a small mover may be the arm of a large person.
        """
        boxes = np.array(movers) * (frame_size * 2)
        largest = (boxes[:, 2:] - boxes[:, :2]).max()
        scale = self._size / max(frame_size)
        # Each box has a margin of a cell on every side.
        if self._was_crop or (largest - 2 * CELL / HEIGHT * frame_size[1]) * scale > SMALL_PIXELS:
            return WHOLE_FRAME
        low, high = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
        crop_pixels = CROP_SHARE * self._size
        side = max(CROP_CONTEXT / 2 * largest, (high - low).max() + largest / 2)
        side = max(side, crop_pixels / MOST_ENLARGED)
        if side > min(frame_size) or crop_pixels / side < 1.25 * scale:
            return WHOLE_FRAME
        corner = np.clip((low + high - side) / 2, 0, np.subtract(frame_size, side))
        left, top, right, bottom = (np.r_[corner, corner + side] / (frame_size * 2)).tolist()
        return left, top, right, bottom

    def _jpeg(self, frame: Frame, region: Box) -> bytes:
        extent = np.subtract(region[2:], region[:2]) * frame.upright_size
        longest = self._size if region == WHOLE_FRAME else CROP_SHARE * self._size
        scale = min(longest / extent.max(), MOST_ENLARGED)
        size = np.maximum(np.rint(extent * scale / STRIDE), 1).astype(int) * STRIDE
        # FFmpeg shrinks the frame as it converts it, which is quicker than doing either alone.
        width, height = (max(1, round(side * min(scale, 1))) for side in frame.upright_size)
        left, top, right, bottom = np.rint(np.multiply(region, (width, height) * 2)).astype(int)
        part = frame.rgb(width, height)[top:bottom, left:right]
        return to_jpeg(cv2.resize(part, size.tolist(), interpolation=cv2.INTER_CUBIC), JPEG_QUALITY)


def _is_no_digit(blob: Blob) -> bool:
    """Whether a blob is too tall to be part of a burnt-in clock."""
    is_at_edge = blob.bottom <= EDGE_BAND or blob.top >= HEIGHT - EDGE_BAND
    return blob.height > (TICKING_HEIGHT if is_at_edge else RUNNING_HEIGHT)
