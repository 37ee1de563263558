"""The baseline of the `novelty` detector: examples of what each cell has shown lately."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from vad.detectors.base import MOST_BASELINE_VIDEOS
from vad.detectors.novelty.examples import ExampleMemory, RangeQuery
from vad.detectors.spans import ScoredSpan
from vad.encoders.base import Grid
from vad.options import Options


class Novelty(Options):
    """The options for how soon footage enters the baseline, and how long it stays."""

    # Without a delay, the first half of an incident would make its second half look normal.
    learn_after_s: Annotated[float, Field(ge=0, le=300)] = 30.0
    history_hours: Annotated[float, Field(ge=0.1)] = 48.0


@dataclass(frozen=True)
class CellDescriptors:
    """Consecutive clips, each with a descriptor for every cell of the frame."""

    first_step: np.ndarray
    end_step: np.ndarray
    values: np.ndarray  # Shaped (clips, cells, width). All zero for a cell in which nothing moved.

    def rows(self, rows: slice) -> Self:
        return type(self)(self.first_step[rows], self.end_step[rows], self.values[rows])

    def shifted(self, steps: int) -> Self:
        return replace(self, first_step=self.first_step + steps, end_step=self.end_step + steps)

    def steps_of(self, row: int) -> range:
        return range(self.first_step[row], self.end_step[row])


@dataclass
class _LearntVideo:
    number: int
    duration_s: float
    watched_s: float = 0.0


class NoveltyBaseline:
    """Scores a camera's clips in order, each against examples from the clips before it.

    Its state depends only on the videos that it has not yet forgotten, so a camera's past can be
    replayed from any video on.
    """

    def __init__(
        self, options: Novelty, query: RangeQuery, grids: Sequence[Grid], step_s: float
    ) -> None:
        self.grids = tuple(grids)
        self._memory = ExampleMemory(query, grids)
        self._history_s = options.history_hours * 3600
        self._delay_steps = max(1, round(options.learn_after_s / step_s))
        self._videos: deque[_LearntVideo] = deque()
        self._duration_s = self._watched_s = 0.0  # The totals over those videos.
        self._steps_seen = 0
        # Clips that are too recent to be examples, each batch with the number of its video.
        self._pending: deque[tuple[int, CellDescriptors]] = deque()
        self._recent_watched_s = np.zeros(0)  # For each of the last `_delay_steps` steps.

    def start_video(self, duration_s: float) -> None:
        """Begin the camera's next video, and forget the videos that are too old to matter to it."""
        number = self._videos[-1].number + 1 if self._videos else 0
        while self._videos:
            rest_s = self._duration_s - self._videos[0].duration_s
            if len(self._videos) <= MOST_BASELINE_VIDEOS and rest_s < self._history_s:
                break
            oldest = self._videos.popleft()
            self._memory.forget(oldest.number)
            self._pending = deque(batch for batch in self._pending if batch[0] != oldest.number)
            self._duration_s, self._watched_s = rest_s, self._watched_s - oldest.watched_s
        self._memory.start_video()
        self._videos.append(_LearntVideo(number, duration_s))
        self._duration_s += duration_s

    def score(self, clips: CellDescriptors, watched_s: np.ndarray) -> list[ScoredSpan]:
        """Score one chunk's clips, and add them to the baseline.

        `watched_s` is the seconds of footage in each step. Steps count from the chunk's start.
        """
        recent = len(self._recent_watched_s)
        watched_before_s = np.cumsum(np.concatenate([[0.0], self._recent_watched_s, watched_s]))
        watched_before_s += self._watched_s - watched_before_s[recent]
        self._enqueue(clips)
        spans = []
        for row, step in enumerate(clips.first_step.tolist()):
            self._learn_up_to(self._steps_seen + step - self._delay_steps)
            learnt_s = watched_before_s[max(0, recent + step - self._delay_steps + 1)]
            if span := self._memory.query(clips.values[row], round(float(learnt_s), 4)):
                spans.append(replace(span, steps=clips.steps_of(row)))
        self._advance(watched_s)
        return spans

    def learn(self, clips: CellDescriptors, watched_s: np.ndarray) -> None:
        """Add one chunk's clips to the baseline, without scoring them."""
        self._enqueue(clips)
        self._advance(watched_s)

    def _enqueue(self, clips: CellDescriptors) -> None:
        self._pending.append((self._videos[-1].number, clips.shifted(self._steps_seen)))

    def _advance(self, watched_s: np.ndarray) -> None:
        """Move the clock past a chunk."""
        self._steps_seen += len(watched_s)
        self._watched_s += watched_s.sum()
        self._videos[-1].watched_s += watched_s.sum()
        self._recent_watched_s = np.append(self._recent_watched_s, watched_s)[-self._delay_steps :]
        self._learn_up_to(self._steps_seen - self._delay_steps)

    def _learn_up_to(self, step: int) -> None:
        """Make examples of the pending clips that start at or before this step."""
        while self._pending:
            video, clips = self._pending.popleft()
            if count := int(np.searchsorted(clips.first_step, step, side="right")):
                self._memory.add(clips.values[:count], video)
            if count < len(clips.first_step):
                self._pending.appendleft((video, clips.rows(slice(count, None))))
                return
