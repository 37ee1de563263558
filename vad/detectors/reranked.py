"""The default detector, with its events put in the order that a user's verdicts suggest."""

from collections.abc import Mapping
from typing import Literal, Self

import numpy as np

from vad.detectors.base import Evidence, StepScores, in_blocks
from vad.detectors.fused import Fused
from vad.detectors.learnt import Weighted
from vad.detectors.prompts import Prompts

LARGEST_SHIFT = 4.0  # In log odds, as are the next.
TOLD_SHIFT = 1.0
SUREST = 1 - 1e-7


class Reranked(Fused, Weighted):
    """No step crosses the threshold, so no verdict can make a later event vanish."""

    needs_every_frame = False

    name: Literal["reranked"] = "reranked"  # type: ignore[assignment]
    threshold: float = 0.5
    base: str = "default"  # The recipe whose events these are.

    def score(self, evidence: Evidence) -> StepScores:
        """`picture` and `motion` stay as the default detector gave them."""
        scores, pictures, arrays = super().score(evidence), evidence.pictures, self._arrays()
        if not len(pictures.step):
            return scores
        blocks = (
            inputs_of(b, self.prompts, evidence.sentences) for b in in_blocks(pictures.vectors)
        )
        shifts = np.concatenate([block @ arrays["weight"] + arrays["bias"] for block in blocks])
        shifts = shifts[latest_pictures(pictures.first_step, evidence.step_count)]
        scores.score = shifted(scores.score, shifts, self.threshold)
        for step in np.flatnonzero((abs(shifts) >= TOLD_SHIFT) & (scores.score >= self.threshold)):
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
    return np.hstack([vectors, prompts.margins(vectors, sentences)], dtype=np.float32)


def latest_pictures(first_steps: np.ndarray, step_count: int) -> np.ndarray:
    return np.maximum(np.searchsorted(first_steps, np.arange(step_count), side="right") - 1, 0)


def log_odds(scores: np.ndarray | float) -> np.ndarray:
    scores = np.clip(np.asarray(scores, np.float64), 1 - SUREST, SUREST)
    return np.log(scores / (1 - scores))


def shifted(scores: np.ndarray, shifts: np.ndarray, threshold: float) -> np.ndarray:
    """Far from the threshold a shift adds to the log odds. Near it, it only draws nearer."""
    side, pivot = np.where(scores >= threshold, 1, -1), log_odds(threshold)
    away = side * shifts.clip(-LARGEST_SHIFT, LARGEST_SHIFT)
    distance = np.log1p(np.expm1(np.abs(log_odds(scores) - pivot)) * np.exp(away))
    moved = 1 / (1 + np.exp(-pivot - side * distance))
    below = np.minimum(moved, np.maximum(scores, threshold - 1e-6))
    return np.where(side > 0, np.maximum(moved, threshold), below * (scores > 0))
