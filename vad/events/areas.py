"""Tests a track's boxes against a camera's zones. Lengths are shares of the frame."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from vad.archive.zones import Point, Polygon, Zone
from vad.events.zone_masks import MOST_IGNORED_SHARE
from vad.objects.boxes import centres, interpolated, sizes
from vad.objects.paths import TrackPath

LONGEST_STRIDE = 0.002  # How far an edge of a box moves between the samples of a dense path.
ON_EDGE = 0.0015  # A foot point this near to a zone is in it, so no stride can jump a zone.
NEAR_EDGE = 0.02  # An object this near to a zone has not left it, since its box jitters.
MASK_SIDE = 512
MOVED_SIZES, LEAST_MOVE = 0.25, 0.005  # An object has moved once it is this far from where it was.


def densified(path: TrackPath) -> TrackPath:
    """The path with boxes interpolated between its own, at most `LONGEST_STRIDE` apart."""
    boxes, known = path.boxes.clip(0, 1), np.arange(len(path.boxes))
    strides = np.ceil(abs(np.diff(boxes, axis=0)).max(axis=1) / LONGEST_STRIDE).clip(1)
    reached = np.append(0, strides.cumsum())
    at = np.interp(np.arange(reached[-1] + 1), reached, known)
    return replace(
        path,
        times_s=np.interp(at, known, path.times_s),
        ages_s=np.interp(at, known, path.ages_s),
        boxes=interpolated(at, known, boxes),
    )


def moves(boxes: np.ndarray, anchor: Point | None = None) -> tuple[np.ndarray, Point]:
    """Which boxes have moved on from the last one that did, and that last one's centre.

    `anchor` is that centre from the boxes before these. Jitter around one place is no move.
    """
    points = centres(boxes).tolist()
    reaches = np.maximum(MOVED_SIZES * sizes(boxes), LEAST_MOVE).tolist()
    has_moved = np.zeros(len(boxes), bool)
    anchor_x, anchor_y = anchor or points[0]
    for index, ((x, y), reach) in enumerate(zip(points, reaches, strict=True)):
        if abs(x - anchor_x) > reach or abs(y - anchor_y) > reach:
            has_moved[index], anchor_x, anchor_y = True, x, y
    return has_moved, (anchor_x, anchor_y)


def presence(zone: Zone, zones: Sequence[Zone], path: TrackPath) -> tuple[np.ndarray, np.ndarray]:
    """Whether the object is in the zone at each box, and whether it is in or near it.

    `zones` are all the camera's, of which the ignored ones win.
    """
    ignored = _ignored_polygons(zones)
    if zone.needs_objects:
        outside = distances(zone.polygon, path.feet)
        return (outside <= ON_EDGE) & ~stands_ignored(zones, path.feet), outside <= NEAR_EDGE
    sums = _mask_sums((zone.polygon,), ignored)
    is_inside = _covered_shares(sums, path.boxes) > 0
    if ignored:
        # A car's roof may rise above an ignored road, and a person may stand on an ignored clock.
        is_covered = _covered_shares(_mask_sums(ignored, ()), path.boxes) > MOST_IGNORED_SHARE
        is_inside &= ~(is_covered & stands_ignored(zones, path.feet))
    grown = path.boxes + NEAR_EDGE * np.array([-1, -1, 1, 1])
    return is_inside, _covered_shares(sums, grown) > 0


def stands_ignored(zones: Sequence[Zone], feet: np.ndarray) -> np.ndarray:
    """Whether each foot point lies in an ignored zone."""
    is_ignored = np.zeros(len(feet), bool)
    for polygon in _ignored_polygons(zones):
        is_ignored |= distances(polygon, feet) <= ON_EDGE
    return is_ignored


def distances(polygon: Polygon, points: np.ndarray) -> np.ndarray:
    """Each point's distance from a polygon, which is zero inside it."""
    x, y = points.T
    nearest, is_inside = np.full(len(points), np.inf), np.zeros(len(points), bool)
    for (x0, y0), (x1, y1) in zip(polygon, (*polygon[1:], polygon[0]), strict=True):
        dx, dy = x1 - x0, y1 - y0
        along = (((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy or 1.0)).clip(0, 1)
        nearest = np.minimum(nearest, np.hypot(x - x0 - along * dx, y - y0 - along * dy))
        if dy:  # A ray from a point inside meets an odd number of sides.
            is_inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * dx / dy)
    return np.where(is_inside, 0.0, nearest)


def _ignored_polygons(zones: Sequence[Zone]) -> tuple[Polygon, ...]:
    return tuple(zone.polygon for zone in zones if zone.use == "ignore")


@lru_cache(maxsize=128)
def _mask_sums(polygons: tuple[Polygon, ...], without: tuple[Polygon, ...]) -> np.ndarray:
    """The integral image of the area that lies in some polygons, and not in some others."""
    mask = np.zeros((MASK_SIDE, MASK_SIDE), np.uint8)
    for value, group in ((1, polygons), (0, without)):
        for polygon in group:
            cv2.fillPoly(
                mask, [np.rint(np.array(polygon) * (MASK_SIDE - 1)).astype(np.int32)], value
            )
    return cv2.integral(mask)


def _covered_shares(sums: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The share of each box that a mask covers, given the mask's integral image."""
    left, top, right, bottom = np.rint(boxes.clip(0, 1) * (MASK_SIDE - 1)).astype(int).T
    right, bottom = right + 1, bottom + 1
    covered = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    return covered / ((right - left) * (bottom - top))
