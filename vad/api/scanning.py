"""Scanning, training and reading the tables, as functions."""

from __future__ import annotations

import os
import time
import warnings
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from vad.api.arguments import Location, Part, Several, check_numbers, length_s, listed, open_part
from vad.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from vad.maintenance.importing import Import
    from vad.progress import Progress
    from vad.recipe import Settings
    from vad.registry.fetch import Fetched
    from vad.results.copies import Copy
    from vad.results.status import Status
    from vad.scan.dry_run import Outlook
    from vad.scan.request import Request
    from vad.scan.summary import Summary
    from vad.stages.job import Job


class RunOptions(Part, total=False):
    """The command line's options, by the same names; `settings` is --set."""

    recipe: str | Path | None
    model: Several
    settings: Settings
    cameras_file: str | Path | None
    timezone: str | None
    fps: float | None
    retry_unreadable: bool
    rescore: bool
    settle: str | float | timedelta
    upgrade: bool
    cpus: int | None
    gpus: int | None
    progress: Progress


def scan(source: Location, store: Location, **options: Unpack[RunOptions]) -> Summary:
    """Extract, then score: from footage to timelines and ranked events."""
    return _run(source, store, True, options)


def extract(source: Location, store: Location, **options: Unpack[RunOptions]) -> Summary:
    """Decode footage into the store's frames and motion. Needs no model."""
    return _run(source, store, False, options)


def score(store: Location, **options: Unpack[RunOptions]) -> Summary:
    """Turn stored frames and motion into timelines and events. Needs no footage."""
    return _run(None, store, True, options)


def dry_run(
    source: Location, store: Location, scores: bool = True, **options: Unpack[RunOptions]
) -> Outlook:
    """What `scan` would find and cost, or `extract` if not `scores`. Writes nothing."""
    from vad.scan.dry_run import dry_run as look_ahead

    jobs, request = _prepare(source, store, scores, options)
    return look_ahead(jobs[0], request)


def import_features(
    features: Location,
    store: Location,
    *,
    name: str = "features",
    frames_per_vector: int | None = None,
    fps: float = 30.0,
    drop_suffix: str = "",
) -> Import:
    """Bring ready-made features into a store, for recipes whose encoder is `imported`."""
    from vad.maintenance import importing
    from vad.store.store import Store

    check_numbers(fps=fps)
    if frames_per_vector is not None and frames_per_vector < 1:
        raise InputError(f"--frames-per-vector: should be 1 or more, not {frames_per_vector}")
    opened = Store.open(os.fspath(store), may_be_new=True)
    timing = importing.Timing(fps, frames_per_vector)
    return importing.import_features(os.fspath(features), opened, name, timing, drop_suffix)


def fetch(
    folder: Location,
    *,
    recipe: str | Path | None = None,
    model: Several = (),
    settings: Settings = (),
    progress: Progress | None = None,
) -> Fetched:
    """Download the weights of a recipe's or a trained model's encoder, for use with no network."""
    from vad.progress import Progress
    from vad.recipe import load_recipe
    from vad.registry.fetch import fetch_weights, model_recipe

    if "://" in os.fspath(folder):
        raise InputError(f"{folder}: give a folder on this machine")
    if recipe and model:
        raise InputError("give --recipe or --model, not both: a model carries its own recipe")
    recipes = [model_recipe(location, settings) for location in listed(model)]
    recipes = recipes or [load_recipe(recipe or "default", settings)]
    encoders = [loaded.encoder for loaded in recipes]
    return fetch_weights(encoders, Path(folder), (progress or Progress()).say)


def copies(
    store: Location,
    out: Location,
    *,
    recipe: str | Path | None = None,
    model: Location | None = None,
    settings: Settings = (),
    **part: Unpack[Part],
) -> list[Copy]:
    """Write the small copies that a recipe has made, by default `bilstm`, as MP4 files."""
    from vad.registry.jobs import jobs_for
    from vad.results.copies import write_copies

    opened, selection = open_part(store, **part)
    recipe = recipe or (None if model else "bilstm")
    (job,) = jobs_for(opened, recipe, listed(model or ()), settings, scores=False)
    return write_copies(job, selection, os.fspath(out))


def events(
    store: Location,
    *,
    recipe: str | None = None,
    model: Several = (),
    label: str | Sequence[str] = (),
    min_score: float = 0.0,
    limit: int | None = None,
    new: bool = False,
    **part: Unpack[Part],
) -> pd.DataFrame:
    """The ranked events, best first."""
    from vad.registry.recipes import results_name
    from vad.results.events import select_events

    opened, selection = open_part(store, **part)
    name = results_name(opened, recipe, listed(model))
    ranked = select_events(opened, selection, name, listed(label), min_score, limit, new)
    if ranked.undated:
        warnings.warn(f"{ranked.undated} events have no known time, and are left out", stacklevel=2)
    return ranked.events.to_pandas()


def status(store: Location, **part: Unpack[Part]) -> Status:
    """Each camera's coverage, and every file with a problem."""
    from vad.results.status import store_status

    return store_status(*open_part(store, **part))


def query(store: Location, sql: str, **part: Unpack[Part]) -> pd.DataFrame:
    """Run DuckDB SQL over the store's tables."""
    from vad.results.events import select_rows

    return select_rows(*open_part(store, **part), sql).to_pandas()


def demo(folder: Location = "vad-demo", **options: Unpack[RunOptions]) -> Summary:
    """Render a small archive into `folder/archive`, and scan it into `folder/store`."""
    from vad.store.store import Store
    from vad.synthetic.demo import render_archive

    archive, store = Path(folder, "archive"), Path(folder, "store")
    Store.open(str(store), may_be_new=True)
    if "progress" in options:
        options["progress"].say(f"Rendering two cameras into {archive}")
    render_archive(archive)
    return _run(archive, store, True, options, prefers_ray=True)  # To show that Ray works here.


def _run(
    source: Location | None,
    store: Location,
    scores: bool,
    options: RunOptions,
    prefers_ray: bool = False,
) -> Summary:
    from vad.pipeline.adaptive_executor import AdaptiveExecutor
    from vad.progress import Progress
    from vad.scan.access_check import AccessCheck
    from vad.scan.run import run

    jobs, request = _prepare(source, store, scores, options)
    progress = options.get("progress") or Progress()
    access = AccessCheck(jobs[0].store, request.listing.folder if request.listing else None)
    with AdaptiveExecutor(access, progress, request.cpus, request.gpus, prefers_ray) as executor:
        return run(jobs, request, executor, progress)


def _prepare(
    source: Location | None, location: Location, scores: bool, options: RunOptions
) -> tuple[list[Job], Request]:
    """Check all that the user gave, the quickest first."""
    from vad.archive.cameras_file import CamerasFile
    from vad.archive.listing import Listing, list_source
    from vad.archive.selection import Selection
    from vad.catalog.catalog import stored_cameras_file
    from vad.registry.jobs import jobs_for
    from vad.scan.access_check import refuse_job_folder
    from vad.scan.request import Request
    from vad.stages.graph import Graph
    from vad.store.store import Store
    from vad.yaml_file import read_bytes

    if unknown := set(options) - set(RunOptions.__annotations__):
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    check_numbers(options.get("fps"), options.get("cpus"), options.get("gpus"))
    store = Store.open(os.fspath(location), source is not None, options.get("timezone"))
    models, settings = listed(options.get("model", ())), options.get("settings", ())
    refuse_job_folder(store)
    upgrades, settle_s = (
        options.get("upgrade", False),
        length_s("--settle", options.get("settle", 0), 0, 31 * 86_400),
    )
    jobs = jobs_for(store, options.get("recipe"), models, settings, scores, upgrades)
    if source is not None:
        for job in jobs:
            Graph(job.recipe).decode.check_can_read()
    path = options.get("cameras_file")
    text = read_bytes(Path(path)) if path else None
    cameras = stored_cameras_file(store, None if text is None else CamerasFile.parse(text, path))
    selection = Selection.parse(
        store.zone, options.get("camera", ()), options.get("since"), options.get("until")
    )

    def is_wanted(folder: str) -> bool:
        return selection.may_be_in_folder(folder, cameras)

    def list_now() -> Listing:
        enter = is_wanted if selection.has_times else None
        (listing := list_source(os.fspath(source or ""), store.root, enter)).settle(settle_s)
        return listing

    started = time.monotonic()
    listing = None if source is None else list_now()
    request = Request(
        listing,
        selection,
        cameras,
        text,
        scores,
        fps=options.get("fps"),
        retry_unreadable=options.get("retry_unreadable", False),
        rescore=options.get("rescore", False),
        cpus=options.get("cpus"),
        gpus=options.get("gpus"),
        settle_s=settle_s,
        upgrades=upgrades,
        listed_in_s=time.monotonic() - started,
        list_again=list_now if listing else None,
    )
    return jobs, request
