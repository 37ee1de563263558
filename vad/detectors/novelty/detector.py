"""The `novelty` detector, which compares each cell's descriptor with that cell's examples."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Literal

import numpy as np

from vad import wording
from vad.detectors.base import (
    UNUSUAL,
    ChunkFeatures,
    Evidence,
    StepScores,
    VideoFeatures,
    in_blocks,
)
from vad.detectors.fitting.dataset import FitResult, RowSubset, TrainingFootage, TrainingVideo
from vad.detectors.fitting.normal_examples import NormalExamples
from vad.detectors.fitting.options import Training
from vad.detectors.learnt import Trainable
from vad.detectors.novelty.baseline import CellDescriptors, Novelty, NoveltyBaseline
from vad.detectors.novelty.examples import WARM_UP_S, ExampleMemory, RangeQuery
from vad.detectors.spans import ScoredSpan
from vad.encoders.base import Encoder, Grid
from vad.errors import InputError
from vad.motion.same_view import SIGNATURE_SIZE, nearest_view

MOST_VIEWS = 200
NO_VIEW = (
    "00" * SIGNATURE_SIZE[0] * SIGNATURE_SIZE[1]
)  # The signature for imported features, which have no picture.
MOST_VALIDATION_CLIPS = 2000  # How many are scored from each segment, to set the threshold.
FLAGGED_SHARE = 0.001  # The share of those clips that the threshold lets through.
THRESHOLD_RANGE = 0.05, 0.9  # A few odd clips in the normal footage must not blind the model.


class NoveltyDetector(Trainable):
    """Scores a clip by how far its cells' descriptors lie from examples of normal footage.

    For a view that it was trained on, the examples come from the training footage alone. For any
    other view, they come from the camera's past.
    """

    needs_incidents = False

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

    def caveat(self, views: Sequence[str], camera_s: float) -> str | None:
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

    def train(self, footage: TrainingFootage, options: Training) -> FitResult:
        """Keep examples of each view in the normal footage.

        The validation videos first set the threshold, and are then added to the examples.
        """
        views, arrays, scores = _by_view(footage), {}, []
        for number, (_, videos) in enumerate(views):
            sample = NormalExamples(self.query.examples, options.seed)
            validation = [video for video in videos if video.is_validation]
            for block in _descriptors(footage, [v for v in videos if not v.is_validation]):
                sample.add(block)
            if sample.points.size:
                memory = ExampleMemory(self.query, footage.encoder.grids())
                memory.fill(sample.points)
                for block in _descriptors(footage, validation, MOST_VALIDATION_CLIPS):
                    spans = (memory.query(clip, math.inf) for clip in block)
                    scores += [span.score if span else 0.0 for span in spans]
            for block in _descriptors(footage, validation):
                sample.add(block)
            if not sample.points.size:
                raise InputError(f"{videos[0].path}: its normal spans hold no whole clip")
            arrays[f"examples.{number}"] = sample.points
        arrays["views"] = np.array([list(bytes.fromhex(view)) for view, _ in views], np.uint8)
        threshold = None
        if scores:
            threshold = float(np.clip(np.quantile(scores, 1 - FLAGGED_SHARE), *THRESHOLD_RANGE))
        count = wording.count(len(views), "view")
        return FitResult(
            arrays,
            metrics={"views": len(views), "held_back_moments": len(scores)},
            threshold=threshold,
            notes=[f"It learnt {count}. Any other is judged by its camera's past."],
        )

    def _trained_views(self) -> list[str]:
        """The signature of each view that it was trained on."""
        return [view.tobytes().hex() for view in self._arrays()["views"]] if self.weights else []


def by_cell(vectors: np.ndarray, grids: Sequence[Grid]) -> np.ndarray:
    """Embeddings shaped (clips, cells * width), as descriptors shaped (clips, cells, width)."""
    cells = sum(rows * columns for rows, columns in grids)
    return vectors.reshape(len(vectors), cells, vectors.shape[1] // cells)


def _by_view(footage: TrainingFootage) -> list[tuple[str, list[TrainingVideo]]]:
    """The signature of each view in the footage, with the videos that show it."""
    views: list[tuple[str, list[TrainingVideo]]] = []
    for video in footage.videos:
        own = footage.views(video.video_id)
        number = nearest_view([signature for signature, _ in views], own)
        if number is None:
            views.append((own[0] if own else NO_VIEW, [video]))
        else:
            views[number][1].append(video)
        if len(views) > MOST_VIEWS:
            raise InputError(
                f"{footage.origin}: the normal footage shows over {MOST_VIEWS} views, and "
                "novelty learns each fixed view apart; train several models, or another recipe"
            )
    return views


def _descriptors(
    footage: TrainingFootage, videos: Sequence[TrainingVideo], most_clips: int | None = None
) -> Iterator[np.ndarray]:
    """The videos' normal clips, in blocks shaped (clips, cells, width).

    With `most_clips`, each segment is subsampled to that many.
    """
    for video in videos:
        vectors = footage.vectors(video.video_id)
        for segment in video.segments:
            kept = segment.subsampled(most_clips) if most_clips else segment
            for block in in_blocks(RowSubset(vectors, kept.frames)):
                yield by_cell(block, footage.encoder.grids())


def _clips_of(chunk: ChunkFeatures, grids: Sequence[Grid]) -> CellDescriptors:
    embeddings = chunk.embeddings
    descriptors = by_cell(embeddings.vectors[:], grids)
    return CellDescriptors(embeddings.first_step, embeddings.end_step, descriptors)


def _score_against(memory: ExampleMemory, clips: CellDescriptors) -> Iterator[ScoredSpan]:
    for row, descriptors in enumerate(clips.values):
        if span := memory.query(descriptors, math.inf):
            yield replace(span, steps=clips.steps_of(row))


@lru_cache(maxsize=2)
def _trained_memory(detector: NoveltyDetector, grids: tuple[Grid, ...], view: int) -> ExampleMemory:
    memory = ExampleMemory(detector.query, grids)
    memory.fill(detector._arrays()[f"examples.{view}"])
    return memory
