"""The `novelty` detector: every cell of the encoder's vectors is watched."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Literal

import numpy as np

from vad import wording
from vad.detectors.base import UNUSUAL, ChunkFeatures, Evidence, OnlineScorer, StepScores, VideoInfo
from vad.detectors.findings import Rarity
from vad.detectors.learnt import Weighted
from vad.detectors.novelty.examples import WARM_UP_S, Examples, RangeQuery
from vad.detectors.novelty.watch import Memory, Novelty, Sightings, Watch
from vad.encoders.base import Encoder, Grid
from vad.motion.view_signature import likeness

# Stricter than what joins two files: another camera's memory would judge wrongly.
SAME_VIEW = 0.8


class NoveltyDetector(Weighted):
    """A view that it was trained on is judged by the normal footage alone. Any other starts from
    nothing, and is judged by its camera's past."""

    name: Literal["novelty"] = "novelty"
    novelty: Novelty = Novelty(history_hours=6)
    query: RangeQuery = RangeQuery()

    def baseline_hours(self) -> float:
        return self.novelty.history_hours

    def lookout(
        self, encoder: Encoder, step_s: float, sentences: Mapping[str, np.ndarray]
    ) -> OnlineScorer:
        return _CellLookout(self, encoder, step_s)

    def trained_memory(self, encoder: Encoder, views: Sequence[str]) -> Memory | None:
        number = nearest_view(self._views(), views)
        return None if number is None else _filled(self, tuple(encoder.grids()), number)

    def doubt(self, views: Sequence[str], camera_s: float) -> str | None:
        if nearest_view(self._views(), views) is not None:
            return None
        doubts = ["the model was not trained on this view, so only its camera's past judged it"]
        doubts *= bool(self.weights)
        if camera_s < 2 * (warm_up_s := WARM_UP_S + self.novelty.learn_after_s):
            doubts.append(
                f"its camera has only {wording.duration(camera_s)} of footage, and scores are held "
                f"down for the first {warm_up_s:.0f} s; train on normal footage of this view"
            )
        return "; ".join(doubts) or None

    def _views(self) -> list[str]:
        return [view.tobytes().hex() for view in self._arrays()["views"]] if self.weights else []

    def score(self, evidence: Evidence) -> StepScores:
        return replace(StepScores.of(evidence.rarities, evidence.step_count), picture=None)

    def labels(self) -> list[str]:
        return [UNUSUAL]


class _CellLookout:
    def __init__(self, detector: NoveltyDetector, encoder: Encoder, step_s: float) -> None:
        self._detector, self._encoder = detector, encoder
        self._watch = Watch(detector.novelty, Examples(detector.query, encoder.grids()), step_s)
        self._views: Sequence[str] = ()

    def begin(self, opening: VideoInfo) -> None:
        self._watch.begin(opening.duration_s)
        self._views = opening.views

    def learn(self, stretch: ChunkFeatures) -> None:
        self._watch.learn(self._sightings(stretch), stretch.watched_s)

    def judge(self, stretch: ChunkFeatures) -> list[Rarity]:
        sightings = self._sightings(stretch)
        if not (trained := self._detector.trained_memory(self._encoder, self._views)):
            return self._watch.judge(sightings, stretch.watched_s)
        self._watch.learn(sightings, stretch.watched_s)
        findings = (trained.query(descriptors, math.inf) for descriptors in sightings.descriptors)
        rows = zip(sightings.step, sightings.end_step, findings, strict=True)
        return [Rarity(range(first, end), finding) for first, end, finding in rows if finding]

    def _sightings(self, stretch: ChunkFeatures) -> Sightings:
        pictures = stretch.pictures
        descriptors = by_cell(pictures.vectors[:], self._encoder.grids())
        return Sightings(pictures.first_step, pictures.end_step, descriptors)


def nearest_view(known: Sequence[str], views: Sequence[str]) -> int | None:
    """Of a video's several pictures one need match, since a lorry may fill another. Imported
    features have none, and are all one view."""
    if not views:
        return 0 if known else None
    matches = [max(likeness(one, view) for view in views) for one in known]
    return int(np.argmax(matches)) if max(matches, default=0) >= SAME_VIEW else None


def by_cell(vectors: np.ndarray, grids: Sequence[Grid]) -> np.ndarray:
    cells = sum(rows * columns for rows, columns in grids)
    return vectors.reshape(len(vectors), cells, vectors.shape[1] // cells)


@lru_cache(maxsize=2)
def _filled(detector: NoveltyDetector, grids: tuple[Grid, ...], view: int) -> Examples:
    memory = Examples(detector.query, grids)
    memory.fill(detector._arrays()[f"examples.{view}"])
    return memory
