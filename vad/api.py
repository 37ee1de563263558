"""The commands as functions. Each imports what it needs, so that `import vad` stays quick."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from vad.errors import InputError

if TYPE_CHECKING:
    from pathlib import Path

    import pandas as pd

    from vad.pipeline.progress import Progress
    from vad.recipe import Settings
    from vad.stages.summary import Status, Summary
    from vad.store.store import Store

Location = str | os.PathLike[str]


def scan(
    source: Location,
    store: Location,
    *,
    recipe: str | Path = "default",
    settings: Settings = (),
    fps: float | None = None,
    retry_unreadable: bool = False,
    rescore: bool = False,
    cpus: int | None = None,
    progress: Progress | None = None,
) -> Summary:
    """Extract, then score: from footage to timelines and ranked events."""
    options = {"fps": fps, "retry_unreadable": retry_unreadable, "rescore": rescore, "cpus": cpus}
    return _run(source, store, recipe, settings, progress, scores=True, **options)


def extract(
    source: Location,
    store: Location,
    *,
    recipe: str | Path = "default",
    settings: Settings = (),
    fps: float | None = None,
    retry_unreadable: bool = False,
    cpus: int | None = None,
    progress: Progress | None = None,
) -> Summary:
    """Decode footage into the store's frames and motion. Needs no model."""
    options = {"fps": fps, "retry_unreadable": retry_unreadable, "cpus": cpus}
    return _run(source, store, recipe, settings, progress, scores=False, **options)


def score(
    store: Location,
    *,
    recipe: str | Path = "default",
    settings: Settings = (),
    rescore: bool = False,
    cpus: int | None = None,
    progress: Progress | None = None,
) -> Summary:
    """Turn stored frames and motion into timelines and events. Needs no footage."""
    return _run(None, store, recipe, settings, progress, scores=True, rescore=rescore, cpus=cpus)


def events(
    store: Location,
    *,
    recipe: str | None = None,
    camera: str | Sequence[str] = (),
    label: str | Sequence[str] = (),
    min_score: float = 0.0,
    limit: int | None = None,
) -> pd.DataFrame:
    """The ranked events, best first."""
    from vad.stages.select import select_events

    cameras, labels = ([names] if isinstance(names, str) else names for names in (camera, label))
    selection = select_events(_open(store), recipe, cameras, labels, min_score, limit)
    return selection.events.to_pandas()


def status(store: Location) -> Status:
    """Each camera's coverage, and every file with a problem."""
    from vad.stages.summary import store_status

    return store_status(_open(store))


def query(store: Location, sql: str) -> pd.DataFrame:
    """Run DuckDB SQL over the store's tables."""
    from vad.store.sql import run_sql

    return run_sql(_open(store), sql).to_pandas()


def demo(folder: Location = "vad-demo", *, progress: Progress | None = None) -> Summary:
    """Render a small archive into `folder/archive`, and scan it into `folder/store`."""
    from pathlib import Path

    from vad.synthetic.demo import render_archive

    archive, store = Path(folder, "archive"), Path(folder, "store")
    _open(store, may_be_new=True)
    if progress:
        progress.say(f"Rendering two cameras into {archive}")
    render_archive(archive)
    return scan(archive, store, progress=progress)


def _open(store: Location, may_be_new: bool = False) -> Store:
    from vad.store.store import Store

    return Store.open(os.fspath(store), may_be_new)


def _run(
    source: Location | None,
    store: Location,
    recipe: str | Path,
    settings: Settings,
    progress: Progress | None,
    **options: Any,
) -> Summary:
    from vad.archive.listing import list_source
    from vad.pipeline.progress import Progress
    from vad.pipeline.run import Request, run
    from vad.recipe import load_recipe
    from vad.stages.job import Job

    if (fps := options.get("fps")) is not None and not 0.01 <= fps <= 1000:
        raise InputError(f"--fps: should be from 0.01 to 1000, not {fps:g}")
    if (cpus := options.get("cpus")) is not None and cpus < 1:
        raise InputError(f"--cpus: should be 1 or more, not {cpus}")
    loaded = load_recipe(recipe, settings)
    opened = _open(store, may_be_new=source is not None)
    listing = None if source is None else list_source(os.fspath(source), opened.root)
    request = Request(listing, progress=progress or Progress(), **options)
    return run(Job(opened, loaded, loaded.keys()), request)
