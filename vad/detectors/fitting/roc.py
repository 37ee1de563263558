"""ROC and precision-recall of weighted scores, quick enough to redo for each resampling."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class RocCurve:
    """Cumulative true and false positives, as the threshold falls from above every score."""

    true_positives: np.ndarray
    false_positives: np.ndarray

    @property
    def is_defined(self) -> bool:
        return bool(self.true_positives[-1] > 0 and self.false_positives[-1] > 0)

    @property
    def recall(self) -> np.ndarray:
        return self.true_positives / self.true_positives[-1]

    @property
    def false_positive_rate(self) -> np.ndarray:
        return self.false_positives / self.false_positives[-1]

    @property
    def precision(self) -> np.ndarray:
        flagged = self.true_positives + self.false_positives
        return np.divide(self.true_positives, flagged, out=np.ones(len(flagged)), where=flagged > 0)

    @property
    def auc(self) -> float:
        if not self.is_defined:
            return np.nan
        return float(np.trapezoid(self.recall, self.false_positive_rate))

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.recall) @ self.precision[1:]) if self.is_defined else np.nan

    @property
    def equal_error_rate(self) -> float:
        if not self.is_defined:
            return np.nan
        return float(np.interp(1, self.false_positive_rate + self.recall, self.false_positive_rate))


@dataclass(frozen=True)
class RankedScores:
    """How much incident and how much normal footage each video has at each score."""

    rank: np.ndarray  # 1 for the highest score.
    positive: np.ndarray
    negative: np.ndarray
    video: np.ndarray

    @classmethod
    def of(
        cls, scores: np.ndarray, positive: np.ndarray, negative: np.ndarray, video: np.ndarray
    ) -> Self:
        rank = np.unique(-scores, return_inverse=True)[1] + 1
        return cls(rank, positive.astype(float), negative.astype(float), video)

    def curve(self, counts: np.ndarray | None = None) -> RocCurve:
        """The curve with each video weighted by `counts`, how often a bootstrap drew it."""
        weights = 1 if counts is None else counts[self.video]
        sums = [
            np.bincount(self.rank, part * weights, 1) for part in (self.positive, self.negative)
        ]
        return RocCurve(*np.cumsum(sums, axis=1))

    def coarse(self, levels: int) -> Self:
        """The same with scores binned into `levels` ranks, which bounds the cost of a curve."""
        most = int(self.rank.max(initial=1))
        if most > levels:
            # Finest at the top, where the precision is decided.
            rank = np.ceil(levels * np.sqrt(self.rank / most)).astype(int)
        else:
            rank = self.rank
        cells, which = np.unique(self.video * (levels + 1) + rank, return_inverse=True)
        sums = [np.bincount(which, part) for part in (self.positive, self.negative)]
        return type(self)(cells % (levels + 1), sums[0], sums[1], cells // (levels + 1))
