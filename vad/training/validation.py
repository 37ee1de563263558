"""Judges a model on the validation videos, and chooses its threshold there."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vad.detectors.learnt import anomaly_score, log_probabilities
from vad.errors import VadError
from vad.training.ranking import Ranking
from vad.training.segments import balancing_weights

SUREST = 1 - 1e-6  # Scores are stored in 32 bits.


@dataclass(frozen=True)
class Validation:
    auc: float  # Of the peak of each video, or of each span and the rest of its video.
    loss: float
    threshold: float
    frames: int

    @property
    def merit(self) -> tuple[float, float]:
        return round(self.auc, 9), -self.loss


def most_anomalous(logits: np.ndarray, count: int) -> np.ndarray:
    """The rows, worst first."""
    return np.argsort(log_probabilities(logits)[:, 0], kind="stable")[:count]


def validate(labels: Sequence[int], tops: Sequence[np.ndarray], frames: int) -> Validation:
    """`tops` holds the logits of each segment's most anomalous frames."""
    if not all(np.isfinite(logits).all() for logits in tops):
        raise VadError("training diverged; lower training.learning_rate")
    peaks = np.array([anomaly_score(logits).max() for logits in tops])
    losses = [
        -log_probabilities(top)[:, label].mean() for top, label in zip(tops, labels, strict=True)
    ]
    is_incident = np.array(labels) > 0
    curve = Ranking.of(peaks, is_incident, ~is_incident, np.arange(len(peaks))).curve()
    loss = float(np.mean(balancing_weights(labels) * losses))
    return Validation(curve.auc, loss, _threshold(peaks, is_incident), frames)


def _threshold(peaks: np.ndarray, is_incident: np.ndarray) -> float:
    """Where the share of incidents found most exceeds the share of false alarms. Of equals the
    lowest, since a miss is the worse fault."""
    peaks = peaks.clip(1 - SUREST, SUREST)
    levels = np.unique(peaks)
    passed = [
        np.searchsorted(np.sort(peaks[k]), levels) / k.sum() for k in (~is_incident, is_incident)
    ]
    best = int((passed[0] - passed[1]).round(9).argmax())
    either_side = levels[[max(0, best - 1), best]]
    odds = np.sqrt(np.prod(either_side / (1 - either_side)))
    return float(min(odds / (1 + odds), either_side.mean()))  # The lower of two kinds of middle.
