"""The detector that averages the stored scores of several models."""

from typing import Literal

import numpy as np

from vad.detectors.base import Detector, Evidence, StepScores
from vad.options import Options


class Member(Options):
    """One model of an ensemble."""

    key: str  # The key that its timelines are stored under.
    threshold: float
    classes: tuple[str, ...]


class Ensemble(Detector):
    """Gives a step its members' mean score, and the label of the one most over its threshold."""

    name: Literal["ensemble"] = "ensemble"
    members: dict[str, Member]

    @property
    def threshold(self) -> float:
        """The mean of the members' thresholds, so that it agrees with them when they all agree."""
        return float(np.mean([member.threshold for member in self.members.values()]))

    def score(self, evidence: Evidence) -> StepScores:
        members = [evidence.member_scores[name] for name in self.members]
        scores = np.nan_to_num([member.score for member in members])
        thresholds = np.array([[member.threshold] for member in self.members.values()])
        most_confident = (scores - thresholds).argmax(axis=0), np.arange(evidence.step_count)
        return StepScores(
            score=scores.mean(axis=0),
            label=np.array([member.label for member in members], object)[most_confident],
            reason=np.array([member.reason for member in members], object)[most_confident],
        )

    def labels(self) -> list[str]:
        return sorted({label for member in self.members.values() for label in member.classes})

    def member_keys(self) -> dict[str, str]:
        return {name: member.key for name, member in self.members.items()}
