"""Keeps a newer vad from redoing a store's footage unasked."""

from contextlib import suppress
from importlib.metadata import version
from typing import Any

from vad.errors import InputError
from vad.recipe import built_in, load_recipe
from vad.registry.recipes import stored_recipe
from vad.stages.graph import Graph
from vad.stages.job import Job
from vad.store import paths
from vad.store.store import Store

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
    """Raise InputError if a stage's code has changed since it made this recipe's results."""
    store, name = job.store, job.recipe.name
    if not store.has(paths.recipe(name)):
        return
    saved = store.read_json(paths.recipe(name))
    try:
        now = Graph(stored_recipe(store, name)).versions()
    except InputError:  # A part of the old recipe is gone, so this job redoes its work anyway.
        return
    then = saved.get("versions", {})
    if changed := sorted(table for table in {*now, *then} if now.get(table) != then.get(table)):
        raise InputError(
            f"{store.root}: vad {version('vad')} cannot carry on the results of {name} that vad "
            f"{saved['vad_version']} made; add --upgrade to redo its {', '.join(changed)} and "
            "all that follows from them, or use a new store"
        )
