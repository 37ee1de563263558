"""A camera's past, as a pure function of what was stored for its earlier videos."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from vad.detectors.base import Stretch
from vad.detectors.findings import Rarity
from vad.detectors.novelty.watch import MOST_VIDEOS
from vad.stages.footage import Footage
from vad.stages.job import Job

RUN_VIDEOS = 10


def recent_enough(earlier: Sequence[Footage], history_hours: float) -> list[Footage]:
    """Of too many short files, the latest are kept, and runs of the rest at even intervals."""
    first, seconds = len(earlier), 0.0
    while first and seconds < history_hours * 3600:
        first -= 1
        seconds += earlier[first].extraction.duration_s
    if len(earlier) - first <= MOST_VIDEOS:
        return list(earlier[first:])
    latest = len(earlier) - MOST_VIDEOS // 2
    starts = np.linspace(first, latest - RUN_VIDEOS, MOST_VIDEOS // 2 // RUN_VIDEOS).astype(int)
    return [
        *(f for start in starts for f in earlier[start : start + RUN_VIDEOS]),
        *earlier[latest:],
    ]


class History:
    """Is shown a camera's videos in order. For a detector that reads no past, it does nothing."""

    def __init__(self, job: Job, sentences: Mapping[str, np.ndarray]) -> None:
        self._job, recipe = job, job.recipe
        self._lookout = recipe.detector.lookout(recipe.encoder, recipe.step_s, sentences)

    def remember(self, footage: Footage) -> None:
        """Add a video to the past, without scoring it."""
        if self._lookout:
            self._lookout.begin(footage.opening)
            for stretch in footage.stretches(self._job, for_history=True):
                self._lookout.learn(stretch)

    def judge(self, footage: Footage) -> Iterator[tuple[Stretch, list[Rarity]]]:
        """The video then joins the past."""
        if self._lookout:
            self._lookout.begin(footage.opening)
        for stretch in footage.stretches(self._job, for_history=bool(self._lookout)):
            rarities = self._lookout.judge(stretch) if self._lookout else []
            yield stretch, [rarity.shifted(stretch.first_step) for rarity in rarities]
