"""A camera's past, as a pure function of what was stored for its earlier videos."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from vad.detectors.base import Stretch
from vad.detectors.findings import Rarity
from vad.detectors.novelty.watch import MOST_VIDEOS
from vad.stages.footage import Footage
from vad.stages.job import Job


def recent_enough(earlier: Sequence[Footage], history_hours: float) -> list[Footage]:
    kept: list[Footage] = []
    seconds = 0.0
    for footage in reversed(earlier[-MOST_VIDEOS:]):
        if seconds >= history_hours * 3600:
            break
        kept.append(footage)
        seconds += footage.extraction.duration_s
    return kept[::-1]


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
