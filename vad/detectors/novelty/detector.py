"""The `novelty` detector, which compares each cell's descriptor with that cell's examples."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Literal

import numpy as np

from vad import wording
from vad.detectors.base import UNUSUAL, ChunkFeatures, Evidence, StepScores, VideoFeatures
from vad.detectors.learnt import Weighted
from vad.detectors.novelty.baseline import CellDescriptors, Novelty, NoveltyBaseline
from vad.detectors.novelty.examples import WARM_UP_S, Examples, RangeQuery
from vad.detectors.spans import ScoredSpan
from vad.encoders.base import Encoder, Grid
from vad.motion.view_signature import nearest_view


class NoveltyDetector(Weighted):
    """Scores a clip by how far its cells' descriptors lie from examples of normal footage.

    For a view that it was trained on, the examples come from the training footage alone. For any
    other view, they come from the camera's past.
    """

    name: Literal["novelty"] = "novelty"
    novelty: Novelty = Novelty(history_hours=6)
    query: RangeQuery = RangeQuery()

    def score(self, evidence: Evidence) -> StepScores:
        video = evidence.video
        baseline: NoveltyBaseline = evidence.baseline
        trained_view = nearest_view(self._trained_views(), video.views)
        baseline.start_video(video.duration_s)
        spans: list[ScoredSpan] = []
        for chunk in video.chunks():
            clips = _clips_of(chunk, baseline.grids)
            if trained_view is None:
                found = baseline.score(clips, chunk.watched_s)
            else:
                # The camera's next video may show a view that only the baseline can score.
                baseline.learn(clips, chunk.watched_s)
                memory = _trained_memory(self, baseline.grids, trained_view)
                found = list(_score_against(memory, clips))
            spans += [span.shifted(chunk.first_step) for span in found]
        return replace(StepScores.from_spans(spans, evidence.step_count), picture=None)

    def labels(self) -> list[str]:
        return [UNUSUAL]

    def new_baseline(
        self, encoder: Encoder, step_s: float, sentences: Mapping[str, np.ndarray]
    ) -> NoveltyBaseline:
        return NoveltyBaseline(self.novelty, self.query, encoder.grids(), step_s)

    def learn(self, video: VideoFeatures, baseline: NoveltyBaseline) -> None:
        baseline.start_video(video.duration_s)
        for chunk in video.chunks():
            baseline.learn(_clips_of(chunk, baseline.grids), chunk.watched_s)

    def baseline_hours(self) -> float:
        return self.novelty.history_hours

    def doubt(self, views: Sequence[str], camera_s: float) -> str | None:
        if nearest_view(self._trained_views(), views) is not None:
            return None
        caveats = []
        if self.weights:
            caveats.append(
                "the model was not trained on this view, so only its camera's past judged it"
            )
        warm_up_s = WARM_UP_S + self.novelty.learn_after_s
        if camera_s < 2 * warm_up_s:
            caveats.append(
                f"its camera has only {wording.duration(camera_s)} of footage, and scores are held "
                f"down for the first {warm_up_s:.0f} s; train on normal footage of this view"
            )
        return "; ".join(caveats) or None

    def _trained_views(self) -> list[str]:
        """The signature of each view that it was trained on."""
        return [view.tobytes().hex() for view in self._arrays()["views"]] if self.weights else []


def by_cell(vectors: np.ndarray, grids: Sequence[Grid]) -> np.ndarray:
    """Embeddings shaped (clips, cells * width), as descriptors shaped (clips, cells, width)."""
    cells = sum(rows * columns for rows, columns in grids)
    return vectors.reshape(len(vectors), cells, vectors.shape[1] // cells)


def _clips_of(chunk: ChunkFeatures, grids: Sequence[Grid]) -> CellDescriptors:
    embeddings = chunk.embeddings
    descriptors = by_cell(embeddings.vectors[:], grids)
    return CellDescriptors(embeddings.first_step, embeddings.end_step, descriptors)


def _score_against(memory: Examples, clips: CellDescriptors) -> Iterator[ScoredSpan]:
    for row, descriptors in enumerate(clips.values):
        if span := memory.query(descriptors, math.inf):
            yield replace(span, steps=clips.steps_of(row))


@lru_cache(maxsize=2)
def _trained_memory(detector: NoveltyDetector, grids: tuple[Grid, ...], view: int) -> Examples:
    memory = Examples(detector.query, grids)
    memory.fill(detector._arrays()[f"examples.{view}"])
    return memory
