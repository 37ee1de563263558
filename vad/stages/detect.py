"""The stage that scores each step of a video, before any threshold is applied."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from vad.detectors.base import Detector
from vad.errors import VadError
from vad.options import Options, digest
from vad.stages.base import CameraStage, Cost, Say, Tables, VideoContext
from vad.stages.evidence import gather
from vad.stages.history import History
from vad.stages.job import Job
from vad.stages.towers import prompt_embeddings
from vad.store.tables import FEATURES, MOTION, STEP_SCORES, TRACKLETS, VIEWS

ROUNDING = 1e-6
STEP_BYTES, FILE_BYTES = 25, 6000  # Measured on CCTV footage.


class Detect(CameraStage):
    """Runs the recipe's detector. It reads its inputs a chunk at a time, to bound its memory."""

    writes = (STEP_SCORES,)

    detector: Detector
    step_s: float
    has_motion: bool  # Without it, no step can be called still.
    has_objects: bool = False

    @property
    def reads(self) -> tuple[str, ...]:  # type: ignore[override]
        own = FEATURES.name, MOTION.name, VIEWS.name
        return (*own, TRACKLETS.name) if self.has_objects else own

    def run(self, inputs: Tables, context: VideoContext) -> Tables:
        job, video, history = context.job, context.video, context.state
        evidence, activity = gather(job, video, history)
        scores = self.detector.score(evidence)
        if not np.isfinite(scores.score).all():  # It would read as a quiet video.
            raise VadError(f"{job.recipe.name} gave a score that is not a number")
        if len(outside := scores.score[abs(scores.score - 0.5) > 0.5 + ROUNDING]):
            raise VadError(f"{job.recipe.name} gave a score of {outside[0]:g}, not one from 0 to 1")
        edges = video.step_edges(self.step_s)
        steps, half_s = range(len(edges) - 1), np.diff(edges) / 2
        is_active = np.isin(steps, list(activity.boxes)) | (not self.has_motion)
        is_missing = (video.watched_s(self.step_s) <= half_s) & ~is_active
        is_skipped = video.decoded_s(self.step_s) <= half_s
        if not self.detector.applies_region_mask:
            scores.score = np.where(np.isin(steps, list(activity.ignored)), 0.0, scores.score)

        def where_seen(values: np.ndarray | None) -> np.ndarray:
            return np.where(is_missing, np.nan, np.nan if values is None else values)

        states = [is_missing, is_active, is_skipped], ["missing", "active", "skipped"]
        heats = map(scores.heat.get, steps)
        columns: dict[str, Any] = {
            "start_s": edges[:-1],
            "end_s": edges[1:],
            "state": np.select(*states, "still"),
            "score": where_seen(scores.score).astype(np.float64),
            "label": scores.label,
            "picture_score": where_seen(scores.picture).astype(np.float32),
            "motion_score": where_seen(scores.motion).astype(np.float32),
            "reason": list(scores.reason),
            "box": [scores.box.get(step) or activity.boxes.get(step) for step in steps],
            "heat": [None if heat is None else list(heat) for heat in heats],
            "alert": [activity.alerts.get(step) for step in steps],
            "alert_box": [activity.boxes[s] if s in activity.alerts else None for s in steps],
        }
        arrays = {
            name: pa.array(columns[name], kind, from_pandas=True)
            for name, kind in STEP_SCORES.columns.items()
        }
        return {STEP_SCORES.name: pa.table(arrays)}

    def initial_state(self, job: Job) -> History:
        return History(job, prompt_embeddings(job))

    def remember(self, inputs: Tables, context: VideoContext) -> None:
        context.state.remember(context.video)

    def history_hours(self) -> float:
        return self.detector.baseline_hours()

    def context_s(self) -> float:
        return self.detector.context_s()

    def fingerprint(self, keys: Mapping[str, str]) -> list[object]:
        """All that decides the scores."""
        own = [keys[FEATURES.name], self.step_s, self.detector.identity(), *self.versions()]
        return [*own, keys[TRACKLETS.name]] if self.has_objects else own

    def key(self, keys: Mapping[str, str]) -> str:
        return digest(*self.fingerprint(keys))

    def parts(self) -> list[Options]:
        return [self.detector]

    def cost(self) -> Cost:
        size = STEP_BYTES / self.step_s
        return Cost(stored_bytes=(size, size), least_bytes=FILE_BYTES)

    def prepare(self, job: Job, say: Say) -> None:
        self.detector.check()
        prompt_embeddings(job)
