"""`vad copies` as a function."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from vad.api.arguments import Location, SelectionArguments, listed, open_selection

if TYPE_CHECKING:
    from vad.recipe import Settings
    from vad.results.copies import Copy


def copies(
    store: Location,
    out: Location,
    *,
    recipe: str | Path | None = None,
    model: Location | None = None,
    settings: Settings = (),
    **selected: Unpack[SelectionArguments],
) -> list[Copy]:
    """Write the small copies that a recipe has made, by default `bilstm`, as MP4 files."""
    from vad.registry.jobs import jobs_for
    from vad.results.copies import write_copies

    opened, selection = open_selection(store, **selected)
    recipe = recipe or (None if model else "bilstm")
    (job,) = jobs_for(opened, recipe, listed(model or ()), settings, scores=False)
    return write_copies(job, selection, os.fspath(out))
