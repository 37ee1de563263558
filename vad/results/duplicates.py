"""Decides which recipe's event is listed, where several recipes have found the same one."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from vad.events.merge import Span
from vad.store.ledger import Ledger

StoredRecipe = Mapping[str, Any]  # The contents of `recipes/NAME.json`.


def without_duplicates(
    events: pa.Table, recipes: Mapping[str, StoredRecipe], ledger: Ledger
) -> pa.Table:
    """The events, without those that another recipe's results supersede.

    A model that was trained on verdicts supersedes the recipe whose events it reorders. A recipe
    that decodes every frame supersedes one that skips frames and has the same detector.
    """
    rows = [
        (row["recipe"], tuple(Span(**span) for span in row["spans"]))
        for row in events.select(["recipe", "spans"]).to_pylist()
    ]
    reordered = {(recipes[name]["detector"].get("base"), spans) for name, spans in rows}
    fuller = {name: _fuller_recipes(recipe, recipes) for name, recipe in recipes.items()}
    is_kept = [
        (name, spans) not in reordered
        and not any(_has_burst(ledger, other, span) for other in fuller[name] for span in spans)
        for name, spans in rows
    ]
    return events.filter(pa.array(is_kept, pa.bool_()))


def _fuller_recipes(recipe: StoredRecipe, recipes: Mapping[str, StoredRecipe]) -> list[str]:
    """The names of the recipes that run this one's detector on the frames that it skips, too."""
    if not recipe.get("skip_up_to_s"):
        return []
    return [
        name
        for name, other in recipes.items()
        if not other.get("skip_up_to_s") and _detector_of(other) == _detector_of(recipe)
    ]


def _detector_of(recipe: StoredRecipe) -> tuple[str, list[str]]:
    # Its options are left out: with other prompts, it still finds the same event a second time.
    return recipe["detector"]["name"], recipe["models"]


def _has_burst(ledger: Ledger, recipe: str, span: Span) -> bool:
    """Whether a recipe scored any part of the span above its threshold."""
    scoring = ledger[span.video_id].scorings.get(recipe)
    bursts = scoring.bursts if scoring else []
    return any(burst.start_s < span.end_s and span.start_s < burst.end_s for burst in bursts)
