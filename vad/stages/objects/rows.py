"""Converts between the object tables and what the tracker works on."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from vad.motion.pairs import period_index
from vad.objects.crops import Crop
from vad.objects.tracking.tracklet import Naming, Tracklet
from vad.objects.tracking.trajectory import Trajectory
from vad.samplers.base import Sampler

LONGEST_PERIOD_S = 60.0  # A period's frames are held in memory, and share one background.

Row = dict[str, Any]


def box_from(struct: dict[str, float]) -> np.ndarray:
    return np.array(list(struct.values()))


def tracking_period_s(sampler: Sampler) -> float:
    """The interval at which tracking starts afresh. It divides the sampler's own period."""
    return sampler.period_s / math.ceil(sampler.period_s / LONGEST_PERIOD_S)


def by_period(rows: Iterable[Row], period_s: float) -> dict[int, list[Row]]:
    """Rows that have a `time_s`, by the index of their period."""
    periods = defaultdict(list)
    for row in rows:
        periods[period_index(row["time_s"], period_s)].append(row)
    return periods


def tracklet_row(tracklet: Tracklet, crop: Crop | None) -> Row:
    """A row of `tracklets`, without its id and its vector."""
    row = vars(tracklet.naming) | {
        "has_moved": tracklet.has_moved,
        "stays": tracklet.stays,
        "times_s": tracklet.trajectory.times_s,
        "boxes": list(map(tuple, tracklet.trajectory.boxes.clip(0, 1).tolist())),
        "colours": tracklet.colours,
    }
    if crop:
        row |= {"best_s": crop.time_s, "box": crop.box, "quality": crop.quality}
    return row


def tracklets_from(table: pa.Table) -> list[Tracklet]:
    """The tracklet in each row."""
    if not len(table):
        return []
    times, boxes = table["times_s"].combine_chunks(), table["boxes"].combine_chunks()
    cuts = np.cumsum(times.value_lengths())[:-1]
    edges = np.column_stack([edge.to_numpy() for edge in boxes.flatten().flatten()]).astype(float)
    trajectories = map(
        Trajectory, np.split(times.flatten().to_numpy(), cuts), np.split(edges, cuts)
    )
    names = ["label", "detail", "confidence", "weight"]
    rows = table.select([*names, "colours", "has_moved", "stays"]).to_pylist()
    return [
        Tracklet(
            trajectory,
            Naming(*(row[name] for name in names)),
            None if row["colours"] is None else np.array(row["colours"]),
            row["has_moved"],
            row["stays"],
        )
        for trajectory, row in zip(trajectories, rows, strict=True)
    ]
