"""Trains `novelty` on normal footage: a memory for each view in it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import safetensors.numpy

from vad import wording
from vad.detectors.base import in_blocks
from vad.detectors.novelty.detector import NoveltyDetector, by_cell, nearest_view
from vad.detectors.novelty.examples import Examples
from vad.errors import InputError
from vad.labels.records import Labelled
from vad.learn.training_plan import TrainingPlan
from vad.motion.view_signature import SIZE
from vad.registry.models import Model, save_model
from vad.stages.stored_video import StoredVideo
from vad.store.ledger import Ledger
from vad.training.examples import Picked
from vad.training.normal_examples import NormalExamples
from vad.training.segments import segments_of

MOST_VIEWS = 200
NO_VIEW = "00" * SIZE[0] * SIZE[1]
MOST_JUDGED = 2000  # Moments of each video that is held back.
FLAGGED_SHARE = 0.001  # Of those, at the threshold.
THRESHOLDS = 0.05, 0.9  # A few odd moments in the normal footage must not blind it.


@dataclass
class _View:
    signature: str
    videos: list[Labelled] = field(default_factory=list)


def train_novelty(plan: TrainingPlan) -> Model:
    job, detector, ledger = plan.job, plan.job.recipe.detector, Ledger(plan.job.store)
    assert isinstance(detector, NoveltyDetector)
    grids = job.recipe.encoder.grids()

    def moments(video: Labelled, most: int = 2**62) -> Iterator[np.ndarray]:
        vectors = StoredVideo.of(job, ledger[video.video.video_id]).vectors(job)
        times = vectors.times
        for segment in segments_of(video, ["normal"], len(times), lambda c: times[c].to_numpy()):
            for block in in_blocks(Picked(vectors, segment.thinned(most).frames)):
                yield by_cell(block, grids)

    views, arrays, scores = _by_view(plan, ledger), {}, []
    for number, view in enumerate(views):
        sample = NormalExamples(detector.query.examples, plan.options.seed)
        held_back = [video for video in view.videos if video.split == "validation"]
        for video in view.videos:
            for block in moments(video) if video.split == "train" else ():
                sample.add(block)
        if sample.points.size:
            memory = Examples(detector.query, grids)
            memory.fill(sample.points)
            judged = (m for video in held_back for b in moments(video, MOST_JUDGED) for m in b)
            findings = (memory.query(moment, np.inf) for moment in judged)
            scores += [finding.score if finding else 0.0 for finding in findings]
        for block in (block for video in held_back for block in moments(video)):
            sample.add(block)
        if not sample.points.size:
            raise InputError(f"{view.videos[0].video.path}: its normal spans hold no whole clip")
        arrays[f"examples.{number}"] = np.ascontiguousarray(sample.points)
    arrays["views"] = np.array([list(bytes.fromhex(v.signature)) for v in views], np.uint8)
    threshold = job.recipe.events.threshold
    if scores:
        threshold = float(np.clip(np.quantile(scores, 1 - FLAGGED_SHARE), *THRESHOLDS))
    plan.labels.notes.append(
        f"It learnt {wording.count(len(views), 'view')}. Any other is judged by its camera's past."
    )
    metrics = {"views": len(views), "held_back_moments": len(scores)}
    weights = {"detector": safetensors.numpy.save(arrays)}
    return save_model(job, plan.run, plan.labels, weights, threshold, metrics)


def _by_view(plan: TrainingPlan, ledger: Ledger) -> list[_View]:
    views: list[_View] = []
    for video in plan.labels.videos:
        if video.split == "test":
            continue
        own = StoredVideo.of(plan.job, ledger[video.video.video_id]).views
        if (number := nearest_view([view.signature for view in views], own)) is None:
            views.append(_View(own[0] if own else NO_VIEW))
        views[-1 if number is None else number].videos.append(video)
        if len(views) > MOST_VIEWS:
            raise InputError(
                f"{plan.labels.origin}: the normal footage shows over {MOST_VIEWS} views, and "
                "novelty learns each fixed view apart; train several models, or another recipe"
            )
    return views
