"""A camera's past, as a pure function of what was stored for its earlier videos."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from vad.detectors.novelty.watch import MOST_VIDEOS, Memory, Rarity, Sightings, Watch
from vad.stages.footage import Footage, Stretch
from vad.stages.job import Job


def recent_enough(earlier: Sequence[Footage], history_hours: float) -> list[Footage]:
    """The videos that `History` would still remember after being shown all of them."""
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

    def __init__(self, job: Job) -> None:
        self._job, recipe = job, job.recipe
        self._watch = None
        if novelty := recipe.detector.history():
            memory = recipe.detector.memory(recipe.encoder, recipe.step_s)
            self._watch = Watch(novelty, memory, recipe.step_s)

    def remember(self, footage: Footage) -> None:
        """Add a video to the past, without judging it."""
        if self._watch:
            self._watch.begin(footage.extraction.duration_s)
            for stretch in self._stretches(footage):
                self._watch.learn(self._sightings(stretch), stretch.watched_s)

    def judge(self, footage: Footage) -> Iterator[tuple[Stretch, list[Rarity]]]:
        """The video then joins the past."""
        if not (watch := self._watch):
            yield from ((stretch, []) for stretch in self._stretches(footage))
            return
        recipe = self._job.recipe
        trained = recipe.detector.trained_memory(recipe.encoder, footage.views)
        watch.begin(footage.extraction.duration_s)
        for stretch in self._stretches(footage):
            sightings, first = self._sightings(stretch), stretch.first_step
            if trained:
                watch.learn(sightings, stretch.watched_s)
                rarities = judged_by(trained, sightings)
            else:
                rarities = watch.judge(sightings, stretch.watched_s)
            yield (
                stretch,
                [
                    replace(r, steps=range(r.steps.start + first, r.steps.stop + first))
                    for r in rarities
                ],
            )

    def _stretches(self, footage: Footage) -> Iterator[Stretch]:
        return footage.stretches(self._job, self._job.recipe.detector.watches_vectors)

    def _sightings(self, stretch: Stretch) -> Sightings:
        recipe = self._job.recipe
        return recipe.detector.sightings(recipe.encoder, stretch.motion, stretch.pictures)


def judged_by(memory: Memory, sightings: Sightings) -> list[Rarity]:
    findings = (memory.query(descriptors, math.inf) for descriptors in sightings.descriptors)
    rows = zip(sightings.step, sightings.end_step, findings, strict=True)
    return [Rarity(range(first, end), finding) for first, end, finding in rows if finding]
