"""Judges each moment by what the same cells showed before it, and then remembers it."""

from collections import deque
from dataclasses import dataclass, replace
from typing import Annotated, Protocol, Self

import numpy as np
from pydantic import Field

from vad.detectors.findings import Finding, Rarity
from vad.options import Options

MOST_VIDEOS = 2000  # Bounds what is read when a camera records in very short files.


class Novelty(Options):
    # What just happened is not yet normal, or an incident would excuse its own second half.
    learn_after_s: Annotated[float, Field(ge=0, le=300)] = 30.0
    history_hours: Annotated[float, Field(ge=0.1)] = 48.0


@dataclass(frozen=True)
class Sightings:
    """Moments in order, each with a descriptor for every cell: all zero if nothing moved there."""

    step: np.ndarray
    end_step: np.ndarray
    descriptors: np.ndarray  # By moment, cell and value.

    def rows(self, rows: slice) -> Self:
        return type(self)(self.step[rows], self.end_step[rows], self.descriptors[rows])

    def shifted(self, steps: int) -> Self:
        return replace(self, step=self.step + steps, end_step=self.end_step + steps)


class Memory(Protocol):
    """What each cell has shown, in bounded space. It depends only on the videos that it has been
    given and has not forgotten, so a camera's past can be replayed from any video on."""

    def begin(self) -> None:
        """A video starts."""

    def add(self, descriptors: np.ndarray, video: int) -> None: ...

    def forget(self, video: int) -> None:
        """The oldest."""

    def query(self, descriptors: np.ndarray, watched_s: float) -> Finding | None:
        """How little lies within range of one moment's descriptors, in or next to their cells."""


@dataclass
class _Video:
    number: int
    duration_s: float
    watched_s: float = 0.0


class Watch:
    """Is shown a camera's footage in order. No later frame can change a judgement."""

    def __init__(self, novelty: Novelty, memory: Memory, step_s: float) -> None:
        self._memory, self._history_s = memory, novelty.history_hours * 3600
        self._delay = max(1, round(novelty.learn_after_s / step_s))
        self._videos: deque[_Video] = deque()
        self._duration_s = self._watched_s = 0.0
        self._steps = 0  # Shown so far.
        self._waiting: deque[tuple[int, Sightings]] = deque()  # Too recent to be remembered.
        self._latest_watched = np.zeros(0)

    def begin(self, duration_s: float) -> None:
        """Start a video, and forget what is too old to matter to it."""
        number = self._videos[-1].number + 1 if self._videos else 0
        while self._videos:
            rest_s = self._duration_s - self._videos[0].duration_s
            if len(self._videos) <= MOST_VIDEOS and rest_s < self._history_s:
                break
            oldest = self._videos.popleft()
            self._memory.forget(oldest.number)
            self._waiting = deque(item for item in self._waiting if item[0] != oldest.number)
            self._duration_s, self._watched_s = rest_s, self._watched_s - oldest.watched_s
        self._memory.begin()
        self._videos.append(_Video(number, duration_s))
        self._duration_s += duration_s

    def judge(self, sightings: Sightings, watched_s: np.ndarray) -> list[Rarity]:
        """And learn. `watched_s` is the footage in each step of this part of the video."""
        lead = len(self._latest_watched)
        before = np.cumsum(np.concatenate([[0.0], self._latest_watched, watched_s]))
        before += self._watched_s - before[lead]
        self._waiting.append((self._videos[-1].number, sightings.shifted(self._steps)))
        rarities = []
        for row, step in enumerate(sightings.step.tolist()):
            self._remember_up_to(self._steps + step - self._delay)
            watched = round(float(before[max(0, lead + step - self._delay + 1)]), 4)
            if finding := self._memory.query(sightings.descriptors[row], watched):
                rarities.append(Rarity(range(step, sightings.end_step[row]), finding))
        self._advance(watched_s)
        return rarities

    def learn(self, sightings: Sightings, watched_s: np.ndarray) -> None:
        self._waiting.append((self._videos[-1].number, sightings.shifted(self._steps)))
        self._advance(watched_s)

    def _advance(self, watched_s: np.ndarray) -> None:
        self._steps += len(watched_s)
        self._watched_s += watched_s.sum()
        self._videos[-1].watched_s += watched_s.sum()
        self._latest_watched = np.append(self._latest_watched, watched_s)[-self._delay :]
        self._remember_up_to(self._steps - self._delay)

    def _remember_up_to(self, step: int) -> None:
        while self._waiting:
            video, sightings = self._waiting.popleft()
            if count := int(np.searchsorted(sightings.step, step, side="right")):
                self._memory.add(sightings.descriptors[:count], video)
            if count < len(sightings.step):
                self._waiting.appendleft((video, sightings.rows(slice(count, None))))
                return
