"""What a camera's past says of a moment."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from vad.motion.grid import Box

NORMAL, UNUSUAL = "normal", "unusual"


@dataclass(frozen=True)
class Finding:
    score: float
    reason: str
    box: Box | None = None  # None leaves it to the motion.
    heat: np.ndarray | None = None  # Scores over the picture, from 0 to 255.
    label: str = UNUSUAL
    is_pictured: bool = False  # Whether it is of what a picture resembles.

    @classmethod
    def of(cls, score: float, reason: str, scores: np.ndarray, region: np.ndarray) -> Self:
        """`scores` covers the picture, and `region` marks the part of it to box."""
        (height, width), (rows, columns) = region.shape, np.nonzero(region)
        left, top, right, bottom = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        box = float(left / width), float(top / height), float(right / width), float(bottom / height)
        return cls(score, reason, box, np.rint(scores * 255).astype(np.uint8))


@dataclass(frozen=True)
class Rarity:
    steps: range
    finding: Finding

    def shifted(self, steps: int) -> Self:
        return replace(self, steps=range(self.steps.start + steps, self.steps.stop + steps))
