"""Converts between the store's tables and the objects that samplers and detectors work on."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vad.archive.placement import Place
from vad.detectors.base import Embeddings, Rows
from vad.motion.frame_stats import THUMBNAIL, FrameStats
from vad.motion.grid import COLUMNS, ROWS, Box, Motion, MotionStep
from vad.options import digest
from vad.samplers.base import KeptFrame
from vad.store.schemas import INSTANT
from vad.store.tables import FEATURES, FRAMES, MOTION, VIEWS


def frames_table(frames: Sequence[KeptFrame]) -> pa.Table:
    rows = [
        {
            "time_s": frame.time_s,
            "start_s": round(frame.window[0], 6),
            "end_s": round(frame.window[1], 6),
            "motion": frame.motion,
            "kept_for": frame.why,
            "jpeg": frame.jpeg,
            "close_up": frame.close_up,
            "packet": frame.packet,
        }
        for frame in frames
    ]
    return FRAMES.of_rows(rows)


def motion_table(steps: Sequence[MotionStep]) -> pa.Table:
    rows = [
        {
            "start_s": round(step.start_s, 6),
            "end_s": round(step.end_s, 6),
            "cells": _cells(step),
            "box": step.box,
        }
        for step in steps
    ]
    return MOTION.of_rows(rows)


def _cells(step: MotionStep) -> list[tuple[float, ...]]:
    """The row, column and measures of each cell in which something moved."""
    values = np.dstack([step.cover, step.lasting, step.speed, step.reversal, *step.drift])
    return [(y, x, *values[y, x].tolist()) for y, x in np.argwhere(step.cover).tolist()]


def views_table(frame_stats: Sequence[FrameStats], step_s: float) -> pa.Table:
    rows = [
        {
            "start_s": round(stats.step * step_s, 6),
            "grain": stats.grain,
            "colour": stats.colour,
            "thumbnail": None if stats.thumbnail is None else stats.thumbnail.tobytes(),
        }
        for stats in frame_stats
    ]
    return VIEWS.of_rows(rows)


def frame_stats_from(table: pa.Table, step_s: float, first_step: int) -> list[FrameStats]:
    """Rows of the `views` table, with their steps counted from `first_step`."""
    steps = np.rint(table["start_s"].to_numpy() / step_s).astype(int) - first_step
    thumbnails = (
        data and np.frombuffer(data, np.uint8).reshape(THUMBNAIL[::-1])
        for data in table["thumbnail"].to_pylist()
    )
    grain, colour = table["grain"].to_pylist(), table["colour"].to_pylist()
    return list(map(FrameStats, steps.tolist(), grain, colour, thumbnails))


def stored_pictures(frames: pa.Table) -> Iterator[bytes]:
    """The bytes of each stored frame, which are a JPEG or a packet of video."""
    for jpeg, packet in zip(frames["jpeg"], frames["packet"], strict=True):
        yield jpeg.as_py() or packet.as_py()


def features_table(frames: pa.Table, clips: Sequence[range], vectors: np.ndarray) -> pa.Table:
    """A row for each embedding. Its clip is a range of `frames`, whose middle gives its time."""
    first, middle, last = np.array([(c[0], c[len(c) // 2], c[-1]) for c in clips]).T
    columns = {
        **{name: frames[name].take(middle) for name in ("time_s", "kept_for")},
        "start_s": frames["start_s"].take(first),
        "end_s": frames["end_s"].take(last),
        "vector": list(vectors),
    }
    return pa.table(columns, pa.schema(FEATURES.columns))


def motion_from(table: pa.Table, step_s: float) -> tuple[Motion, dict[int, Box]]:
    """Rows of the `motion` table as arrays, and the bounding box of the motion by step."""
    lists = table["cells"].combine_chunks()
    row, column, _, *values = (field.to_numpy() for field in lists.flatten().flatten())
    grids = np.zeros((len(values), len(table), ROWS, COLUMNS), np.float32)
    grids[:, pc.list_parent_indices(lists).to_numpy(), row, column] = values
    steps = np.rint(table["start_s"].to_numpy() / step_s).astype(int)
    boxes = [tuple(box.values()) for box in table["box"].to_pylist()]
    return Motion(steps, *grids), dict(zip(steps.tolist(), boxes, strict=True))


def vectors_from(table: pa.Table) -> np.ndarray:
    """The vectors in rows of the `features` table, shaped (rows, width)."""
    values = table["vector"].combine_chunks().flatten().to_numpy()
    return values.reshape(len(table), -1 if len(table) else 0)


def embeddings_from(table: pa.Table, step_s: float, vectors: Rows) -> Embeddings:
    """The `vectors` with their steps, which come from the same rows of the `features` table."""
    time, start, end = (table[name].to_numpy() / step_s for name in ("time_s", "start_s", "end_s"))
    return Embeddings(
        step=np.floor(time + 1e-7).astype(int),
        first_step=np.floor(start + 1e-7).astype(int),
        end_step=np.ceil(end - 1e-7).astype(int),
        is_unchanged=pc.equal(table["kept_for"], "stillness").to_numpy(),
        vectors=vectors,
    )


def timeline_from(table: pa.Table) -> dict[str, Any]:
    """A timeline's columns by name. A missing score is NaN, and a missing box or heat map None."""
    names = "start_s", "end_s", "state", "score", "label", "reason"
    return {name: table[name].to_numpy() for name in names} | {
        "box": [box and tuple(box.values()) for box in table["box"].to_pylist()],
        "heat": [heat and np.array(heat, np.uint8) for heat in table["heat"].to_pylist()],
    }


def times_digest(place: Place) -> str:
    """A digest of the wall-clock times that `with_times` gives a timeline."""
    return digest(place.anchors, length=8)


def with_times(timeline: pa.Table, place: Place) -> pa.Table:
    """The timeline with `starts_at` set to each step's wall-clock time, or to null."""
    times = pa.nulls(len(timeline), INSTANT)
    if place.anchors:
        unix = place.times_at(timeline["start_s"].to_numpy())
        times = pa.array(np.rint(unix * 1e6).astype(np.int64), INSTANT)
    return timeline.set_column(timeline.column_names.index("starts_at"), "starts_at", times)
