"""The default detector, which compares appearance and motion with a baseline of each view."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from vad.detectors.base import UNUSUAL, Detector, Evidence, StepScores, VideoFeatures
from vad.detectors.baseline.resemblance_cue import CONFIRMED_WITHIN_S
from vad.detectors.baseline.scorer import CameraBaseline, OnlineScorer
from vad.detectors.prompts import Prompts
from vad.detectors.spans import ScoredSpan
from vad.encoders.base import Encoder


class Fused(Detector):
    """Gives each step the score of its strongest cue. docs/scores.md describes the cues."""

    applies_region_mask = True

    name: Literal["fused"] = "fused"
    prompts: Prompts
    history_hours: Annotated[float, Field(ge=0.1)] = 168.0

    def score(self, evidence: Evidence) -> StepScores:
        scorer = OnlineScorer(self.prompts, evidence.baseline, evidence.video)
        spans: list[ScoredSpan] = []
        for chunk in evidence.video.chunks():
            spans += [span.shifted(chunk.first_step) for span in scorer.score(chunk)]
        return StepScores.from_spans(spans, evidence.step_count)

    def labels(self) -> list[str]:
        return [*self.prompts.anomalous, UNUSUAL]

    def new_baseline(
        self, encoder: Encoder, step_s: float, sentences: Mapping[str, np.ndarray]
    ) -> CameraBaseline:
        return CameraBaseline(sentences, step_s)

    def learn(self, video: VideoFeatures, baseline: CameraBaseline) -> None:
        # The steps must be scored all the same, to keep incidents out of the baseline.
        scorer = OnlineScorer(self.prompts, baseline, video)
        for chunk in video.chunks():
            scorer.score(chunk)

    def baseline_hours(self) -> float:
        return self.history_hours

    def context_s(self) -> float:
        return CONFIRMED_WITHIN_S

    def texts(self) -> list[str]:
        return self.prompts.texts()

    def suited_to(self, encoder: Encoder) -> Self:
        if not encoder.reads_text:
            raise ValueError(
                f"fused compares pictures with sentences, which the {encoder.name} encoder cannot "
                "read; start from another recipe, such as probe or novelty"
            )
        return self
