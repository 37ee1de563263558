"""`vad fetch` as a function."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from vad.api.arguments import Location, Locations, listed
from vad.errors import InputError

if TYPE_CHECKING:
    from vad.progress import Progress
    from vad.recipe import Settings
    from vad.registry.fetch import Fetched


def fetch(
    folder: Location,
    *,
    recipe: str | Path | None = None,
    model: Locations = (),
    settings: Settings = (),
    progress: Progress | None = None,
) -> Fetched:
    """Download the weights that a recipe or a trained model needs, for use with no network."""
    from vad.progress import Progress
    from vad.recipe import load_recipe
    from vad.registry.fetch import fetch_weights, model_recipe

    if "://" in os.fspath(folder):
        raise InputError(f"{folder}: give a folder on this machine")
    if recipe and model:
        raise InputError("give --recipe or --model, not both: a model carries its own recipe")
    recipes = [model_recipe(location, settings) for location in listed(model)]
    recipes = recipes or [load_recipe(recipe or "default", settings)]
    return fetch_weights(recipes, Path(folder), (progress or Progress()).say)
