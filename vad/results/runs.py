"""Reads the `runs` table."""

from datetime import datetime, timedelta

from vad.errors import InputError
from vad.store import paths
from vad.store.store import Store

SAME_NIGHT = timedelta(hours=12)


def last_run_began(store: Store, recipe: str | None) -> datetime:
    """When the latest scan or score began.

    If it overlapped earlier runs, or finished what they broke off, it counts from the first.
    """
    began = None
    for name in sorted(store.children(paths.RUNS), reverse=True):
        if name.startswith(".") or not name.endswith(".parquet"):
            continue
        (run,) = store.read_table(f"{paths.RUNS}/{name}").to_pylist()
        if run["command"] == "extract" or recipe not in (None, run["recipe"]):
            continue
        # One file that stays out of reach must not keep every night's events new.
        is_old = began and run["status"] == "incomplete" and began - run["ended_at"] > SAME_NIGHT
        if began and (is_old or (run["status"] == "done" and run["ended_at"] < began)):
            break
        began = run["started_at"]
    if not began:
        raise InputError(f"--new: {store.root} has no record of a scan or score")
    return began
