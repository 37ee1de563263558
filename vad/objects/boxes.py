"""Geometry of boxes. The last axis of each array is left, top, right and bottom."""

import numpy as np

TINY = 1e-9


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def sides(boxes: np.ndarray) -> np.ndarray:
    """The widths and heights."""
    return np.maximum(boxes[..., 2:] - boxes[..., :2], TINY)


def areas(boxes: np.ndarray) -> np.ndarray:
    return sides(boxes).prod(axis=-1)


def sizes(boxes: np.ndarray) -> np.ndarray:
    """The side of a square of the same area, which is the unit of an object's travel."""
    return np.sqrt(areas(boxes))


def shifted(boxes: np.ndarray, by: np.ndarray) -> np.ndarray:
    return boxes + np.concatenate([by, by], axis=-1)


def share_inside(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The share of each box that lies inside its counterpart among `others`."""
    return _intersections(boxes, others) / areas(boxes)


def overlaps(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The share of the smaller of two boxes that lies inside the other."""
    return _intersections(boxes, others) / np.minimum(areas(boxes), areas(others))


def iou(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The intersection over the union."""
    shared = _intersections(boxes, others)
    return shared / (areas(boxes) + areas(others) - shared)


def interpolated(at_s: np.ndarray, times_s: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The boxes at other times. Before the first time and after the last, they stay put."""
    return np.stack([np.interp(at_s, times_s, edge) for edge in boxes.T], axis=-1)


def _intersections(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    low = np.maximum(boxes[..., :2], others[..., :2])
    high = np.minimum(boxes[..., 2:], others[..., 2:])
    return np.maximum(high - low, 0).prod(axis=-1)
