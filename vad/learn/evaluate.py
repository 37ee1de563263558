"""Measures stored timelines against labels, on videos that no contender has learnt from."""

import json
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace

import numpy as np

from vad import wording
from vad.errors import InputError, StorageError
from vad.evaluation.metrics import Result, measure
from vad.evaluation.placing import Placing
from vad.evaluation.plots import draw_plots
from vad.evaluation.trial import Timeline, Trial, baselines
from vad.fs import storage_for
from vad.labels.records import Labelled, Labels
from vad.labels.regions import Regions
from vad.labels.spelling import is_normal, plain
from vad.learn.labelled import LabelRequest
from vad.options import digest
from vad.registry.models import Model, open_model
from vad.results.problems import hours_of
from vad.stages.camera_worker import CameraState
from vad.stages.graph import Graph
from vad.stages.job import Job
from vad.stages.stored_video import StoredVideo
from vad.store import paths, rows
from vad.store.ledger import Ledger
from vad.store.tables import FEATURES, TIMELINES
from vad.training.splits import units_of

THREADS = 8


@dataclass(frozen=True)
class Evaluation:
    folder: str  # Of the JSON and the plots.
    videos: int
    incident_videos: int
    hours: float
    left_out_as_trained_on: int
    notes: list[str]
    results: list[Result]


@dataclass(frozen=True)
class Exam:
    """The videos that every contender is measured on."""

    labels: Labels
    left_out_as_trained_on: int
    models: list[Model]
    alone: set[str]  # Ids of the videos whose camera is really a class folder.
    regions: Regions


def set_exam(jobs: Sequence[Job], ledger: Ledger, request: LabelRequest) -> Exam:
    regions = request.regions(jobs[0].store, ledger)
    labels = request.read(jobs[0].store, ledger, [job.key(FEATURES) for job in jobs])
    references = dict.fromkeys(reference for job in jobs for reference in job.models)
    models = [open_model(jobs[0].store, reference) for reference in references]
    seen = _seen(models, ledger, labels.videos)
    videos = [video for video in labels.videos if video.video.video_id not in seen]
    notes = list(labels.notes)
    if seen:
        notes.append(
            f"Left out: {wording.count(len(seen), 'video')} that a model trained or validated on, "
            "or that share a group or a file with those."
        )
    tests = [video for video in videos if video.split == "test"]
    if tests and len(tests) < len(videos):
        count = wording.count(len(videos) - len(tests), "video")
        notes.append(f"Left out: {count} that the labels do not put in the test split.")
    videos = tests or videos
    has_incidents = any(video.is_incident for video in videos)
    if not has_incidents or not any(video.normal_stretches for video in videos):
        names = ", ".join(model.name for model in models)
        apart = f", or take one of {names} at a time with --model" * (len(models) > 1)
        raise InputError(
            f"{labels.origin}: no {'normal footage' if has_incidents else 'incident'} is left to "
            f"measure on; give labels of other videos{apart}. {' '.join(notes)}"
        )
    alone = _in_class_folders(ledger, labels.videos)
    if origin := request.boxes or request.masks:
        placed = [video.video.video_id in regions for video in videos if video.is_incident]
        if not any(placed):
            raise InputError(f"{origin}: marks none of the incident videos that are measured")
        if unplaced := placed.count(False):
            count = wording.count(unplaced, "incident video")
            notes.append(f"No box or pixel metrics for the incidents of {count} not in {origin}.")
    return Exam(Labels(labels.origin, videos, notes), len(seen), models, alone, regions)


def _seen(models: Sequence[Model], ledger: Ledger, videos: Sequence[Labelled]) -> set[str]:
    entries = [entry for model in models for entry in model.card.split if entry.side != "test"]
    contents, stored = {entry.content for entry in entries}, {record.content for record in ledger}
    # Another dataset may use the same names for its groups, but will not be in this store.
    groups = {plain(entry.group) for entry in entries if entry.group and entry.content in stored}
    return {
        video.video.video_id
        for unit in units_of(videos)
        if any(v.video.content in contents or (v.group and plain(v.group) in groups) for v in unit)
        for video in unit
    }


def _in_class_folders(ledger: Ledger, videos: Sequence[Labelled]) -> set[str]:
    """A folder that is named for a class, or whose undated videos all have the same label."""
    cameras = defaultdict(list)
    for video in videos:
        cameras[ledger[video.video.video_id].place.camera].append(video)
    classes, alone = {plain(video.label) for video in videos}, set()
    for its_videos in cameras.values():
        records = [ledger[video.video.video_id] for video in its_videos]
        folders = {folder for record in records for folder in record.place.found_as.split("/")}
        is_named = any(plain(folder) in classes or is_normal(folder) for folder in folders)
        is_dated = any(r.place.time_source not in (None, "container") for r in records)
        is_uniform = len({video.label for video in its_videos}) == 1 and len(cameras) > 1
        if is_named or (is_uniform and not is_dated):
            alone |= {record.video_id for record in records}
    return alone


def evaluate(jobs: Sequence[Job], exam: Exam, out: str | None) -> Evaluation:
    store, videos, classes = jobs[0].store, exam.labels.videos, exam.labels.classes
    ledger, notes, results = Ledger(store), list(exam.labels.notes), []
    for job in jobs:
        timelines = _timelines(job, ledger, exam)
        trial = Trial(videos, timelines, job.recipe.rules, classes)
        placing = Placing(videos, timelines, exam.regions) if exam.regions else None
        results.append(measure(job.recipe.name, trial, placing=placing))
    trivial = baselines(videos, timelines, classes)
    results += [measure(name, trial, is_baseline=True) for name, trial in trivial.items()]
    alone = sum(video.video.video_id in exam.alone for video in videos)
    names = [
        job.recipe.name for job in jobs if job.recipe.detector.baseline_hours() and not job.models
    ]
    if alone and names:
        notes.append(
            f"For {', '.join(names)}, {wording.count(alone, 'video')} in class folders got no "
            "camera history, which would give the label away."
        )
    for model in exam.models:
        unknown = sorted(c for c in classes if plain(c) not in map(plain, model.card.classes))
        if unknown and "validation" in model.card.metrics:
            notes.append(f"{model.name} was not trained on the labels' {', '.join(unknown)}.")
    if untimed := sum(video.is_incident and not video.spans for video in videos):
        notes.append(
            f"No frame metrics for {wording.count(untimed, 'incident video')} with no times."
        )
    if any(f.low == f.high for r in results[: len(jobs)] for f in r.metrics.values()):
        notes.append("An interval of no width means that these videos all agree, not certainty.")
    labelled = [asdict(video) for video in videos], sorted(exam.regions)
    run = digest([job.key(TIMELINES) for job in jobs], *labelled, length=8)
    evaluation = Evaluation(
        folder=out or store.uri(f"{paths.EVALUATIONS}/{run}"),
        videos=len(videos),
        incident_videos=sum(video.is_incident for video in videos),
        hours=hours_of(ledger[video.video.video_id] for video in videos),
        left_out_as_trained_on=exam.left_out_as_trained_on,
        notes=notes,
        results=results,
    )
    _write(evaluation, exam.models)
    return evaluation


def _timelines(job: Job, ledger: Ledger, exam: Exam) -> list[Timeline]:
    has_history, graph = job.recipe.detector.baseline_hours() > 0, Graph(job.recipe)

    def timeline_of(video: Labelled) -> Timeline:
        record = ledger[video.video.video_id]
        try:
            if has_history and record.video_id in exam.alone:
                table = CameraState(job, graph).timeline(StoredVideo.of(job, record))
            else:
                table = job.store.read_table(record.scorings[job.recipe.name].path)
        except FileNotFoundError as error:
            raise StorageError(f"{record.path}: a file of the store is gone: {error}") from error
        columns = rows.timeline_from(table)
        edges_s = np.append(columns["start_s"], columns["end_s"][-1])
        score = np.nan_to_num(columns["score"])
        places = [columns[name] for name in ("box", "heat") if exam.regions]
        timeline = Timeline(edges_s, score, columns["label"], columns["state"] == "active", *places)
        return replace(timeline, is_watched=columns["state"] != "missing")

    with ThreadPoolExecutor(THREADS) as threads:
        return list(threads.map(timeline_of, exam.labels.videos))


def _write(evaluation: Evaluation, models: Sequence[Model]) -> None:
    histories = {m.name: epochs for m in models if (epochs := m.card.metrics.get("epochs"))}
    files = draw_plots(evaluation.results, histories)
    files["metrics.json"] = json.dumps(asdict(evaluation), indent=1, allow_nan=False).encode()
    folder = evaluation.folder
    for name, data in files.items():
        storage_for(folder).write(f"{folder}/{name}", data, scratch=folder)
