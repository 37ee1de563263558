"""`vad prune` as a function."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

from vad.api.arguments import CENTURY_S, Location, length_s, open_selection
from vad.errors import InputError

if TYPE_CHECKING:
    from vad.maintenance.prune import Pruned, PrunePlan


def prune(
    store: Location,
    *,
    older_than: str | timedelta,
    everything: bool = False,
    camera: str | Sequence[str] = (),
    trust_clocks: bool = False,
    yes: bool = False,
) -> Pruned:
    """Return what would be deleted of old footage. It is deleted only if `yes` is true."""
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
    """Check the arguments and work out what to delete, without deleting it."""
    from vad.maintenance.prune import PrunePlan

    # A user may mean days by 30, and months by 30m. Read as seconds or minutes, either would
    # delete nearly everything.
    text = older_than if isinstance(older_than, timedelta) else str(older_than).strip()
    if isinstance(text, str) and (text[-1:].isdigit() or text[-1:] in "mM") and text != "0":
        raise InputError(
            f"--older-than {text}: give it in days, weeks or hours, as in 30d, 4w or 12h"
        )
    age = timedelta(seconds=length_s("--older-than", text, 0, CENTURY_S))
    return PrunePlan(*open_selection(store, camera), age, everything, trust_clocks)
