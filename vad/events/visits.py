"""Splits one track's time in one zone into visits, a video at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

# A visit ends after this long clear of the zone, or this long at its edge or parked in it.
LONGEST_AWAY_S, LONGEST_IDLE_S = 5.0, 120.0


@dataclass(frozen=True)
class VisitPart:
    """The part of a visit that lies in one video."""

    number: int  # From 1, among the track's visits to the zone.
    began_s: float  # The track's age when the visit began, which may be in an earlier video.
    is_first: bool  # Whether no earlier video had a part of it.
    samples: np.ndarray  # The indices of the boxes that count.


class VisitCounter:
    """Follows one track in one zone. A stay that is shorter than `dwell_s` is no visit."""

    def __init__(self, dwell_s: float) -> None:
        self._dwell_s, self._count = dwell_s, 0
        self._began_s: float | None = None  # Of the latest stay.
        self._is_counted = False
        self._away_s = self._idle_s = 0.0  # Since the last box that counted.

    def follow(
        self, ages_s: np.ndarray, counts: np.ndarray, is_near: np.ndarray
    ) -> Iterator[VisitPart]:
        """Take one video's samples, which start with the last of the video before, if any."""
        away_s = self._away_s + _running_time_s(~is_near, ages_s)
        idle_s = self._idle_s + _running_time_s(~counts, ages_s)
        self._away_s, self._idle_s = away_s[-1], idle_s[-1]
        if not len(inside := np.flatnonzero(counts)):
            return
        self._away_s -= away_s[inside[-1]]
        self._idle_s -= idle_s[inside[-1]]
        is_return = np.diff(away_s[inside], prepend=0) > LONGEST_AWAY_S
        is_return |= np.diff(idle_s[inside], prepend=0) > LONGEST_IDLE_S
        for index, samples in enumerate(np.split(inside, np.flatnonzero(is_return[1:]) + 1)):
            if index or is_return[0] or self._began_s is None:
                self._began_s, self._is_counted = float(ages_s[samples[0]]), False
            if ages_s[samples[-1]] - self._began_s >= self._dwell_s - 1e-6:
                is_first, self._is_counted = not self._is_counted, True
                if is_first:
                    self._count += 1
                yield VisitPart(self._count, self._began_s, is_first, samples)


def _running_time_s(holds: np.ndarray, ages_s: np.ndarray) -> np.ndarray:
    """The running total of the time between neighbouring samples at which both `holds`."""
    return np.append(0.0, np.where(holds[1:] & holds[:-1], np.diff(ages_s), 0.0).cumsum())
