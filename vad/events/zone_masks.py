"""A camera's zones, applied to its stored motion."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from vad.archive.weekly_hours import WEEK_MINUTES, Hours
from vad.archive.zones import Polygon, Zone
from vad.motion.grid import CELL_PIXELS, COLUMNS, ROWS, Box, Motion
from vad.motion.pairs import HEIGHT, WIDTH

EPOCH_WEEKDAY = 3
MOSTLY = 0.5


class ZoneMasks:
    def __init__(self, zones: Sequence[Zone]) -> None:
        drawn = [(zone, _pixels(zone.polygon)) for zone in zones]
        is_limited = any(zone.use == "watch" for zone in zones)
        self._heeded = np.full((HEIGHT, WIDTH), not is_limited)
        ignored = np.zeros((HEIGHT, WIDTH), bool)
        for zone, pixels in drawn:
            (ignored if zone.use == "ignore" else self._heeded)[pixels] = True
        self._heeded &= ~ignored
        self._cells = (_per_cell(self._heeded) > 0) & (_per_cell(ignored) <= MOSTLY)
        alerts = [(zone, pixels & ~ignored) for zone, pixels in drawn if zone.alert]
        self._alerts = [(zone, pixels, _per_cell(pixels) > 0) for zone, pixels in alerts]

    def region_mask(self, motion: Motion, boxes: Mapping[int, Box]) -> np.ndarray:
        """For each step of the motion, the cells that the user cares about: none at all if nothing
        moved in them."""
        if self._heeded.all():
            return np.broadcast_to(True, motion.cover.shape)
        # A cell is coarse, and the box tells exactly whether all the motion lies outside.
        touches = np.array([_touches(self._heeded, boxes[step]) for step in motion.step], bool)
        is_lasting = motion.cover.any(axis=(1, 2))
        within = (motion.cover * self._cells).any(axis=(1, 2))
        return (touches & (within | ~is_lasting))[:, None, None] & self._cells

    @property
    def has_alerts(self) -> bool:
        return bool(self._alerts)

    def alert(self, active_cells: np.ndarray, box: Box, local_s: float | None) -> str | None:
        """The rule that a step's activity breaks. `local_s` is its time by the camera's clock."""
        for zone, pixels, cells in self._alerts:
            hours = next((hours for hours in zone.alert if _holds(hours, local_s)), None)
            if hours and active_cells[cells].any() and _touches(pixels, box):
                return f'activity in the zone "{zone.name}" (alert: {hours.text})'
        return None


def _holds(hours: Hours, local_s: float | None) -> bool:
    if local_s is None:
        return hours.is_always
    minute = (local_s + EPOCH_WEEKDAY * 86_400) / 60
    return any((minute - start) % WEEK_MINUTES < length for start, length in hours.spans)


def _pixels(polygon: Polygon) -> np.ndarray:
    corners = np.rint(np.array(polygon) * (WIDTH - 1, HEIGHT - 1)).astype(np.int32)
    return cv2.fillPoly(np.zeros((HEIGHT, WIDTH), np.uint8), [corners], 1) > 0


def _per_cell(pixels: np.ndarray) -> np.ndarray:
    return pixels.reshape(ROWS, CELL_PIXELS, COLUMNS, CELL_PIXELS).mean(axis=(1, 3))


def _touches(pixels: np.ndarray, box: Box) -> bool:
    left, top, right, bottom = np.rint(np.array(box) * (WIDTH, HEIGHT, WIDTH, HEIGHT)).astype(int)
    return bool(pixels[top:bottom, left:right].any())
