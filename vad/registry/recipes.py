"""The settings behind each name that a store has results under."""

from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version

from vad.errors import InputError
from vad.recipe import Recipe, parse_recipe
from vad.registry.models import model_jobs, open_model
from vad.stages.graph import Graph, make_job
from vad.stages.job import Job
from vad.store import paths
from vad.store.store import Store
from vad.store.tables import TIMELINES


def save_recipe(job: Job) -> None:
    extras: dict[str, object] = {
        "labels": job.recipe.detector.labels(),
        "models": job.models,
        "set": job.settings,
        "threshold": job.recipe.rules.threshold,
        "keys": {"scores": job.key(TIMELINES)},
        "versions": Graph(job.recipe).versions(),
        "vad_version": version("vad"),
    }
    job.store.write_json(paths.recipe(job.recipe.name), job.recipe.model_dump(mode="json") | extras)


def mark_retrained(store: Store, model: str) -> None:
    """Mark the results of a model, and of its ensembles, as made with earlier settings."""
    for name in store.recipe_names():
        if model in store.read_json(paths.recipe(name))["models"]:
            with suppress(InputError):  # The next scoring says why it no longer fits.
                save_recipe(stored_jobs(store, name)[-1])


def stored_recipe(store: Store, name: str) -> Recipe:
    """The recipe with the settings that last scored under this name."""
    tree = store.read_json(paths.recipe(name))
    own = {key: value for key, value in tree.items() if key in Recipe.model_fields}
    return parse_recipe(own, store.uri(paths.recipe(name)))


def stored_jobs(store: Store, name: str) -> list[Job]:
    """The jobs behind a name's results, of which the last makes them."""
    tree = store.read_json(paths.recipe(name))
    if tree["models"]:
        return model_jobs(store, tree["models"], tree["set"])
    recipe = stored_recipe(store, name)
    return [make_job(store, recipe)]


def results_name(store: Store, recipe: str | None, models: Sequence[str]) -> str | None:
    """What `score` called the results of this model, or of the ensemble of these."""
    if recipe and models:
        raise InputError("give --recipe or --model, not both")
    stored = store.recipe_names()
    if not models or (len(models) == 1 and models[0] in stored):
        return models[0] if models else recipe
    wanted = {open_model(store, model).reference for model in models}
    for name in stored:
        if set(store.read_json(paths.recipe(name))["models"]) == wanted:
            return name
    options = " ".join(f"--model {model}" for model in models)
    raise InputError(f"{store.root}: has no such results yet; run `vad score STORE {options}`")


def check_name(store: Store, name: str, is_model: bool) -> None:
    """Raise InputError if a model and a plain recipe would replace each other's results."""
    has_results = store.has(paths.recipe(name))
    was_model = has_results and bool(store.read_json(paths.recipe(name))["models"])
    if (has_results and was_model != is_model) or (is_model and name == "default"):
        mine, theirs = ("model", "recipe") if is_model else ("recipe", "model")
        raise InputError(f"{name}: is the name of a {theirs}'s results; give the {mine} another")
