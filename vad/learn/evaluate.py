"""Measures stored timelines against labels, on videos that no model has learnt from."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from vad import wording
from vad.errors import StorageError
from vad.evaluation.localisation import LocalisationMetrics
from vad.evaluation.metrics import EvaluationResult, measure
from vad.evaluation.plots import draw_plots
from vad.evaluation.predictions import Predictions, ScoredSteps, baselines
from vad.fs import storage_for
from vad.labels.records import LabelledVideo
from vad.labels.spelling import canonical
from vad.learn.held_out import TestSet
from vad.options import digest
from vad.registry.models import Model
from vad.results.problems import hours_of
from vad.stages.camera_worker import CameraState
from vad.stages.graph import Graph
from vad.stages.job import Job
from vad.stages.stored_video import StoredVideo
from vad.store import paths, rows
from vad.store.ledger import Ledger
from vad.store.tables import TIMELINES
from vad.threads import map_in_threads


@dataclass(frozen=True)
class Evaluation:
    """What `vad.evaluate` returns."""

    folder: str  # Where the JSON and the plots were written.
    videos: int
    incident_videos: int
    hours: float
    left_out_as_trained_on: int
    notes: list[str]
    results: list[EvaluationResult]


def evaluate(jobs: Sequence[Job], test_set: TestSet, out: str | None) -> Evaluation:
    """Measure each job's timelines and the trivial baselines, and write the JSON and plots."""
    store, videos, classes = jobs[0].store, test_set.labels.videos, test_set.labels.classes
    ledger, notes, results = Ledger(store), list(test_set.labels.notes), []
    for job in jobs:
        timelines = _timelines(job, ledger, test_set)
        predictions = Predictions(videos, timelines, job.recipe.rules, classes)
        localisation = (
            LocalisationMetrics(videos, timelines, test_set.regions) if test_set.regions else None
        )
        results.append(measure(job.recipe.name, predictions, localisation=localisation))
    trivial = baselines(videos, timelines, classes)
    results += [
        measure(name, predictions, is_baseline=True) for name, predictions in trivial.items()
    ]
    without_history = sum(video.video.video_id in test_set.in_class_folders for video in videos)
    names = [
        job.recipe.name for job in jobs if job.recipe.detector.baseline_hours() and not job.models
    ]
    if without_history and names:
        count = wording.count(without_history, "video")
        notes.append(
            f"For {', '.join(names)}, {count} in class folders got no "
            "camera history, which would give the label away."
        )
    for model in test_set.models:
        unknown = sorted(
            c for c in classes if canonical(c) not in map(canonical, model.card.classes)
        )
        if unknown and "validation" in model.card.metrics:
            notes.append(f"{model.name} was not trained on the labels' {', '.join(unknown)}.")
    if untimed := sum(video.is_incident and not video.spans for video in videos):
        notes.append(
            f"No frame metrics for {wording.count(untimed, 'incident video')} with no times."
        )
    if any(f.low == f.high for r in results[: len(jobs)] for f in r.metrics.values()):
        notes.append("An interval of no width means that these videos all agree, not certainty.")
    labelled = [asdict(video) for video in videos], sorted(test_set.regions)
    run = digest([job.key(TIMELINES) for job in jobs], *labelled, length=8)
    evaluation = Evaluation(
        folder=out or store.uri(f"{paths.EVALUATIONS}/{run}"),
        videos=len(videos),
        incident_videos=sum(video.is_incident for video in videos),
        hours=hours_of(ledger[video.video.video_id] for video in videos),
        left_out_as_trained_on=test_set.left_out_as_trained_on,
        notes=notes,
        results=results,
    )
    _write(evaluation, test_set.models)
    return evaluation


def _timelines(job: Job, ledger: Ledger, test_set: TestSet) -> list[ScoredSteps]:
    has_history, graph = job.recipe.detector.baseline_hours() > 0, Graph(job.recipe)

    def timeline_of(video: LabelledVideo) -> ScoredSteps:
        record = ledger[video.video.video_id]
        try:
            if has_history and record.video_id in test_set.in_class_folders:
                table = CameraState(job, graph).timeline(StoredVideo.of(job, record))
            else:
                table = job.store.read_table(record.scorings[job.recipe.name].path)
        except FileNotFoundError as error:
            raise StorageError(f"{record.path}: a file of the store is gone: {error}") from error
        columns = rows.timeline_from(table)
        edges_s = np.append(columns["start_s"], columns["end_s"][-1])
        score = np.nan_to_num(columns["score"])
        places = [columns[name] for name in ("box", "heat") if test_set.regions]
        timeline = ScoredSteps(
            edges_s, score, columns["label"], columns["state"] == "active", *places
        )
        return replace(timeline, is_watched=columns["state"] != "missing")

    return list(map_in_threads(timeline_of, test_set.labels.videos))


def _write(evaluation: Evaluation, models: Sequence[Model]) -> None:
    histories = {m.name: epochs for m in models if (epochs := m.card.metrics.get("epochs"))}
    save_evaluation(
        evaluation.folder, asdict(evaluation), draw_plots(evaluation.results, histories)
    )


def save_evaluation(folder: str, contents: dict[str, Any], plots: dict[str, bytes]) -> None:
    """Write `metrics.json` and the plots, which are given by file name."""
    metrics = json.dumps(contents, indent=1, allow_nan=False).encode()
    for name, data in {**plots, "metrics.json": metrics}.items():
        storage_for(folder).write(f"{folder}/{name}", data, scratch=folder)
