"""A camera's zones, applied to its stored motion."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from vad.archive.weekly_hours import WEEK_MINUTES, Hours
from vad.archive.zones import Polygon, Zone
from vad.events.kinds import ACTIVITY
from vad.motion.grid import CELL_PIXELS, COLUMNS, ROWS, Box, Motion
from vad.motion.pairs import HEIGHT, WIDTH

EPOCH_WEEKDAY = 3  # 1 January 1970 was a Thursday.
MOST_IGNORED_SHARE = 0.5  # A cell with more of its area in ignored zones is masked out.


class ZoneMasks:
    """A camera's zones, drawn as masks over the pixels and the cells of the motion grid."""

    def __init__(self, zones: Sequence[Zone]) -> None:
        drawn = [(zone, _polygon_mask(zone.polygon)) for zone in zones if zone.polygon]
        is_limited = any(zone.use == "watch" for zone in zones)
        included, ignored = (
            np.full((HEIGHT, WIDTH), not is_limited),
            np.zeros((HEIGHT, WIDTH), bool),
        )
        for zone, pixels in drawn:
            if zone.use == "ignore":
                ignored |= pixels
            else:
                included |= pixels
        self._pixels = included & ~ignored
        self._cells = (_per_cell(self._pixels) > 0) & (_per_cell(ignored) <= MOST_IGNORED_SHARE)
        alerts = [
            (zone, pixels & ~ignored)
            for zone, pixels in drawn
            if zone.alert and not zone.needs_objects
        ]
        self._alerts = [(zone, pixels, _per_cell(pixels) > 0) for zone, pixels in alerts]

    def region_mask(self, motion: Motion, boxes: Mapping[int, Box]) -> np.ndarray:
        """The cells that the zones leave in, shaped (steps with motion, ROWS, COLUMNS).

        A step's mask is all False if nothing moved in those cells.
        """
        if self._pixels.all():
            return np.broadcast_to(True, motion.cover.shape)
        # A cell is coarse, and the box tells exactly whether all the motion lies outside.
        touches = np.array([_touches(self._pixels, boxes[step]) for step in motion.step], bool)
        is_lasting = motion.cover.any(axis=(1, 2))
        is_inside = (motion.cover * self._cells).any(axis=(1, 2))
        return (touches & (is_inside | ~is_lasting))[:, None, None] & self._cells

    @property
    def has_alerts(self) -> bool:
        return bool(self._alerts)

    def alert(self, active_cells: np.ndarray, box: Box, local_s: float | None) -> str | None:
        """The reason for the first alert that a step's motion sets off, or None.

        `local_s` is the step's time by the camera's clock, or None if the video is undated.
        """
        for zone, pixels, cells in self._alerts:
            hours = hours_in_force(zone, local_s)
            if hours and active_cells[cells].any() and _touches(pixels, box):
                return f'{ACTIVITY} "{zone.name}" (alert: {hours.text})'
        return None


def hours_in_force(zone: Zone, local_s: float | None) -> Hours | None:
    """The first of a zone's hours that holds at a time by the camera's clock, or None."""
    return next((hours for hours in zone.alert if _is_in_force(hours, local_s)), None)


def _is_in_force(hours: Hours, local_s: float | None) -> bool:
    if local_s is None:
        return hours.is_always
    minute = (local_s + EPOCH_WEEKDAY * 86_400) / 60
    return any((minute - start) % WEEK_MINUTES < length for start, length in hours.spans)


def _polygon_mask(polygon: Polygon) -> np.ndarray:
    corners = np.rint(np.array(polygon) * (WIDTH - 1, HEIGHT - 1)).astype(np.int32)
    return cv2.fillPoly(np.zeros((HEIGHT, WIDTH), np.uint8), [corners], 1) > 0


def _per_cell(pixels: np.ndarray) -> np.ndarray:
    """The share of each cell that the mask covers."""
    return pixels.reshape(ROWS, CELL_PIXELS, COLUMNS, CELL_PIXELS).mean(axis=(1, 3))


def _touches(pixels: np.ndarray, box: Box) -> bool:
    left, top, right, bottom = np.rint(np.array(box) * (WIDTH, HEIGHT, WIDTH, HEIGHT)).astype(int)
    return bool(pixels[top:bottom, left:right].any())
