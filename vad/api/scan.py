"""`vad scan`, `vad extract`, `vad score` and `vad demo` as functions."""

from __future__ import annotations

import os
import time
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from vad.api.arguments import (
    Location,
    Locations,
    SelectionArguments,
    check_numbers,
    length_s,
    listed,
)

if TYPE_CHECKING:
    from vad.progress import Progress
    from vad.recipe import Settings
    from vad.results.problems import Problem
    from vad.scan.dry_run import DryRun
    from vad.scan.request import Request
    from vad.scan.summary import Summary
    from vad.stages.job import Job

LONGEST_SETTLE_S = 31 * 86_400


class RunOptions(SelectionArguments, total=False):
    """The keyword arguments of a run. They are named like the command line's options.

    The exceptions are `settings` for --set and `cameras_file` for --cameras.
    """

    recipe: str | Path | None
    model: Locations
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
    """Extract and then score the footage, which gives timelines and ranked events."""
    return _run(source, store, True, options)


def extract(source: Location, store: Location, **options: Unpack[RunOptions]) -> Summary:
    """Decode footage into the store's frames and motion. This needs no model."""
    return _run(source, store, False, options)


def score(store: Location, **options: Unpack[RunOptions]) -> Summary:
    """Turn stored frames and motion into timelines and events. This needs no footage."""
    return _run(None, store, True, options)


def dry_run(
    source: Location, store: Location, scores: bool = True, **options: Unpack[RunOptions]
) -> DryRun:
    """Return what `scan` would find and what it would cost, without writing anything.

    With `scores=False` the estimate is for `extract`.
    """
    from vad.scan.dry_run import dry_run as estimate_run

    jobs, request = _prepare(source, store, scores, options)
    warnings = _check_rules(jobs[-1], request)
    estimate = estimate_run(jobs[0], request)
    estimate.problems.extend(warnings)
    return estimate


def demo(folder: Location = "vad-demo", **options: Unpack[RunOptions]) -> Summary:
    """Render a small archive into `folder/archive`, and scan it into `folder/store`."""
    from vad.store.store import Store
    from vad.synthetic.demo import render_archive

    archive, store = Path(folder, "archive"), Path(folder, "store")
    Store.open(str(store), may_be_new=True)
    if "progress" in options:
        options["progress"].say(f"Rendering two cameras into {archive}")
    render_archive(archive)
    # The demo is small enough to run without Ray, but it should show that Ray works here.
    return _run(archive, store, True, options, prefers_ray=True)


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
    warnings = _check_rules(jobs[-1], request)
    progress = options.get("progress") or Progress()
    access = AccessCheck(jobs[0].store, request.listing.folder if request.listing else None)
    with AdaptiveExecutor(access, progress, request.cpus, request.gpus, prefers_ray) as executor:
        summary = run(jobs, request, executor, progress)
    summary.problems.extend(warnings)
    return summary


def _check_rules(job: Job, request: Request) -> list[Problem]:
    """Refuse a run whose cameras have rules that its recipe cannot apply, or return warnings."""
    from vad.results.objects import check_object_rules
    from vad.scan.run_videos import RunVideos
    from vad.store.ledger import Ledger

    if not request.scores or job.recipe.objects is not None or not request.cameras.needs_objects:
        return []
    ledger = Ledger(job.store, is_dry_run=True)
    videos = RunVideos(job.store, ledger, request)
    choice = videos.choose(videos.listed if request.listing else ledger)
    return check_object_rules(job, [r.place for r in choice.chosen + choice.undated], ledger)


def _prepare(
    source: Location | None, location: Location, scores: bool, options: RunOptions
) -> tuple[list[Job], Request]:
    """Turn the arguments into jobs and a request. The quickest checks come first."""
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
    upgrades = options.get("upgrade", False)
    settle_s = length_s("--settle", options.get("settle", 0), 0, LONGEST_SETTLE_S)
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
        listing = list_source(os.fspath(source or ""), store.root, enter)
        listing.set_aside_recent(settle_s)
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
