"""What every task of a run shares."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from vad.recipe import Recipe
from vad.store.store import Store
from vad.store.tables import Table


@dataclass(frozen=True)
class Job:
    """One recipe applied to one store. `vad.stages.graph.make_job` makes it."""

    store: Store
    recipe: Recipe
    keys: Mapping[str, str]  # By table: the key of the stage that writes it.
    models: tuple[str, ...] = ()  # The names or URIs of the trained models behind the recipe.
    settings: dict[str, Any] = field(default_factory=dict)  # What --set changed in those models.

    def key(self, table: Table) -> str:
        """The key under which this job stores that table."""
        return self.keys[table.name]
