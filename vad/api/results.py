"""`vad events`, `vad status` and `vad query` as functions."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from vad.api.arguments import Location, Part, Several, listed, open_part

if TYPE_CHECKING:
    import pandas as pd

    from vad.results.status import Status


def events(
    store: Location,
    *,
    recipe: str | None = None,
    model: Several = (),
    label: str | Sequence[str] = (),
    min_score: float = 0.0,
    limit: int | None = None,
    new: bool = False,
    **part: Unpack[Part],
) -> pd.DataFrame:
    """Return the events, with the highest score first."""
    from vad.registry.recipes import results_name
    from vad.results.events import select_events

    opened, selection = open_part(store, **part)
    name = results_name(opened, recipe, listed(model))
    ranked = select_events(opened, selection, name, listed(label), min_score, limit, new)
    if ranked.undated:
        warnings.warn(f"{ranked.undated} events have no known time, and are left out", stacklevel=2)
    return ranked.events.to_pandas()


def status(store: Location, **part: Unpack[Part]) -> Status:
    """Return each camera's coverage and gaps, and every file with a problem."""
    from vad.results.status import store_status

    return store_status(*open_part(store, **part))


def query(store: Location, sql: str, **part: Unpack[Part]) -> pd.DataFrame:
    """Return the result of a DuckDB query over the store's tables."""
    from vad.results.events import select_rows

    return select_rows(*open_part(store, **part), sql).to_pandas()
