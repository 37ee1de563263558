"""`vad watch` as a function."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vad.api.arguments import CENTURY_S, Location, Locations, length_s, listed
from vad.errors import InputError

if TYPE_CHECKING:
    from vad.progress import Progress
    from vad.recipe import Settings

SEGMENT_RANGE_S = (2.0, 300.0)


def watch(
    url: Location,
    store: Location,
    *,
    camera: str | None = None,
    segment: str | float | timedelta = 20.0,
    duration: str | float | timedelta | None = None,
    proxy: str | None = None,
    insecure: bool = False,
    cameras_file: str | Path | None = None,
    timezone: str | None = None,
    recipe: str | Path | None = None,
    model: Locations = (),
    settings: Settings = (),
    progress: Progress | None = None,
    stop: threading.Event | None = None,
) -> Iterator[dict[str, Any]]:
    """Record and scan a stream, and yield a dictionary as each event starts, grows or ends.

    It runs for as long as the result is iterated, or until `stop` is set or `duration` is over.
    """
    from vad.archive.cameras_file import CamerasFile
    from vad.live import watch as live
    from vad.live.address import Address
    from vad.progress import Progress
    from vad.registry.jobs import jobs_for
    from vad.store.store import Store
    from vad.yaml_file import read_bytes

    address = Address.parse(os.fspath(url), proxy, insecure)
    name = " ".join((address.default_camera if camera is None else camera).split())
    if not name:
        raise InputError("--camera: is empty; give the camera a name")
    text = read_bytes(Path(cameras_file)) if cameras_file else None
    if text:
        CamerasFile.parse(text, cameras_file)  # Refuses a bad file before it is stored.
    request = live.WatchRequest(
        address,
        name,
        segment_s=length_s("--segment", segment, *SEGMENT_RANGE_S),
        say=(progress or Progress()).say,
        cameras_text=text or None,
        duration_s=None if duration is None else length_s("--duration", duration, 1, CENTURY_S),
        stop=stop or threading.Event(),
    )
    opened = Store.open(os.fspath(store), may_be_new=True, timezone=timezone)
    return live.watch(jobs_for(opened, recipe, listed(model), settings, scores=True), request)
