"""The default detector, with its events put in the order that a user's verdicts suggest."""

from collections.abc import Mapping
from typing import Literal, Self

import numpy as np

from vad.detectors.base import Detector, Evidence, StepScores, in_blocks
from vad.detectors.fused import Fused
from vad.detectors.learnt import Weighted
from vad.detectors.prompts import Prompts

LARGEST_SHIFT = 4.0  # In logits.
MENTIONED_SHIFT = 1.0  # A shift of this many logits or more is mentioned in the event's reason.
HIGHEST_SCORE = 1 - 1e-7  # Keeps a logit finite.


class Reranked(Fused, Weighted):
    """Shifts the default detector's scores by a linear probe that was fitted to verdicts.

    No step crosses the threshold, so no verdict can make a later event vanish.
    """

    needs_every_frame = False

    name: Literal["reranked"] = "reranked"  # type: ignore[assignment]
    threshold: float = 0.5
    base: str = "default"  # The recipe whose events these are.

    @classmethod
    def on_top_of(cls, detector: Detector, recipe: str, threshold: float) -> Self | None:
        """An untrained reranker of a recipe's events, or None if another detector found them."""
        if not isinstance(detector, Fused):
            return None
        options = detector.model_dump(include={"prompts", "history_hours", "base"})
        # A reranker of a reranker keeps the first one's `base`, since the events are the same.
        return cls.model_validate({"base": recipe, "threshold": threshold} | options)

    def score(self, evidence: Evidence) -> StepScores:
        """The default detector's scores, with `score` shifted but not `picture` or `motion`."""
        scores, embeddings, arrays = super().score(evidence), evidence.embeddings, self._arrays()
        if not len(embeddings.step):
            return scores
        blocks = (
            inputs_of(b, self.prompts, evidence.sentences) for b in in_blocks(embeddings.vectors)
        )
        shifts = np.concatenate([block @ arrays["weight"] + arrays["bias"] for block in blocks])
        shifts = shifts[latest_pictures(embeddings.first_step, evidence.step_count)]
        scores.score = shifted(scores.score, shifts, self.threshold)
        for step in np.flatnonzero(
            (abs(shifts) >= MENTIONED_SHIFT) & (scores.score >= self.threshold)
        ):
            scores.reason[step] += f"; like events marked {'real' if shifts[step] > 0 else 'false'}"
        return scores

    def at_threshold(self, threshold: float) -> Self:
        return self.model_copy(update={"threshold": threshold})

    @property
    def awaits_training(self) -> bool:
        return self.weights is None


def inputs_of(
    vectors: np.ndarray, prompts: Prompts, sentences: Mapping[str, np.ndarray]
) -> np.ndarray:
    """The probe's input for each embedding: its vector, then its margin for each class."""
    return np.hstack([vectors, prompts.margins(vectors, sentences)], dtype=np.float32)


def latest_pictures(first_steps: np.ndarray, step_count: int) -> np.ndarray:
    """For each step, the index of the last embedding whose window has begun, or else 0."""
    return np.maximum(np.searchsorted(first_steps, np.arange(step_count), side="right") - 1, 0)


def log_odds(scores: np.ndarray | float) -> np.ndarray:
    scores = np.clip(np.asarray(scores, np.float64), 1 - HIGHEST_SCORE, HIGHEST_SCORE)
    return np.log(scores / (1 - scores))


def shifted(scores: np.ndarray, shifts: np.ndarray, threshold: float) -> np.ndarray:
    """The scores with `shifts` applied, each still on its own side of the threshold.

    Far from the threshold, a shift is added to the logit. Near it, the shift fades out.
    """
    side, pivot = np.where(scores >= threshold, 1, -1), log_odds(threshold)
    away = side * shifts.clip(-LARGEST_SHIFT, LARGEST_SHIFT)
    distance = np.log1p(np.expm1(np.abs(log_odds(scores) - pivot)) * np.exp(away))
    moved = 1 / (1 + np.exp(-pivot - side * distance))
    below = np.minimum(moved, np.maximum(scores, threshold - 1e-6))
    return np.where(side > 0, np.maximum(moved, threshold), np.where(scores > 0, below, 0.0))
