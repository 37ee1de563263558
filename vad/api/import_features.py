"""`vad import` as a function."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from vad.api.arguments import Location, check_numbers
from vad.errors import InputError

if TYPE_CHECKING:
    from vad.maintenance.importing import Import


def import_features(
    features: Location,
    store: Location,
    *,
    name: str = "features",
    frames_per_vector: int | None = None,
    fps: float = 30.0,
    drop_suffix: str = "",
) -> Import:
    """Import precomputed features into a store, for recipes whose encoder is `imported`."""
    from vad.maintenance import importing
    from vad.store.store import Store

    check_numbers(fps=fps)
    if frames_per_vector is not None and frames_per_vector < 1:
        raise InputError(f"--frames-per-vector: should be 1 or more, not {frames_per_vector}")
    opened = Store.open(os.fspath(store), may_be_new=True)
    timing = importing.Timing(fps, frames_per_vector)
    return importing.import_features(os.fspath(features), opened, name, timing, drop_suffix)
