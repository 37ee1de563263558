"""The default detector: what the picture resembles, fused with how rare its motion is."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from vad import wording
from vad.detectors.base import UNUSUAL, Detector, Evidence, Pictures, StepScores
from vad.detectors.novelty import Novelty, Rarity
from vad.detectors.prompts import Prompts

# Where each kind of evidence alone scores 0.5, and how much more of it multiplies the odds by e.
EVEN_MARGIN, MARGIN_SCALE = 0.06, 0.012
EVEN_DECADES, DECADES_SCALE = 2.3, 0.4
ORDINARY_MARGIN = 0.03  # The median of ordinary CCTV pictures.
RECENT_FRAMES = 30
BESIDE_THE_FRAME = 0.98  # So that the peak falls on the step that the model really saw.


class Fused(Detector):
    name: Literal["fused"] = "fused"
    prompts: Prompts
    novelty: Novelty = Novelty()

    def score(self, evidence: Evidence) -> StepScores:
        count = evidence.step_count
        scores = StepScores(np.zeros(count), np.full(count, UNUSUAL, object), np.full(count, None))
        if len(evidence.pictures.step):
            self._add_pictures(scores, evidence.pictures, evidence.sentences)
        picture, motion = scores.score, np.zeros(count)
        for rarity in evidence.rarities:
            step = rarity.step
            motion[step] = _logistic((rarity.decades - EVEN_DECADES) / DECADES_SCALE)
            if motion[step] > picture[step]:
                scores.label[step], scores.reason[step] = UNUSUAL, _describe(rarity)
                scores.box[step] = rarity.box
        scores.picture, scores.motion = picture, motion
        # Either kind of evidence is enough, and two weak ones add up.
        scores.score = 1 - (1 - picture) * (1 - motion)
        return scores

    def labels(self) -> list[str]:
        return [*self.prompts.anomalous, UNUSUAL]

    def texts(self) -> list[str]:
        return self.prompts.texts()

    def history(self) -> Novelty:
        return self.novelty

    def _add_pictures(
        self, scores: StepScores, pictures: Pictures, sentences: Mapping[str, np.ndarray]
    ) -> None:
        likeness = self.prompts.compare(pictures.vectors, sentences)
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


def _describe(rarity: Rarity) -> str:
    often = f"only {wording.duration(rarity.seen_s)} of" if rarity.seen_s else "no"
    return f"{often} such motion here in the {wording.duration(rarity.watched_s)} before"


def _logistic(evidence: float) -> float:
    return float(0.5 + 0.5 * np.tanh(evidence / 2))
