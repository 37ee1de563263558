"""Marks the cells of the motion grid that tracked objects pass through."""

from collections.abc import Iterable

import numpy as np

from vad.motion.grid import COLUMNS, ROWS
from vad.motion.tracker import ObjectCells
from vad.objects.labels import ANIMAL
from vad.objects.tracking.tracklet import INSECT, Tracklet

# Motion is measured between two frames, so it also shows where an object has just been.
MARGIN_S, MARGIN_CELLS = 0.5, 0.5


def object_cells(tracklets: Iterable[Tracklet], starts_s: np.ndarray, step_s: float) -> ObjectCells:
    """The cells that the objects cover in the steps that start at these times."""
    offsets_s = np.linspace(-MARGIN_S, step_s, 5)
    visitors, animals, insects = np.zeros((3, len(starts_s), ROWS, COLUMNS), bool)
    for tracklet in tracklets:
        if tracklet.has_moved:
            cells = animals if tracklet.naming.label == ANIMAL else visitors
        elif tracklet.naming == INSECT:
            cells = insects
        else:
            continue
        path = tracklet.trajectory
        during_s = path.start_s - step_s - MARGIN_S, path.end_s + MARGIN_S
        rows = np.arange(*np.searchsorted(starts_s, during_s))
        ends = np.stack([path.at(starts_s[rows] + s) for s in offsets_s])
        ends *= (COLUMNS, ROWS) * 2
        low = np.floor(ends[..., :2].min(axis=0) - MARGIN_CELLS).clip(0).astype(int)
        high = np.ceil(ends[..., 2:].max(axis=0) + MARGIN_CELLS).clip(0).astype(int)
        for row, (left, top), (right, bottom) in zip(rows, low, high, strict=True):
            cells[row, top:bottom, left:right] = True
    return ObjectCells(visitors, animals, insects)
