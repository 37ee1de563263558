"""Finds where one track's foot point crosses one line, a video at a time."""

from dataclasses import dataclass

import numpy as np

from vad.archive.zones import Line
from vad.events.areas import ON_EDGE
from vad.objects.paths import TrackPath

# A foot point is clear of the line at this share of its box's height, within these bounds.
CLEAR_HEIGHTS, LEAST_CLEARANCE, MOST_CLEARANCE = 0.1, 0.005, 0.03


@dataclass(frozen=True)
class Crossing:
    """One passage of a track over a line."""

    number: int  # From 1, among the track's crossings of the line.
    age_s: float  # The track's age.
    box: np.ndarray
    direction: str

    @property
    def foot(self) -> tuple[float, float]:
        left, _, right, bottom = self.box
        return (left + right) / 2, bottom


class CrossingCounter:
    """Follows one track at one line. A crossing counts once the track is clear on the far side."""

    def __init__(self, line: Line) -> None:
        (x0, y0), (x1, y1) = line
        is_upright = abs(y1 - y0) >= abs(x1 - x0)
        self._start, self._run = np.array([x0, y0]), np.array([x1 - x0, y1 - y0])
        normal = np.array([y1 - y0, x0 - x1]) / np.hypot(*self._run)
        # It points right or down, so the order of the line's ends does not matter.
        self._normal = normal * np.sign(normal[0 if is_upright else 1])
        self._directions = ("left", "right") if is_upright else ("up", "down")
        self._side: bool | None = None  # Where it was last clear, or else where it began.
        self._was_clear = False
        # Its latest change of side, or None if that passed beyond an end of the line.
        self._passage: tuple[float, np.ndarray] | None = None
        self._count = 0

    def follow(self, path: TrackPath) -> list[Crossing]:
        """Take one video's dense path, which starts with the last box of the video before."""
        from_start = path.feet - self._start
        offsets = from_start @ self._normal
        heights = path.boxes[:, 3] - path.boxes[:, 1]
        is_clear = abs(offsets) > (CLEAR_HEIGHTS * heights).clip(LEAST_CLEARANCE, MOST_CLEARANCE)
        length = np.hypot(*self._run)
        is_abreast = abs(from_start @ self._run / length - length / 2) <= length / 2 + ON_EDGE
        sides = offsets > 0
        if self._side is None:
            self._side = bool(sides[0])
        is_flip = np.diff(sides, prepend=sides[0])
        crossings = []
        for index in np.flatnonzero(is_flip | (is_clear & np.diff(is_clear, prepend=False))):
            if is_flip[index]:
                passage = float(path.ages_s[index]), path.boxes[index]
                self._passage = passage if is_abreast[index] else None
            if is_clear[index]:
                self._was_clear = True
                crossings += self._settle(bool(sides[index]))
        if not path.continues and self._was_clear:  # It may vanish through a door on the line.
            crossings += self._settle(bool(sides[-1]))
        return crossings

    def _settle(self, side: bool) -> list[Crossing]:
        """Note the side that the track has reached, and return any crossing that took it there."""
        has_changed, self._side = side != self._side, side
        if not has_changed or not self._passage:
            return []
        self._count += 1
        return [Crossing(self._count, *self._passage, self._directions[side])]
