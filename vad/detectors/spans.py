"""A score for a few consecutive steps, which is what the detectors with a baseline produce."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from vad.motion.grid import Box

UNUSUAL = "unusual"  # The label of an anomaly that has no class.


@dataclass(frozen=True)
class ScoredSpan:
    """One reason to find some consecutive steps anomalous, and how strong that reason is.

    Code that scores a single step need not know where that step lies in the video. It counts
    `steps` from that step, and its caller moves the span into place with `shifted`.
    """

    logit: float  # At the default sensitivity, zero or more makes an event.
    reason: str
    steps: range = range(1)
    label: str = UNUSUAL
    is_resemblance: bool = False  # True if it comes from what a frame looks like, not from motion.
    # A boolean grid over the frame that marks what to box. With None, all the motion is boxed.
    region: np.ndarray | None = None
    heat: np.ndarray | None = None  # A uint8 grid, if the score varies over the frame.

    @property
    def score(self) -> float:
        """The sigmoid of the logit, from 0 to 1."""
        return 0.5 + 0.5 * math.tanh(self.logit / 2)

    def shifted(self, steps: int) -> Self:
        return replace(self, steps=range(self.steps.start + steps, self.steps.stop + steps))

    def box(self) -> Box | None:
        """The bounding box of the region."""
        if self.region is None:
            return None
        (height, width), (rows, columns) = self.region.shape, np.nonzero(self.region)
        left, top, right, bottom = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        return (
            float(left / width),
            float(top / height),
            float(right / width),
            float(bottom / height),
        )

    def heat_map(self) -> np.ndarray | None:
        """Scores over the frame, from 0 to 255: `heat`, or else the score all over the region."""
        if self.heat is None and self.region is not None:
            return to_heat(self.region * self.score)
        return self.heat


def to_heat(scores: np.ndarray) -> np.ndarray:
    """Scores from 0 to 1, as uint8 values from 0 to 255."""
    return np.rint(scores * 255).astype(np.uint8)


def last_steps(duration_s: float, step_s: float) -> range:
    """The steps of a span of this length that ends with the step being scored, which is step 0."""
    return range(1 - max(1, round(duration_s / step_s)), 1)


def soft_cap(logit: float, highest: float) -> float:
    """The logit, squeezed to stay under `highest` if it is positive.

    No single cue is ever certain, but more evidence still ranks higher.
    """
    return highest * math.tanh(logit / highest) if logit > 0 else logit
