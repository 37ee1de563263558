"""Trains a detector on stored vectors, in the calling process."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from itertools import groupby
from typing import Any

import numpy as np
import safetensors.numpy

from vad.detectors.base import Rows
from vad.detectors.learnt import Learnt
from vad.detectors.neural import Neural
from vad.detectors.probe import Probe
from vad.detectors.svm import Svm
from vad.labels.records import Labelled
from vad.learn.training_plan import THREADS, TrainingPlan
from vad.registry.models import Model, save_model
from vad.stages.evidence import gather
from vad.stages.history import History
from vad.stages.stored_video import StoredVideo
from vad.stages.towers import prompt_embeddings
from vad.store.ledger import Ledger
from vad.training.examples import Examples, Fitted, Picked
from vad.training.neural_fit import fit_neural
from vad.training.options import Training
from vad.training.probe_fit import fit_probe
from vad.training.segments import Segment, segments_of
from vad.training.splits import units_of
from vad.training.svm_fit import fit_svm
from vad.training.validation import most_anomalous, validate

FITS: dict[type[Learnt], Callable[[Any, Examples, Training], Fitted]] = {
    Probe: fit_probe,
    Svm: fit_svm,
    Neural: fit_neural,
}


def train_frozen(plan: TrainingPlan, say: Callable[[str], None]) -> Model:
    job, options, detector = plan.job, plan.options, plan.job.recipe.detector
    assert isinstance(detector, Learnt)
    examples = replace(_examples(plan, detector), say=say)
    fit = next(fit for kind, fit in FITS.items() if isinstance(detector, kind))
    fitted = fit(detector, examples, options)
    # The threshold comes from the very scores that the saved model gives.
    tops, frames = [], 0
    for inputs in examples.read(examples.validation):
        logits = detector.logits(fitted.arrays, inputs)
        tops.append(logits[most_anomalous(logits, options.top_k)])
        frames += len(logits)
    result = validate([segment.label for segment in examples.validation], tops, frames)
    arrays = {name: np.ascontiguousarray(array) for name, array in fitted.arrays.items()}
    weights = {"detector": safetensors.numpy.save(arrays)}
    metrics = {"validation": asdict(result)} | fitted.metrics
    return save_model(job, plan.run, plan.labels, weights, result.threshold, metrics)


def _examples(plan: TrainingPlan, detector: Learnt) -> Examples:
    job, ledger, classes = plan.job, Ledger(plan.job.store), plan.labels.classes
    sentences = prompt_embeddings(job)

    def find(video: Labelled) -> list[Segment]:
        times = StoredVideo.of(job, ledger[video.video.video_id]).vectors(job).times
        return segments_of(video, classes, len(times), lambda column: times[column].to_numpy())

    def inputs_of(video_id: str) -> Rows:
        evidence = gather(job, StoredVideo.of(job, ledger[video_id]), History(job, sentences))[0]
        return detector.inputs(evidence)

    def read(segments: Sequence[Segment]) -> Iterator[Rows]:
        videos = [list(its) for _, its in groupby(segments, lambda segment: segment.video_id)]
        with ThreadPoolExecutor(THREADS) as threads:
            for first in range(0, len(videos), THREADS):
                batch = videos[first : first + THREADS]
                tables = threads.map(inputs_of, [its[0].video_id for its in batch])
                for its, table in zip(batch, tables, strict=True):
                    yield from (Picked(table, segment.frames) for segment in its)

    plan = plan.with_segments(find)
    units = {
        v.video.video_id: n for n, unit in enumerate(units_of(plan.labels.videos)) for v in unit
    }
    width = StoredVideo.of(job, ledger[plan.train[0].video_id]).vectors(job)[:1].shape[1]
    return Examples(plan.train, plan.validation, units, width, read)
