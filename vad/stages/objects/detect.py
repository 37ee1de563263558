"""The stage that shows the chosen frames to the object model."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from vad.objects.model import ObjectModel
from vad.objects.networks.base import DetectedObject
from vad.options import Options, digest
from vad.samplers.base import Sampler
from vad.stages.base import ChunkContext, ChunkStage, Cost, Resources, Say, Tables
from vad.stages.job import Job
from vad.stages.towers import at_saved_revision, object_networks, save_revision
from vad.store.rows import stored_pictures
from vad.store.tables import DETECTIONS, FRAMES, OBJECT_FRAMES

WHOLE_FRAME = {"x0": 0.0, "y0": 0.0, "x1": 1.0, "y1": 1.0}
VIDEO_COPY_EVERY_S = 2.0  # As often as the default sampler keeps a frame.
MODEL_BYTES = 5 * 10**8
# For estimates: a view in which something always moves, and the default model on one core.
BUSY_PASSES_PER_S = 1 / 3
PASS_S = 0.2
BYTES_PER_PASS = 300


class DetectObjects(ChunkStage):
    """Names what `object_frames` show. Without the source, it looks at the stored `frames`."""

    reads = (FRAMES.name,)
    optional_reads = (OBJECT_FRAMES.name,)
    writes = (DETECTIONS,)
    runs_in_batches = True

    model: ObjectModel

    def run(self, inputs: Tables, context: ChunkContext) -> Tables:
        return self.run_batch([inputs], context)[0]

    def run_batch(self, chunks: Sequence[Tables], context: ChunkContext) -> list[Tables]:
        job = context.job
        pictures = [_pictures(inputs, job.recipe.sampler) for inputs in chunks]
        if not (jpegs := [picture["jpeg"] for own in pictures for picture in own]):
            return [{} for _ in chunks]
        network = object_networks.of(at_saved_revision(job, self.model), self.key_in(job))
        found = iter(network.detect(jpegs, context.threads))
        tables = [
            [_row(picture, one) for picture in own for one in next(found)] for own in pictures
        ]
        return [{DETECTIONS.name: DETECTIONS.of_rows(rows)} for rows in tables]

    def key(self, keys: Mapping[str, str]) -> str:
        options = self.model.identity(), self.model.precision
        fingerprint = digest(keys[OBJECT_FRAMES.name], *options, *self.versions(), length=8)
        return f"detectobjects-{fingerprint}"

    def parts(self) -> list[Options]:
        return [self.model]

    def resources(self) -> Resources:
        return Resources(self.model.can_use_gpu(), MODEL_BYTES)

    def cost(self) -> Cost:
        return Cost((0.0, BUSY_PASSES_PER_S * PASS_S), (0.0, BUSY_PASSES_PER_S * BYTES_PER_PASS))

    def prepare(self, job: Job, say: Say) -> None:
        at_saved_revision(job, self.model).prepare(say)
        save_revision(job, self.model)

    def keep_loaded(self, job: Job) -> None:
        object_networks.pin(at_saved_revision(job, self.model), self.key_in(job))


def _pictures(inputs: Tables, sampler: Sampler) -> list[dict[str, Any]]:
    """The pictures to show the model, as rows of `object_frames`."""
    if OBJECT_FRAMES.name in inputs:
        return inputs[OBJECT_FRAMES.name].to_pylist()
    frames = inputs[FRAMES.name]
    if not frames["jpeg"].null_count:
        rows = frames.select(["time_s", "jpeg"]).to_pylist()
        return [row | {"region": WHOLE_FRAME} for row in rows]
    # The sampler stored a small video, with many frames a second.
    times_s = frames["time_s"].to_numpy()
    chosen = set(np.unique(times_s // VIDEO_COPY_EVERY_S, return_index=True)[1])
    return [
        {"time_s": times_s[number], "region": WHOLE_FRAME, "jpeg": _jpeg(picture)}
        for number, picture in enumerate(sampler.pictures(stored_pictures(frames)))
        if number in chosen
    ]


def _jpeg(picture: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes()


def _row(picture: dict[str, Any], found: DetectedObject) -> dict[str, Any]:
    """A detection's row, with its box moved from the picture's region to the whole frame."""
    region = picture["region"]
    box = {}
    for edge, share in zip(("x0", "y0", "x1", "y1"), found.box, strict=True):
        start, end = region[f"{edge[0]}0"], region[f"{edge[0]}1"]
        box[edge] = start + share * (end - start)
    naming = {"label": found.label, "detail": found.detail, "confidence": found.confidence}
    return {"time_s": picture["time_s"], **naming, "box": box}
