"""Measures a model on the validation videos, and chooses its threshold from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vad.detectors.fitting.dataset import balancing_weights
from vad.detectors.fitting.roc import RankedScores
from vad.detectors.logits import anomaly_score, log_probabilities
from vad.errors import VadError

HIGHEST_SCORE = 1 - 1e-6  # Scores are stored in 32 bits.


@dataclass(frozen=True)
class ValidationResult:
    auc: float  # Over the peak score of each segment.
    loss: float
    threshold: float
    frames: int

    @property
    def sort_key(self) -> tuple[float, float]:
        """A key that is larger for a better model: by AUC, then by loss."""
        return round(self.auc, 9), -self.loss


def epoch_metrics(training_loss: float, result: ValidationResult) -> dict[str, float]:
    """One entry of the `epochs` list in a model's metrics."""
    return {"loss": training_loss, "validation_loss": result.loss, "validation_auc": result.auc}


def validate(labels: Sequence[int], tops: Sequence[np.ndarray], frames: int) -> ValidationResult:
    """Measure segments by their labels and `tops`, the logits of their most anomalous frames."""
    if not all(np.isfinite(logits).all() for logits in tops):
        raise VadError("training diverged; lower training.learning_rate")
    peaks = np.array([anomaly_score(logits).max() for logits in tops])
    losses = [
        -log_probabilities(top)[:, label].mean() for top, label in zip(tops, labels, strict=True)
    ]
    is_incident = np.array(labels) > 0
    curve = RankedScores.of(peaks, is_incident, ~is_incident, np.arange(len(peaks))).curve()
    loss = float(np.mean(balancing_weights(labels) * losses))
    return ValidationResult(curve.auc, loss, _threshold(peaks, is_incident), frames)


def _threshold(peaks: np.ndarray, is_incident: np.ndarray) -> float:
    """The threshold at which recall most exceeds the false positive rate (Youden's index).

    A tie goes to the lowest, since a miss is worse than a false alarm.
    """
    peaks = peaks.clip(1 - HIGHEST_SCORE, HIGHEST_SCORE)
    levels = np.unique(peaks)
    passed = [
        np.searchsorted(np.sort(peaks[k]), levels) / k.sum() for k in (~is_incident, is_incident)
    ]
    best = int((passed[0] - passed[1]).round(9).argmax())
    either_side = levels[[max(0, best - 1), best]]
    # Take the midpoint of the logits or of the scores, whichever is lower.
    odds = np.sqrt(np.prod(either_side / (1 - either_side)))
    return float(min(odds / (1 + odds), either_side.mean()))
