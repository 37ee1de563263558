"""One reason to look at a moment."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Cue:
    odds: float  # On a log scale. Above zero is an event, at the default sensitivity.
    reason: str
    cells: np.ndarray | None = None  # Where, if it knows better than the motion.
    label: str | None = None


def levelled(odds: float, surest: float) -> float:
    """No one kind of evidence is ever certain, but more of it still ranks higher."""
    return surest * math.tanh(odds / surest) if odds > 0 else odds
