"""Copies the weights that recipes download into a folder, for machines with no network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

from vad.errors import InputError, first_line
from vad.fs import storage_for
from vad.recipe import Recipe, Settings
from vad.registry.models import CARD, open_model
from vad.store.store import Store


@dataclass(frozen=True)
class Fetched:
    """What `vad.fetch` returns."""

    folder: str
    models: list[str]  # The titles of the models that were copied.
    environment: dict[str, str]  # The variables that make vad use the folder, offline.


def model_recipe(location: str, settings: Settings) -> Recipe:
    """The recipe of the trained model in a folder."""
    folder = storage_for(location).resolve(location).removesuffix(f"/{CARD}")
    if not storage_for(folder).stat(f"{folder}/{CARD}"):
        raise InputError(f"--model {location}: give the model's folder, as in STORE/models/NAME")
    # A model is opened through a store, though it may lie in none.
    return open_model(Store(folder, ZoneInfo("UTC")), folder).recipe(settings)


def fetch_weights(recipes: Sequence[Recipe], folder: Path, say: Callable[[str], None]) -> Fetched:
    """Copy the recipes' weights into a folder that serves as Hugging Face's and torch's cache."""
    folder, models = folder.expanduser().absolute(), []
    cache = folder / "hub"
    parts = [part for recipe in recipes for part in (recipe.encoder, recipe.objects) if part]
    try:
        cache.mkdir(parents=True, exist_ok=True)
        for part in {part.identity(): part for part in parts}.values():
            say(f"Fetching {part.title}")
            if part.copy_weights(cache):
                models.append(part.title)
    except OSError as error:
        raise InputError(f"{folder}: cannot hold the models: {first_line(error)}") from error
    environment = {"HF_HUB_CACHE": str(cache), "HF_HUB_OFFLINE": "1"}
    if (cache / "checkpoints").is_dir():
        environment["TORCH_HOME"] = str(folder)
    return Fetched(str(folder), models, environment)
