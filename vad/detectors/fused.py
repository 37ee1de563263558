"""The default detector: what the picture resembles, fused with how rare its motion is."""

from collections.abc import Mapping
from typing import Literal, Self

import numpy as np

from vad.detectors.base import UNUSUAL, Detector, Evidence, Pictures, StepScores
from vad.detectors.novelty.speeds import SpeedCounts, sightings_of
from vad.detectors.novelty.watch import Memory, Novelty, Sightings
from vad.detectors.prompts import Prompts
from vad.encoders.base import Encoder
from vad.samplers.motion_grid import Motion

# The margin that scores 0.5, and how much more of it multiplies the odds by e.
EVEN_MARGIN, MARGIN_SCALE = 0.06, 0.012
ORDINARY_MARGIN = 0.03  # The median of ordinary CCTV pictures.
RECENT_FRAMES = 30
BESIDE_THE_FRAME = 0.98  # So that the peak falls on the step that the model really saw.


class Fused(Detector):
    name: Literal["fused"] = "fused"
    prompts: Prompts
    novelty: Novelty = Novelty()

    def score(self, evidence: Evidence) -> StepScores:
        count = evidence.step_count
        scores = StepScores.quiet(count)
        if len(evidence.pictures.step):
            self._add_pictures(scores, evidence.pictures, evidence.sentences)
        picture, motion = scores.score, np.zeros(count)
        for rarity in evidence.rarities:
            step = rarity.steps.start
            motion[step] = rarity.finding.score
            if motion[step] > picture[step]:
                scores.explain(step, rarity.finding)
        scores.picture, scores.motion = picture, motion
        # Either kind of evidence is enough, and two weak ones add up.
        scores.score = 1 - (1 - picture) * (1 - motion)
        return scores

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

    def history(self) -> Novelty:
        return self.novelty

    def memory(self, encoder: Encoder, step_s: float) -> Memory:
        return SpeedCounts(step_s)

    def sightings(self, encoder: Encoder, motion: Motion, pictures: Pictures) -> Sightings:
        return sightings_of(motion)

    def _add_pictures(
        self, scores: StepScores, pictures: Pictures, sentences: Mapping[str, np.ndarray]
    ) -> None:
        likeness = self.prompts.compare(pictures.vectors[:], sentences)
        for row, step in enumerate(pictures.step):
            margin = likeness.margin[row]
            if pictures.is_unchanged[row]:
                # An empty yard may look like a crime scene all night; only a rise is news.
                usual = np.median(likeness.margin[max(0, row - RECENT_FRAMES) : max(1, row)])
                margin -= max(0.0, usual - ORDINARY_MARGIN)
            steps = np.arange(pictures.first_step[row], pictures.end_step[row])
            steps = steps[steps < len(scores.score)]
            value = _logistic((margin - EVEN_MARGIN) / MARGIN_SCALE)
            values = np.where(steps == step, value, value * BESIDE_THE_FRAME)
            raised = values > scores.score[steps]
            scores.score[steps[raised]] = values[raised]
            scores.label[steps[raised]] = likeness.label[row]
            scores.reason[steps[raised]] = f'resembles "{likeness.sentence[row]}"'


def _logistic(evidence: float) -> float:
    return float(0.5 + 0.5 * np.tanh(evidence / 2))
