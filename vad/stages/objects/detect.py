"""The stage that shows the chosen frames to the object model."""

from collections.abc import Mapping, Sequence

import numpy as np

from vad.objects.looks import JPEG_QUALITY, WHOLE_FRAME, Look
from vad.objects.model import ObjectModel
from vad.objects.networks.base import DetectedObject
from vad.options import Options, digest
from vad.samplers.base import Sampler
from vad.samplers.dfpicker import to_jpeg
from vad.stages.base import ChunkContext, ChunkStage, Cost, Resources, Say, Tables
from vad.stages.job import Job
from vad.stages.objects.rows import Row
from vad.stages.towers import at_saved_revision, object_networks, save_revision
from vad.store.rows import stored_pictures
from vad.store.tables import DETECTIONS, FRAMES, OBJECT_FRAMES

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
        looks = [looks_in(inputs, job.recipe.sampler) for inputs in chunks]
        if not (jpegs := [look.jpeg for own in looks for look in own]):
            return [{} for _ in chunks]
        network = object_networks.of(at_saved_revision(job, self.model), self.key_in(job))
        found = iter(network.detect(jpegs, context.threads))
        tables = [[_row(look, one) for look in own for one in next(found)] for own in looks]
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


def looks_in(inputs: Tables, sampler: Sampler) -> list[Look]:
    """The pictures of a chunk that the model is shown."""
    if OBJECT_FRAMES.name in inputs:
        rows = inputs[OBJECT_FRAMES.name].to_pylist()
        return [Look(row["time_s"], tuple(row["region"].values()), row["jpeg"]) for row in rows]
    frames = inputs[FRAMES.name]
    times_s = frames["time_s"].to_numpy()
    if not frames["jpeg"].null_count:
        jpegs = frames["jpeg"].to_pylist()
        return [Look(t, WHOLE_FRAME, jpeg) for t, jpeg in zip(times_s, jpegs, strict=True)]
    # The sampler stored a small video, with many frames a second.
    chosen = set(np.unique(times_s // VIDEO_COPY_EVERY_S, return_index=True)[1])
    return [
        Look(times_s[number], WHOLE_FRAME, to_jpeg(picture, JPEG_QUALITY))
        for number, picture in enumerate(sampler.pictures(stored_pictures(frames)))
        if number in chosen
    ]


def _row(look: Look, found: DetectedObject) -> Row:
    """A detection's row, with its box moved from the look's region to the whole frame."""
    origin, end = np.reshape(look.region, (2, 2))
    box = origin + np.reshape(found.box, (2, 2)) * (end - origin)
    return vars(found) | {"time_s": look.time_s, "box": tuple(box.ravel().tolist())}
