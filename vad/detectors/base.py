"""What every detector is shown of a video, and what it answers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from vad.detectors.novelty import Novelty, Rarity
from vad.options import Options
from vad.samplers.motion_grid import Box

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
    score: np.ndarray
    label: np.ndarray
    reason: np.ndarray
    # The two kinds of evidence alone, where a detector can tell them apart.
    picture: np.ndarray | None = None
    motion: np.ndarray | None = None
    box: dict[int, Box] = field(default_factory=dict)  # Where it knows better than the motion.


@dataclass(frozen=True)
class Evidence:
    step_count: int
    pictures: Pictures
    motion: np.ndarray  # A row of `Motion.summary` for each step.
    # These are filled only for a detector that asks for them.
    sentences: Mapping[str, np.ndarray] = field(default_factory=dict)
    rarities: Sequence[Rarity] = ()
    opinions: Mapping[str, StepScores] = field(default_factory=dict)


class Detector(Options):
    needs_every_frame: ClassVar[bool] = False

    def score(self, evidence: Evidence) -> StepScores:
        raise NotImplementedError

    def labels(self) -> list[str]:
        """The classes that it can give an event."""
        raise NotImplementedError

    def texts(self) -> list[str]:
        """The sentences that it needs encoded."""
        return []

    def history(self) -> Novelty | None:
        """How motion is to be judged against the camera's past, if at all."""
        return None

    def consults(self) -> dict[str, str]:
        """The results that it reads, by name, each with the key of its settings."""
        return {}

    def identity(self) -> object:
        """What decides the scores."""
        return self

    def check(self) -> None:
        """See that its weights load."""

    @property
    def awaits_training(self) -> bool:
        return False
