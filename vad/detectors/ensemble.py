"""The mean of several models' scores."""

from typing import Literal

import numpy as np

from vad.detectors.base import Detector, Evidence, StepScores
from vad.options import Options


class Member(Options):
    key: str  # Of the settings that its timelines were made with.
    threshold: float
    classes: tuple[str, ...]


class Ensemble(Detector):
    name: Literal["ensemble"] = "ensemble"
    members: dict[str, Member]

    @property
    def threshold(self) -> float:
        """What every member calls an event is one, and what none does is not."""
        return float(np.mean([member.threshold for member in self.members.values()]))

    def score(self, evidence: Evidence) -> StepScores:
        opinions = [evidence.opinions[name] for name in self.members]
        scores = np.nan_to_num([opinion.score for opinion in opinions])
        thresholds = np.array([[member.threshold] for member in self.members.values()])
        surest = (scores - thresholds).argmax(axis=0), np.arange(evidence.step_count)
        return StepScores(
            score=scores.mean(axis=0),
            label=np.array([opinion.label for opinion in opinions], object)[surest],
            reason=np.array([opinion.reason for opinion in opinions], object)[surest],
        )

    def labels(self) -> list[str]:
        return sorted({label for member in self.members.values() for label in member.classes})

    def consults(self) -> dict[str, str]:
        return {name: member.key for name, member in self.members.items()}
