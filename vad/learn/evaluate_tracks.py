"""Measures a store's `objects` table against true tracks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vad import wording
from vad.errors import InputError, StorageError
from vad.evaluation.tracking import TrackingCounts, TrackingMetrics, count_tracking, never_moves
from vad.labels.track_boxes import TrackBoxes, is_among
from vad.labels.true_tracks import TrackRequest, TrueTracks
from vad.learn.evaluate import save_evaluation
from vad.learn.label_request import nameable_records, video_of
from vad.objects.labels import UNKNOWN
from vad.options import digest
from vad.recipe import load_recipe
from vad.registry.recipes import results_name
from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.store import Store
from vad.store.tables import OBJECTS

Truth = Literal["all", "moving"]  # Whether the true objects that never move are counted.


@dataclass(frozen=True)
class TrackResult:
    """One recipe's metrics for one kind of object, in one video or in all."""

    name: str
    video: str | None  # Its path, or None for all the videos together.
    object: str
    truth: Truth
    metrics: TrackingMetrics


@dataclass(frozen=True)
class TrackEvaluation:
    """What `vad.evaluate` returns when it is given tracks."""

    folder: str  # Where the JSON was written.
    videos: int
    notes: list[str]
    results: list[TrackResult]  # A result for all the videos comes before those for each.


def evaluate_tracks(
    store: Store,
    recipes: Sequence[str],
    models: Sequence[str],
    request: TrackRequest,
    out: str | None,
) -> TrackEvaluation:
    """Measure each recipe's stored objects, and write the JSON. Nothing is scanned or scored."""
    ledger, notes = Ledger(store), list[str]()
    nameable = nameable_records(store, ledger)
    names = _names_with_objects(store, nameable, recipes, models)
    # Objects outlive the pictures, so a pruned video can still be measured.
    videos = [video_of(replace(r, pruned=None), ()) for r in nameable]
    truths = sorted(request.read(videos, notes), key=lambda truth: truth.video.path)
    records = {truth.video.video_id: ledger[truth.video.video_id] for truth in truths}
    for name in names:
        _check_has_objects(name, list(records.values()))
    results = [result for name in names for result in _measure(store, name, truths, notes)]
    if any(result.truth == "moving" for result in results):
        notes.append("The rows of `moving` ignore the true objects that never move.")
    run = digest([asdict(result) for result in results], length=8)
    folder = out or store.uri(f"{paths.EVALUATIONS}/{run}")
    evaluation = TrackEvaluation(folder, len(records), notes, results)
    save_evaluation(folder, asdict(evaluation), plots={})
    return evaluation


def _names_with_objects(
    store: Store, records: Sequence[VideoRecord], recipes: Sequence[str], models: Sequence[str]
) -> list[str]:
    """The names of the results to measure. By default, they are all that have objects."""
    stored = sorted(store.recipe_names())
    names = [name if name in stored else load_recipe(name).name for name in recipes]
    names += [results_name(store, None, [model]) or model for model in models]
    usable = [name for name in stored if any(record.has_objects(name) for record in records)]
    if not usable:
        raise InputError(
            f"{store.root}: has no objects to measure; scan the footage with a recipe that finds "
            "them, such as `--recipe thorough`"
        )
    if lacking := [name for name in names if name not in usable]:
        raise InputError(
            f"{lacking[0]}: has no objects in this store; choose from {', '.join(usable)}"
        )
    return list(dict.fromkeys(names)) or usable


def _check_has_objects(name: str, records: Sequence[VideoRecord]) -> None:
    for record in records:
        if not record.has_objects(name):
            raise InputError(
                f"{record.path}: has no objects of {name}; scan it with that recipe, or choose "
                "another with --recipe"
            )


def _measure(
    store: Store, name: str, truths: Sequence[TrueTracks], notes: list[str]
) -> Iterator[TrackResult]:
    counted: dict[tuple[str, Truth], dict[str, TrackingCounts]] = defaultdict(dict)
    unknown, with_still = set[str](), set[str]()
    for truth in truths:
        objects = _stored_objects(store, name, truth)
        unknown.update(_found(objects, UNKNOWN, truth).track_ids.tolist())
        found = _found(objects, truth.label, truth)
        is_measured = is_among(truth.boxes.frames, truth.frames)
        true, is_ignored = truth.boxes.where(is_measured), truth.is_ignored[is_measured]
        is_still = never_moves(truth.boxes, truth.fps)[is_measured]
        counts = count_tracking(true, found, truth.fps, is_ignored)
        counted[truth.label, "all"][truth.video.path] = counts
        if (is_still & ~is_ignored).any():
            with_still.add(truth.label)
            counts = count_tracking(true, found, truth.fps, is_ignored | is_still)
        counted[truth.label, "moving"][truth.video.path] = counts
    if unknown:
        tracks = wording.count(len(unknown), "track")
        notes.append(f"Not counted for {name}: {tracks} that the model could not name.")
    for (label, which), by_video in sorted(counted.items()):
        if which == "all" or label in with_still:
            total = TrackingCounts.total(list(by_video.values()))
            for path, counts in [(None, total), *by_video.items()]:
                yield TrackResult(name, path, label, which, counts.metrics())


def _stored_objects(store: Store, name: str, truth: TrueTracks) -> pa.Table:
    try:
        return store.read_table(paths.video_file(OBJECTS.name, name, truth.video.video_id))
    except FileNotFoundError as error:
        raise StorageError(f"{truth.video.path}: a file of the store is gone: {error}") from error


def _found(objects: pa.Table, label: str, truth: TrueTracks) -> TrackBoxes:
    """The boxes of the tracks with this label, at each frame that the truth covers."""
    rows = objects.filter(pc.field("label") == label)
    edges = [pc.struct_field(rows["box"], [edge]).to_numpy() for edge in range(4)]
    stored = TrackBoxes(
        frames=np.rint(rows["time_s"].to_numpy() * truth.video.fps).astype(int),
        track_ids=rows["track_id"].to_numpy().astype(str),
        boxes=np.column_stack(edges),
        confidences=rows["confidence"].fill_null(0).to_numpy(),
    )
    return stored.at_frames(truth.frames)
