"""ROC and precision-recall of weighted scores, quick enough to redo for each resampling."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Curve:
    """From the highest score down, starting where nothing is flagged."""

    hits: np.ndarray
    false_alarms: np.ndarray

    @property
    def is_defined(self) -> bool:
        return bool(self.hits[-1] > 0 and self.false_alarms[-1] > 0)

    @property
    def recall(self) -> np.ndarray:
        return self.hits / self.hits[-1]

    @property
    def false_positive_rate(self) -> np.ndarray:
        return self.false_alarms / self.false_alarms[-1]

    @property
    def precision(self) -> np.ndarray:
        flagged = self.hits + self.false_alarms
        return np.divide(self.hits, flagged, out=np.ones(len(flagged)), where=flagged > 0)

    @property
    def auc(self) -> float:
        return (
            float(np.trapezoid(self.recall, self.false_positive_rate))
            if self.is_defined
            else np.nan
        )

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.recall) @ self.precision[1:]) if self.is_defined else np.nan

    @property
    def equal_error_rate(self) -> float:
        if not self.is_defined:
            return np.nan
        return float(np.interp(1, self.false_positive_rate + self.recall, self.false_positive_rate))


@dataclass(frozen=True)
class Ranking:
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

    def curve(self, counts: np.ndarray | None = None) -> Curve:
        """`counts` says how often each video was drawn."""
        weights = 1 if counts is None else counts[self.video]
        sums = [
            np.bincount(self.rank, part * weights, 1) for part in (self.positive, self.negative)
        ]
        return Curve(*np.cumsum(sums, axis=1))

    def coarse(self, levels: int) -> Self:
        """With neighbouring scores tied, so that its size no longer grows with the footage."""
        most = int(self.rank.max(initial=1))
        if most > levels:
            # Finest at the top, where the precision is decided.
            rank = np.ceil(levels * np.sqrt(self.rank / most)).astype(int)
        else:
            rank = self.rank
        cells, which = np.unique(self.video * (levels + 1) + rank, return_inverse=True)
        sums = [np.bincount(which, part) for part in (self.positive, self.negative)]
        return type(self)(cells % (levels + 1), sums[0], sums[1], cells // (levels + 1))
