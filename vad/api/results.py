"""`vad events`, `vad status` and `vad query` as functions."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from vad.api.arguments import Location, Locations, SelectionArguments, listed, open_selection

if TYPE_CHECKING:
    import pandas as pd

    from vad.results.status import Status


def events(
    store: Location,
    *,
    recipe: str | None = None,
    model: Locations = (),
    label: str | Sequence[str] = (),
    object: str | Sequence[str] = (),
    zone: str | Sequence[str] = (),
    kind: str | Sequence[str] = (),
    verdict: str | None = None,
    min_score: float = 0.0,
    sort: str = "score",
    limit: int | None = None,
    new: bool = False,
    **selected: Unpack[SelectionArguments],
) -> pd.DataFrame:
    """Return the events, with the highest score first, or the earliest with `sort="time"`."""
    from vad.registry.recipes import results_name
    from vad.results.events import select_events
    from vad.results.filter import EventFilter, resolve_verdict

    opened, selection = open_selection(store, **selected)
    name = results_name(opened, recipe, listed(model))
    wanted = EventFilter(
        selection,
        listed(label),
        min_score,
        resolve_verdict(verdict),
        objects=listed(object),
        zones=listed(zone),
        kinds=listed(kind),
    )
    ranked = select_events(opened, wanted, name, limit, new, sort)
    for note in ranked.object_notes():
        warnings.warn(note, stacklevel=2)
    if ranked.undated:
        warnings.warn(f"{ranked.undated} events have no known time, and are left out", stacklevel=2)
    return ranked.events.to_pandas()


def status(store: Location, **selected: Unpack[SelectionArguments]) -> Status:
    """Return each camera's coverage and gaps, and every file with a problem."""
    from vad.results.status import store_status

    return store_status(*open_selection(store, **selected))


def query(store: Location, sql: str, **selected: Unpack[SelectionArguments]) -> pd.DataFrame:
    """Return the result of a DuckDB query over the store's tables."""
    from vad.results.events import select_rows

    return select_rows(*open_selection(store, **selected), sql).to_pandas()
