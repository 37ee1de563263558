"""The stage that shows the chosen frames to the object model."""

from collections.abc import Mapping
from typing import Any

from vad.objects.model import ObjectModel
from vad.objects.networks.base import DetectedObject
from vad.options import Options, digest
from vad.stages.base import ChunkContext, ChunkStage, Cost, Resources, Say, Tables
from vad.stages.job import Job
from vad.stages.towers import at_saved_revision, object_networks, save_revision
from vad.store.tables import DETECTIONS, OBJECT_FRAMES

MODEL_BYTES = 5 * 10**8
# For estimates: a view in which something always moves, and the default model on one core.
BUSY_PASSES_PER_S = 1 / 3
PASS_S = 0.25
BYTES_PER_PASS = 300


class DetectObjects(ChunkStage):
    reads = (OBJECT_FRAMES.name,)
    writes = (DETECTIONS,)

    model: ObjectModel

    def run(self, inputs: Tables, context: ChunkContext) -> Tables:
        if not (frames := inputs[OBJECT_FRAMES.name].to_pylist()):
            return {}
        job = context.job
        network = object_networks.of(at_saved_revision(job, self.model), self.key_in(job))
        found = network.detect([frame["jpeg"] for frame in frames], context.threads)
        rows = [_row(frame, one) for frame, own in zip(frames, found, strict=True) for one in own]
        return {DETECTIONS.name: DETECTIONS.of_rows(rows)}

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


def _row(frame: dict[str, Any], found: DetectedObject) -> dict[str, Any]:
    """A detection's row, with its box moved from the picture's region to the whole frame."""
    region = frame["region"]
    box = {}
    for edge, share in zip(("x0", "y0", "x1", "y1"), found.box, strict=True):
        start, end = region[f"{edge[0]}0"], region[f"{edge[0]}1"]
        box[edge] = start + share * (end - start)
    naming = {"label": found.label, "detail": found.detail, "confidence": found.confidence}
    return {"time_s": frame["time_s"], **naming, "box": box}
