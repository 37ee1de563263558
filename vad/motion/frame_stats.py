"""Frame statistics for each step, which show what the camera sees and whether it is live."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from vad.motion.differencing import ScoredPair
from vad.motion.grid import COLUMNS, ROWS
from vad.motion.pairs import period_index

THUMBNAIL = (48, 27)
# A new thumbnail is kept when this share of the last has changed by so many grey levels.
CHANGED_SHARE, CHANGED_LEVELS = 0.1, 4
GRAINY_SHARE = 0.02  # A cell differs if more than this share of its pixels do.


@dataclass(frozen=True, slots=True)
class FrameStats:
    step: int
    grain: float  # The share of the cells that differed at all, in the step's calmest pair.
    colour: float  # The spread of the chroma, in levels of 255.
    thumbnail: np.ndarray | None  # None if the picture still looks like the last thumbnail.

    def repeated(self) -> "FrameStats":
        """A copy without the thumbnail, for a step in which the picture has not changed."""
        return replace(self, thumbnail=None)


class FrameStatsCollector:
    """Gathers `FrameStats` from scored pairs.

    The first step of each period always has a thumbnail, so a file can be cut there.
    """

    def __init__(self, step_s: float, period_s: float) -> None:
        self._step_s, self._period_s = step_s, period_s
        self._steps: list[FrameStats] = []
        self._kept: tuple[int, np.ndarray] | None = None

    def add(self, pair: ScoredPair) -> None:
        step, grain = period_index(pair.chosen.time_s, self._step_s), _grain(pair)
        if self._steps and (last := self._steps[-1]).step == step:
            self._steps[-1] = replace(last, grain=min(last.grain, grain))
            return
        period = period_index(pair.chosen.time_s, self._period_s)
        thumbnail = cv2.resize(pair.chosen.luma, THUMBNAIL, interpolation=cv2.INTER_AREA)
        is_new = not self._kept or self._kept[0] != period or _differ(self._kept[1], thumbnail)
        if is_new:
            self._kept = period, thumbnail
        colour = round(pair.chosen.frame.colour(), 1)
        self._steps.append(FrameStats(step, grain, colour, thumbnail if is_new else None))

    def steps(self) -> list[FrameStats]:
        return self._steps


def _differ(one: np.ndarray, other: np.ndarray) -> bool:
    return bool((cv2.absdiff(one, other) >= CHANGED_LEVELS).mean() > CHANGED_SHARE)


def _grain(pair: ScoredPair) -> float:
    """The share of cells in which the two frames differ at all. Sensor noise makes it high."""
    differs = cv2.compare(pair.change.earlier.luma, pair.change.later.luma, cv2.CMP_NE)
    cells = cv2.resize(differs, (COLUMNS, ROWS), interpolation=cv2.INTER_AREA)
    return round(float((cells > 255 * GRAINY_SHARE).mean()), 2)
