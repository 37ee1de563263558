"""The `novelty` detector: every cell of the encoder's vectors is watched."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

import numpy as np

from vad import wording
from vad.detectors.base import UNUSUAL, Evidence, Pictures, StepScores
from vad.detectors.learnt import Weighted
from vad.detectors.novelty.examples import WARM_UP_S, Examples, RangeQuery
from vad.detectors.novelty.watch import Memory, Novelty, Rarity, Sightings
from vad.encoders.base import Encoder, Grid
from vad.samplers.motion_grid import Motion
from vad.samplers.view import likeness

# Stricter than what joins two files: another camera's memory would judge wrongly.
SAME_VIEW = 0.8


class NoveltyDetector(Weighted):
    """A view that it was trained on is judged by the normal footage alone. Any other starts from
    nothing, and is judged by its camera's past."""

    watches_vectors = True

    name: Literal["novelty"] = "novelty"
    novelty: Novelty = Novelty(history_hours=6)
    query: RangeQuery = RangeQuery()

    def history(self) -> Novelty:
        return self.novelty

    def memory(self, encoder: Encoder, step_s: float) -> Memory:
        return Examples(self.query, encoder.grids())

    def sightings(self, encoder: Encoder, motion: Motion, pictures: Pictures) -> Sightings:
        descriptors = by_cell(pictures.vectors[:], encoder.grids())
        return Sightings(pictures.first_step, pictures.end_step, descriptors)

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
        return scores_of(evidence.rarities, evidence.step_count)

    def labels(self) -> list[str]:
        return [UNUSUAL]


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


def scores_of(rarities: Sequence[Rarity], step_count: int) -> StepScores:
    scores = StepScores.quiet(step_count)
    for rarity in rarities:
        for step in rarity.steps:
            if step < step_count and rarity.finding.score > scores.score[step]:
                scores.score[step] = rarity.finding.score
                scores.explain(step, rarity.finding)
    scores.motion = scores.score
    return scores


@lru_cache(maxsize=2)
def _filled(detector: NoveltyDetector, grids: tuple[Grid, ...], view: int) -> Examples:
    memory = Examples(detector.query, grids)
    memory.fill(detector._arrays()[f"examples.{view}"])
    return memory
