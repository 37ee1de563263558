"""`train` and `evaluate`, as functions."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from vad.api.arguments import Location, Locations, check_numbers, listed
from vad.errors import InputError

if TYPE_CHECKING:
    from vad.learn.evaluate import Evaluation
    from vad.learn.evaluate_tracks import TrackEvaluation
    from vad.learn.trained import Trained
    from vad.progress import Progress
    from vad.recipe import Settings


def train(
    store: Location,
    *,
    recipe: str | Path,
    name: str | None = None,
    labels: Locations = (),
    normal: str | Sequence[str] = (),
    skip_unknown: bool = False,
    settings: Settings = (),
    workers: int | None = None,
    gpus: int | None = None,
    cpus: int | None = None,
    overwrite: bool = False,
    verdicts: bool = True,
    progress: Progress | None = None,
) -> Trained:
    """Learn from labels, or else from verdicts or class folders, and write `store/models/name`."""
    from vad.labels.folders import NoClassFolders
    from vad.learn.label_request import LabelRequest
    from vad.learn.training_plan import plan_training, trainable_detector
    from vad.pipeline.learning import run_training
    from vad.pipeline.scaling import ScalingRequest
    from vad.progress import Progress
    from vad.recipe import load_recipe
    from vad.registry.upgrades import pinned_recipes
    from vad.results.verdicts import verdicts_in_force
    from vad.store.ledger import Ledger
    from vad.store.store import Store
    from vad.store.verdicts import VerdictLog

    check_numbers(cpus=cpus)
    scaling, opened = ScalingRequest(workers, gpus, cpus), Store.open(os.fspath(store))
    loaded = load_recipe(recipe, settings, pinned_recipes(opened))
    request = LabelRequest(listed(labels), listed(normal), skip_unknown)
    name = name or loaded.name
    ledger = Ledger(opened)
    marked = verdicts_in_force(VerdictLog(opened), ledger) if verdicts else []
    uses_verdicts = trainable_detector(loaded).learns_verdicts and verdicts
    if uses_verdicts and marked and not request.files:
        from vad.learn.train_verdicts import train_on_verdicts

        if settings or normal:
            raise InputError(
                "--set and --normal do not apply to verdicts; to train on class folders, add "
                "--no-verdicts"
            )
        return train_on_verdicts(opened, ledger, marked, loaded, name, overwrite)
    try:
        plan = plan_training(opened, loaded, name, request)
    except NoClassFolders as error:
        if not uses_verdicts:
            raise
        raise InputError(f"no event is marked yet, as in `vad review`; and {error}") from error
    if marked:
        plan.labels.notes.append(
            "Verdicts are not used: only probe, with no --labels, learns them."
        )
    return run_training(plan, scaling, overwrite, progress or Progress())


def evaluate(
    store: Location,
    *,
    labels: Locations = (),
    recipe: Locations = (),
    model: Locations = (),
    normal: str | Sequence[str] = (),
    skip_unknown: bool = False,
    boxes: Location | None = None,
    masks: Location | None = None,
    tracks: Locations = (),
    object: str | Sequence[str] = (),
    frames: str | None = None,
    out: Location | None = None,
    cpus: int | None = None,
    progress: Progress | None = None,
) -> Evaluation | TrackEvaluation:
    """Measure recipes and models against labels, side by side; by default, all in the store.

    Given `tracks`, it measures their stored objects against those true tracks instead.
    """
    from vad.fs import storage_for
    from vad.store.store import Store

    check_numbers(cpus=cpus)
    opened = Store.open(os.fspath(store))
    folder = storage_for(os.fspath(out)).resolve(os.fspath(out)) if out else None
    if folder and storage_for(folder).stat(folder):
        raise InputError(f"--out {out}: is a file; give a folder")
    if track_files := listed(tracks):
        from vad.labels.true_tracks import TrackRequest, parse_frames
        from vad.learn.evaluate_tracks import evaluate_tracks
        from vad.results.filter import resolve_objects

        if listed(labels) or normal or boxes or masks:
            raise InputError(
                "--tracks measures objects, and --labels, --normal, --boxes and --masks measure "
                "incidents; give them in separate commands"
            )
        kinds = resolve_objects(listed(object))
        wanted = TrackRequest(track_files, kinds, parse_frames(frames), skip_unknown)
        return evaluate_tracks(opened, listed(recipe), listed(model), wanted, folder)
    if object or frames:
        raise InputError("--object and --frames need --tracks, which gives the true tracks")

    from vad.learn.label_request import LabelRequest
    from vad.pipeline.learning import run_evaluation
    from vad.progress import Progress
    from vad.registry.jobs import contenders

    jobs = contenders(opened, listed(recipe), listed(model))
    regions = [os.fspath(file) if file else None for file in (boxes, masks)]
    request = LabelRequest(listed(labels), listed(normal), skip_unknown, *regions)
    return run_evaluation(jobs, request, folder, cpus, progress or Progress())
