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
    min_score: float = 0.0,
    limit: int | None = None,
    new: bool = False,
    **selected: Unpack[SelectionArguments],
) -> pd.DataFrame:
    """Return the events, with the highest score first."""
    from vad.registry.recipes import results_name
    from vad.results.events import select_events

    opened, selection = open_selection(store, **selected)
    name = results_name(opened, recipe, listed(model))
    ranked = select_events(opened, selection, name, listed(label), min_score, limit, new)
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
