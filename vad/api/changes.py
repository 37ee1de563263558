"""`vad changes` as a function."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from vad.api.arguments import Location, length_s, open_selection
from vad.errors import InputError
from vad.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

    from vad.archive.selection import Bound
    from vad.archive.zones import Polygon
    from vad.review.area_changes import AreaChanges

COLUMNS = [
    *("camera", "change", "before_at", "after_at", "reason", "box"),
    *("before_path", "before_s", "after_path", "after_s", "before_picture", "after_picture"),
]
SHORTEST_STAY_S, LONGEST_STAY_S = 1.0, 3600.0

Area = str | Sequence[Any]


def changes(
    store: Location,
    *,
    camera: str | None = None,
    zone: str | None = None,
    area: Area | None = None,
    since: Bound = None,
    until: Bound = None,
    stay: str | float | timedelta | None = None,
    out: Location | None = None,
) -> pd.DataFrame:
    """Return the lasting changes in a camera's zone, or in an area such as (0.1, 0.5, 0.4, 0.9).

    It warns of the footage that it could not search, and raises InputError if that is all of it.
    """
    import pandas as pd

    found = find_changes(store, camera, zone, area, since, until, stay, out, Progress())
    for line in found.notes:
        warnings.warn(line, stacklevel=2)
    return pd.DataFrame(found.rows, columns=COLUMNS)


def find_changes(
    store: Location,
    camera: str | None,
    zone: str | None,
    area: Area | None,
    since: Bound,
    until: Bound,
    stay: str | float | timedelta | None,
    out: Location | None,
    progress: Progress,
) -> AreaChanges:
    """The changes, with the notes on what could not be searched."""
    from vad.archive.zones import Zone
    from vad.fs import new_folder
    from vad.objects.changes.finder import STAY_S
    from vad.review.area_changes import AreaSearcher, zones_for
    from vad.review.index import ReviewIndex

    if (zone is None) == (area is None):
        raise InputError("give one of --zone NAME and --area x0,y0,x1,y1, as in --area 0,0,1,1")
    zones = [] if area is None else [Zone("", _polygon(area), "watch")]
    stay_s = STAY_S if stay is None else length_s("--stay", stay, SHORTEST_STAY_S, LONGEST_STAY_S)
    opened, selection = open_selection(store, camera or (), since, until)
    folder = None if out is None else new_folder(os.fspath(out))
    index = ReviewIndex(opened)
    if not (timelines := index.selected_timelines(selection)):
        raise InputError(f"{opened.root}: holds no footage to compare")
    if len(cameras := sorted({timeline.camera for timeline in timelines})) > 1:
        raise InputError(f"--camera: give one of {', '.join(cameras[:20])}")
    if zone is not None:
        zones = zones_for(index, timelines[0], zone)
    return AreaSearcher(index, zones, selection, stay_s).search(timelines, folder, progress)


def _polygon(area: Area) -> Polygon:
    import numpy as np

    from vad.archive.zones import parse_polygon

    try:
        return parse_polygon(area if isinstance(area, str) else list(map(str, np.ravel(area))))
    except ValueError as error:
        raise InputError(f"--area: {error}") from error
