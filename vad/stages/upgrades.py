"""Keeps a newer vad from redoing a store's footage unasked."""

from contextlib import suppress
from importlib.metadata import version
from typing import Any

from vad.errors import InputError
from vad.recipe import built_in, load_recipe
from vad.stages.job import Job
from vad.stages.stored_recipes import stored_recipe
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
    """A notice, if this version would scan a new store otherwise."""
    name = name if name in built_in() else "default"
    if pinned_recipes(store).get(name) in (None, _shipped(name)):
        return None
    return (
        f"vad {version('vad')} has other settings for {name}. The store keeps its own; "
        "--upgrade takes the new ones, and may redo all its footage"
    )


def check_same_work(job: Job) -> None:
    """Where the same settings now mean other work, there is nothing to keep."""
    store, name = job.store, job.recipe.name
    if not store.has(paths.recipe(name)):
        return
    note = store.read_json(paths.recipe(name))
    if note["vad_version"] == version("vad"):
        return
    with suppress(InputError):
        if stored_recipe(store, name).keys().model_dump() == note["keys"]:
            return
    if job.keys.model_dump() != note["keys"]:
        raise InputError(
            f"{store.root}: vad {version('vad')} cannot carry on the results of {name} that vad "
            f"{note['vad_version']} made; add --upgrade to redo its footage, or use a new store"
        )
