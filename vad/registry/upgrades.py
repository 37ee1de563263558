"""Keeps a newer vad from redoing a store's footage unasked."""

from contextlib import suppress
from importlib.metadata import version
from typing import Any

from vad.errors import InputError
from vad.recipe import built_in, load_recipe
from vad.registry.recipes import stored_recipe
from vad.registry.samplers import has_older_frames
from vad.stages.graph import Graph
from vad.stages.job import Job
from vad.store import paths
from vad.store.store import Store
from vad.store.tables import FRAMES

Trees = dict[str, dict[str, Any]]


def pinned_recipes(store: Store) -> Trees:
    """The built-in recipes as they were when the store first used them."""
    with suppress(FileNotFoundError):
        return store.read_json(paths.BUILT_IN)
    return {}


def pin_recipes(store: Store, anew: bool) -> None:
    pinned = {} if anew else pinned_recipes(store)
    if lacking := [name for name in built_in() if name not in pinned]:
        store.write_json(paths.BUILT_IN, pinned | {name: _shipped(name) for name in lacking})


def _shipped(name: str) -> dict[str, Any]:
    return load_recipe(name).model_dump(mode="json", exclude_none=True)


def newer_defaults(store: Store, name: str) -> str | None:
    """A notice, if this version's built-in recipe differs from the one that the store keeps."""
    name = name if name in built_in() else "default"
    if load_recipe(name, pinned=pinned_recipes(store)) == load_recipe(name):
        return None
    return (
        f"vad {version('vad')} has other settings for {name}. The store keeps its own; "
        "--upgrade takes the new ones, and may redo all its footage"
    )


def check_versions(job: Job) -> None:
    """Raise InputError if a stage's code has changed since it made what this job would carry on."""
    if changed := [FRAMES.name] if has_older_frames(job) else _changed_tables(job):
        raise InputError(
            f"{job.store.root}: another version of a stage made the results of {job.recipe.name}; "
            f"add --upgrade to redo its {', '.join(changed)} and all that follows from them, or "
            "use a new store"
        )


def _changed_tables(job: Job) -> list[str]:
    """The tables of the recipe's stored results whose stages now have other versions."""
    store, name = job.store, job.recipe.name
    if not store.has(paths.recipe(name)):
        return []
    try:
        now = Graph(stored_recipe(store, name)).versions()
    except InputError:  # A part of the old recipe is gone, so this job does other work anyway.
        return []
    then = store.read_json(paths.recipe(name)).get("versions", {})
    return sorted(table for table in {*now, *then} if now.get(table) != then.get(table))
