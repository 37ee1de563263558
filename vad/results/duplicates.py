"""Decides which recipe's event is listed, where several recipes have found the same one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import pyarrow as pa

from vad.events.kinds import RULE
from vad.events.merge import Span, overlap_s
from vad.store.ledger import Ledger

StoredRecipe = Mapping[str, Any]  # The contents of `recipes/NAME.json`.


@dataclass(frozen=True)
class _Listed:
    """What decides whether a row of `events` is a duplicate."""

    recipe: str
    spans: tuple[Span, ...]
    kind: str
    zone: str | None
    track_id: str | None
    objects: tuple[str, ...]


def without_duplicates(
    events: pa.Table, recipes: Mapping[str, StoredRecipe], ledger: Ledger
) -> pa.Table:
    """The events, without those that another recipe's results supersede.

    A model that was trained on verdicts supersedes the recipe whose events it reorders. A recipe
    supersedes one with the same detector that skips frames, or that looks for objects less often.
    """
    rows = [
        _Listed(
            **row | {"spans": tuple(Span(**s) for s in row["spans"]), "objects": (*row["objects"],)}
        )
        for row in events.select([field.name for field in fields(_Listed)]).to_pylist()
    ]
    reordered = {
        (recipes[row.recipe]["detector"].get("base"), row.spans, row.zone, row.track_id)
        for row in rows
    }
    fuller = {name: _fuller_recipes(recipe, recipes) for name, recipe in recipes.items()}
    repeated = _repeated_rule_events(rows, fuller)

    def is_duplicate(index: int, row: _Listed) -> bool:
        if (row.recipe, row.spans, row.zone, row.track_id) in reordered:
            return True
        if row.zone:
            return index in repeated
        return any(_has_burst(ledger, other, row) for other in fuller[row.recipe])

    return events.filter(
        pa.array([not is_duplicate(*each) for each in enumerate(rows)], pa.bool_())
    )


def _repeated_rule_events(rows: Sequence[_Listed], fuller: Mapping[str, list[str]]) -> set[int]:
    """The indices of the visits and changes that a fuller recipe has too.

    Each of its events stands for one at most, so that a visitor whom it missed is still listed.
    """
    alike = defaultdict(list)
    for index, row in enumerate(rows):
        for video_id in {span.video_id for span in row.spans} if row.zone else ():
            alike[row.recipe, (row.zone, row.objects, video_id)].append(index)
    pairs = {
        (shared_s, index, other)
        for (recipe, what), indices in alike.items()
        for name in fuller[recipe]
        for other in alike.get((name, what), ())
        for index in indices
        if (shared_s := overlap_s(rows[index].spans, rows[other].spans))
    }
    repeated, used = set(), set()
    for _, index, other in sorted(pairs, reverse=True):
        if index not in repeated and (rows[index].recipe, other) not in used:
            repeated.add(index)
            used.add((rows[index].recipe, other))
    return repeated


def _fuller_recipes(recipe: StoredRecipe, recipes: Mapping[str, StoredRecipe]) -> list[str]:
    """The names of the recipes that run this one's detector, and see more of the footage."""
    return [
        name
        for name, other in recipes.items()
        if not other.get("skip_up_to_s") and _detector_of(other) == _detector_of(recipe)
        if recipe.get("skip_up_to_s") or _looks_more_often(other, recipe)
    ]


def _looks_more_often(recipe: StoredRecipe, other: StoredRecipe) -> bool:
    """Whether both recipes look for objects, and the first does so more often."""
    own, theirs = recipe.get("objects"), other.get("objects")
    return bool(own and theirs and own["known_every_s"] < theirs["known_every_s"])


def _detector_of(recipe: StoredRecipe) -> tuple[str, list[str]]:
    # Its options are left out: with other prompts, it still finds the same event a second time.
    return recipe["detector"]["name"], recipe["models"]


def _has_burst(ledger: Ledger, recipe: str, event: _Listed) -> bool:
    """Whether a recipe scored any part of the event above its threshold.

    A visit stands in for an alert that motion set off, but not for an anomaly.
    """
    return any(
        burst.start_s < span.end_s and span.start_s < burst.end_s
        for span in event.spans
        if (scoring := ledger[span.video_id].scorings.get(recipe))
        for burst in scoring.bursts
        if event.kind == RULE or not burst.rule
    )
