"""Trains `probe` on stored vectors, in the calling process."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from itertools import groupby

import numpy as np
import safetensors.numpy

from vad.detectors.probe import Probe
from vad.stages.encode import prepare_sentences, read_sentences
from vad.stages.evidence import gather
from vad.stages.history import Footage
from vad.stages.models import Model, save_model
from vad.stages.training_plan import THREADS, TrainingPlan
from vad.store.ledger import Ledger
from vad.training.probe_fit import choose_head, fit_heads
from vad.training.segments import Segment

MOST_ROWS = 100_000  # Held in memory, at 3 kB each. Beyond them the longest videos are thinned.


def train_probe(plan: TrainingPlan) -> Model:
    job, options = plan.job, plan.options
    sentences, ledger = read_sentences(job, prepare_sentences(job)), Ledger(job.store)
    probe = job.recipe.detector
    assert isinstance(probe, Probe)

    def inputs_of(video_id: str) -> np.ndarray:
        record = ledger[video_id]
        footage = Footage(video_id, record.extractions[job.keys.sampler], record.place)
        return probe.inputs(gather(job, footage, sentences, None)[0])

    def rows_of(segments: Sequence[Segment]) -> Iterator[np.ndarray]:
        videos = [list(its) for _, its in groupby(segments, lambda segment: segment.video_id)]
        with ThreadPoolExecutor(THREADS) as threads:
            for first in range(0, len(videos), THREADS):
                batch = videos[first : first + THREADS]
                tables = threads.map(inputs_of, [its[0].video_id for its in batch])
                for its, table in zip(batch, tables, strict=True):
                    yield from (table[segment.frames] for segment in its)

    train = _thinned(plan.train)
    vector_width = len(next(iter(sentences.values())))
    heads = list(fit_heads(train, list(rows_of(train)), vector_width, len(probe.classes), options))
    labels = [segment.label for segment in plan.validation]
    head, result, by_pooling = choose_head(heads, labels, rows_of(plan.validation), options.top_k)
    metrics = {
        "validation": asdict(result),
        "pooling": head.pooling,
        "penalties": head.penalties,
        "validation_auc_by_pooling": by_pooling,
    }
    arrays = {"weight": np.ascontiguousarray(head.weight), "bias": np.ascontiguousarray(head.bias)}
    weights = {"detector": safetensors.numpy.save(arrays)}
    return save_model(job, plan.run, plan.labels, weights, result.threshold, metrics)


def _thinned(segments: Sequence[Segment]) -> list[Segment]:
    sizes = np.array([len(segment.frames) for segment in segments])
    most = int(sizes.max())
    while most > 1 and np.minimum(sizes, most).sum() > MOST_ROWS:
        most = most * 9 // 10
    return [segment.thinned(most) for segment in segments]
