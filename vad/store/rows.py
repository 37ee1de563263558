"""Samples to table rows, and back to arrays."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vad.detectors.base import Pictures, Rows
from vad.samplers.base import KeptFrame
from vad.samplers.glimpses import THUMBNAIL, Glimpse
from vad.samplers.motion_grid import COLUMNS, ROWS, Box, Motion, MotionStep
from vad.store import schemas


def frames_table(video_id: str, sampler: str, frames: Sequence[KeptFrame]) -> pa.Table:
    rows = [
        {
            "video_id": video_id,
            "sampler": sampler,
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
    return pa.Table.from_pylist(rows, schemas.FRAMES)


def motion_table(video_id: str, sampler: str, steps: Sequence[MotionStep]) -> pa.Table:
    rows = [
        {
            "video_id": video_id,
            "sampler": sampler,
            "start_s": round(step.start_s, 6),
            "end_s": round(step.end_s, 6),
            "cells": _cells(step),
            "box": step.box,
        }
        for step in steps
    ]
    return pa.Table.from_pylist(rows, schemas.MOTION)


def _cells(step: MotionStep) -> list[tuple[float, ...]]:
    values = np.dstack([step.cover, step.lasting, step.speed, step.reversal, *step.drift])
    return [(y, x, *values[y, x].tolist()) for y, x in np.argwhere(step.cover).tolist()]


def views_table(
    video_id: str, sampler: str, glimpses: Sequence[Glimpse], step_s: float
) -> pa.Table:
    rows = [
        {
            "video_id": video_id,
            "sampler": sampler,
            "start_s": round(glimpse.step * step_s, 6),
            "grain": glimpse.grain,
            "colour": glimpse.colour,
            "thumbnail": None if glimpse.thumbnail is None else glimpse.thumbnail.tobytes(),
        }
        for glimpse in glimpses
    ]
    return pa.Table.from_pylist(rows, schemas.VIEWS)


def glimpses_from(table: pa.Table, step_s: float, first_step: int) -> list[Glimpse]:
    steps = np.rint(table["start_s"].to_numpy() / step_s).astype(int) - first_step
    thumbnails = (
        data and np.frombuffer(data, np.uint8).reshape(THUMBNAIL[::-1])
        for data in table["thumbnail"].to_pylist()
    )
    grain, colour = table["grain"].to_pylist(), table["colour"].to_pylist()
    return list(map(Glimpse, steps.tolist(), grain, colour, thumbnails))


def stored_pictures(frames: pa.Table) -> Iterator[bytes]:
    for jpeg, packet in zip(frames["jpeg"], frames["packet"], strict=True):
        yield jpeg.as_py() or packet.as_py()


def features_table(
    frames: pa.Table, encoder: str, clips: Sequence[range], vectors: np.ndarray
) -> pa.Table:
    """Each vector stands for a range of the frames, and is dated by the middle one."""
    first, middle, last = np.array([(c[0], c[len(c) // 2], c[-1]) for c in clips]).T
    columns = {
        **{name: frames[name].take(middle) for name in ("video_id", "time_s", "kept_for")},
        "start_s": frames["start_s"].take(first),
        "end_s": frames["end_s"].take(last),
        "encoder": [encoder] * len(clips),
        "vector": list(vectors),
    }
    return pa.table(columns, schemas.FEATURES)


def motion_from(table: pa.Table, step_s: float) -> tuple[Motion, dict[int, Box]]:
    """The cells, and the box around each step's motion."""
    lists = table["cells"].combine_chunks()
    row, column, _, *values = (field.to_numpy() for field in lists.flatten().flatten())
    grids = np.zeros((len(values), len(table), ROWS, COLUMNS), np.float32)
    grids[:, pc.list_parent_indices(lists).to_numpy(), row, column] = values
    steps = np.rint(table["start_s"].to_numpy() / step_s).astype(int)
    boxes = [tuple(box.values()) for box in table["box"].to_pylist()]
    return Motion(steps, *grids), dict(zip(steps.tolist(), boxes, strict=True))


def vectors_from(table: pa.Table) -> np.ndarray:
    values = table["vector"].combine_chunks().flatten().to_numpy()
    return values.reshape(len(table), -1 if len(table) else 0)


def pictures_from(table: pa.Table, step_s: float, vectors: Rows) -> Pictures:
    time, start, end = (table[name].to_numpy() / step_s for name in ("time_s", "start_s", "end_s"))
    return Pictures(
        step=np.floor(time + 1e-7).astype(int),
        first_step=np.floor(start + 1e-7).astype(int),
        end_step=np.ceil(end - 1e-7).astype(int),
        is_unchanged=pc.equal(table["kept_for"], "stillness").to_numpy(),
        vectors=vectors,
    )


def places_from(timeline: pa.Table) -> dict[str, list]:
    """Each step's box and heat map, or None."""
    boxes, heats = timeline["box"].to_pylist(), timeline["heat"].to_pylist()
    return {
        "box": [box and tuple(box.values()) for box in boxes],
        "heat": [heat and np.array(heat, np.uint8) for heat in heats],
    }
