"""The default detector: what the picture resembles, fused with how rare its motion is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from vad import wording
from vad.detectors.novelty import Novelty, Rarity
from vad.detectors.prompts import Prompts
from vad.options import Options
from vad.samplers.motion_grid import Box

# Where each kind of evidence alone scores 0.5, and how much more of it multiplies the odds by e.
EVEN_MARGIN, MARGIN_SCALE = 0.06, 0.012
EVEN_DECADES, DECADES_SCALE = 2.3, 0.4
ORDINARY_MARGIN = 0.03  # The median of ordinary CCTV pictures.
RECENT_FRAMES = 30
BESIDE_THE_FRAME = 0.98  # So that the peak falls on the step that the model really saw.
NORMAL, UNUSUAL = "normal", "unusual"


@dataclass(frozen=True)
class Pictures:
    """A video's encoded frames, in order. Times are in steps."""

    step: np.ndarray
    first_step: np.ndarray  # Of the window that each frame was picked from.
    end_step: np.ndarray
    is_unchanged: np.ndarray  # Kept only because the view had long been still.
    vectors: np.ndarray


@dataclass
class StepScores:
    picture: np.ndarray
    motion: np.ndarray
    label: np.ndarray
    reason: np.ndarray
    box: dict[int, Box]  # Where the rare part of the motion is, in the steps that it decides.

    @property
    def score(self) -> np.ndarray:
        """Either kind of evidence is enough, and two weak ones add up."""
        return 1 - (1 - self.picture) * (1 - self.motion)


class Fused(Options):
    name: Literal["fused"] = "fused"
    prompts: Prompts
    novelty: Novelty = Novelty()

    def score(
        self,
        step_count: int,
        pictures: Pictures,
        sentences: Mapping[str, np.ndarray],
        rarities: Sequence[Rarity],
    ) -> StepScores:
        scores = StepScores(
            picture=np.zeros(step_count),
            motion=np.zeros(step_count),
            label=np.full(step_count, UNUSUAL, object),
            reason=np.full(step_count, None, object),
            box={},
        )
        if len(pictures.step):
            self._add_pictures(scores, pictures, sentences)
        for rarity in rarities:
            step = rarity.step
            scores.motion[step] = _logistic((rarity.decades - EVEN_DECADES) / DECADES_SCALE)
            if scores.motion[step] > scores.picture[step]:
                scores.label[step], scores.reason[step] = UNUSUAL, _describe(rarity)
                scores.box[step] = rarity.box
        return scores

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
            steps = steps[steps < len(scores.picture)]
            value = _logistic((margin - EVEN_MARGIN) / MARGIN_SCALE)
            values = np.where(steps == step, value, value * BESIDE_THE_FRAME)
            raised = values > scores.picture[steps]
            scores.picture[steps[raised]] = values[raised]
            scores.label[steps[raised]] = likeness.label[row]
            scores.reason[steps[raised]] = f'resembles "{likeness.sentence[row]}"'


def _describe(rarity: Rarity) -> str:
    often = f"only {wording.duration(rarity.seen_s)} of" if rarity.seen_s else "no"
    return f"{often} such motion here in the {wording.duration(rarity.watched_s)} before"


def _logistic(evidence: float) -> float:
    return float(0.5 + 0.5 * np.tanh(evidence / 2))
