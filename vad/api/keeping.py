"""`watch` and `prune`, as functions."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vad.api.arguments import Location, Several, length_s, listed, open_part
from vad.errors import InputError

if TYPE_CHECKING:
    from vad.maintenance.prune import Pruned, PrunePlan
    from vad.progress import Progress
    from vad.recipe import Settings

SEGMENT_S = (2.0, 300.0)
CENTURY_S = 100 * 366 * 86_400.0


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
    model: Several = (),
    settings: Settings = (),
    progress: Progress | None = None,
    stop: threading.Event | None = None,
) -> Iterator[dict[str, Any]]:
    """Record and scan a stream for as long as the result is iterated, or until `stop` is set."""
    from vad.archive.cameras_file import CamerasFile
    from vad.live import watch as live
    from vad.live.address import Address
    from vad.progress import Progress
    from vad.registry.jobs import jobs_for
    from vad.store.store import Store
    from vad.yaml_file import read_bytes

    address = Address.parse(os.fspath(url), proxy, insecure)
    if not (name := " ".join((address.camera if camera is None else camera).split())):
        raise InputError("--camera: is empty; give the camera a name")
    if text := read_bytes(Path(cameras_file)) if cameras_file else None:
        CamerasFile.parse(text, cameras_file)
    asked = live.Watching(
        address,
        name,
        segment_s=length_s("--segment", segment, *SEGMENT_S),
        say=(progress or Progress()).say,
        cameras_text=text or None,
        duration_s=None if duration is None else length_s("--duration", duration, 1, CENTURY_S),
        stop=stop or threading.Event(),
    )
    opened = Store.open(os.fspath(store), may_be_new=True, timezone=timezone)
    return live.watch(jobs_for(opened, recipe, listed(model), settings, scores=True), asked)


def prune(
    store: Location,
    *,
    older_than: str | timedelta,
    everything: bool = False,
    camera: str | Sequence[str] = (),
    trust_clocks: bool = False,
    yes: bool = False,
) -> Pruned:
    """Say what would be removed of old footage and, only with `yes`, remove it."""
    plan = plan_pruning(store, older_than, everything, camera, trust_clocks)
    if yes:
        plan.carry_out()
    return plan.summary


def plan_pruning(
    store: Location,
    older_than: str | timedelta,
    everything: bool,
    camera: str | Sequence[str],
    trust_clocks: bool = False,
) -> PrunePlan:
    from vad.maintenance.prune import PrunePlan

    # A bare 30 may mean days, and 30m months. Taken for less, either would delete nearly all.
    text = older_than if isinstance(older_than, timedelta) else str(older_than).strip()
    if isinstance(text, str) and (text[-1:].isdigit() or text[-1:] in "mM") and text != "0":
        raise InputError(
            f"--older-than {text}: give it in days, weeks or hours, as in 30d, 4w or 12h"
        )
    age = timedelta(seconds=length_s("--older-than", text, 0, CENTURY_S))
    return PrunePlan(*open_part(store, camera), age, everything, trust_clocks)
