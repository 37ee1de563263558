"""The default detector: what pictures resemble and how figures move, against each view's past."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from vad.detectors.base import UNUSUAL, Detector, Evidence, StepScores, VideoFeatures
from vad.detectors.prompts import Prompts
from vad.detectors.routine.lookout import RoutineLookout
from vad.detectors.routine.picture_cues import CONFIRMED_WITHIN_S
from vad.encoders.base import Encoder


class Fused(Detector):
    heeds_zones = True

    name: Literal["fused"] = "fused"
    prompts: Prompts
    history_hours: Annotated[float, Field(ge=0.1)] = 168.0

    def score(self, evidence: Evidence) -> StepScores:
        scorer, chunks = evidence.baseline, evidence.video.chunks()
        scorer.begin(evidence.video)
        spans = [span.shifted(chunk.first_step) for chunk in chunks for span in scorer.judge(chunk)]
        return StepScores.from_spans(spans, evidence.step_count)

    def learn(self, video: VideoFeatures, baseline: RoutineLookout) -> None:
        baseline.begin(video)
        for chunk in video.chunks():
            baseline.learn(chunk)

    def labels(self) -> list[str]:
        return [*self.prompts.anomalous, UNUSUAL]

    def suited_to(self, encoder: Encoder) -> Self:
        if not encoder.reads_text:
            raise ValueError(
                f"fused compares pictures with sentences, which the {encoder.name} encoder cannot "
                "read; start from another recipe, such as probe or novelty"
            )
        return self

    def texts(self) -> list[str]:
        return self.prompts.texts()

    def baseline_hours(self) -> float:
        return self.history_hours

    def context_s(self) -> float:
        return CONFIRMED_WITHIN_S

    def new_baseline(
        self, encoder: Encoder, step_s: float, sentences: Mapping[str, np.ndarray]
    ) -> RoutineLookout:
        return RoutineLookout(self.prompts, sentences, step_s)
