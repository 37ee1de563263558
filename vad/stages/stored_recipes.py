"""The settings behind each name that a store has results under."""

from vad.errors import InputError
from vad.recipe import parse_recipe
from vad.stages.job import Job
from vad.stages.models import model_jobs
from vad.store import paths
from vad.store.store import Store


def note_recipe(job: Job) -> None:
    extras = {"labels": job.recipe.detector.labels(), "models": job.models, "set": job.settings}
    job.store.write_json(paths.recipe(job.recipe.name), job.recipe.model_dump() | extras)


def stored_jobs(store: Store, name: str) -> list[Job]:
    """The last gives the results of that name. A model is taken as it is now."""
    tree = store.read_json(paths.recipe(name))
    if tree["models"]:
        return model_jobs(store, tree["models"], tree["set"])
    del tree["labels"], tree["models"], tree["set"]
    recipe = parse_recipe(tree, store.uri(paths.recipe(name)))
    return [Job(store, recipe, recipe.keys())]


def check_name(store: Store, name: str, is_model: bool) -> None:
    """A model and a plain recipe of one name would replace each other's results."""
    has_results = store.has(paths.recipe(name))
    was_model = has_results and bool(store.read_json(paths.recipe(name))["models"])
    if (has_results and was_model != is_model) or (is_model and name == "default"):
        mine, theirs = ("model", "recipe") if is_model else ("recipe", "model")
        raise InputError(f"{name}: is the name of a {theirs}'s results; give the {mine} another")
