"""What every unit of work in a run shares."""

from dataclasses import dataclass, field
from typing import Any

from vad.recipe import Keys, Recipe
from vad.store.store import Store


@dataclass(frozen=True)
class Job:
    store: Store
    recipe: Recipe
    keys: Keys
    models: tuple[str, ...] = ()  # The names or URIs of the trained models behind the recipe.
    settings: dict[str, Any] = field(default_factory=dict)  # What --set changed in those models.


@dataclass(frozen=True)
class Setback:
    """Work given up for a reason that is no fault of the footage. The next run tries again."""

    video_id: str
    cause: str
