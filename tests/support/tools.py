"""Helpers that run the product and read what it stored."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import vad

# Research footage is not part of the project; docs/benchmarks.md says what the folder holds.
FOOTAGE = Path(os.environ.get("VAD_FOOTAGE") or Path(__file__).parents[3] / "shared" / "footage")
needs_footage = pytest.mark.skipif(
    not FOOTAGE.is_dir(), reason="set VAD_FOOTAGE to a folder of the research footage"
)
ORDER = {
    "videos": "video_id",
    "frames": "video_id, time_s",
    "motion": "video_id, start_s",
    "views": "video_id, start_s",
    "features": "video_id, time_s",
    "timelines": "video_id, start_s",
    "events": "event_id",
}


def program(name):
    """Where a program is. Without it a test skips, except in CI, which installs them all."""
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on PATH")
    return path


def command(*arguments):
    return [sys.executable, "-m", "vad", *map(str, arguments)]


def run_vad(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, **options)


def seconds_in_state(store, state):
    """For each video's path, the steps in that state."""
    sql = f"""SELECT path, list(start_s::INT ORDER BY start_s) FILTER (state = '{state}') AS steps
              FROM timelines JOIN videos USING (video_id) GROUP BY path"""
    return {
        row.path: () if row.steps is None else tuple(row.steps)
        for row in vad.query(store, sql).itertuples()
    }


def assert_same_rows(one, other, ignoring=()):
    """An event's `run_id` is not compared, since each store has runs of its own."""
    for table, order in ORDER.items():
        left, right = (
            vad.query(store, f"FROM {table} ORDER BY {order}").drop(
                columns=["run_id", *ignoring], errors="ignore"
            )
            for store in (one, other)
        )
        assert len(left) or table == "events"
        pd.testing.assert_frame_equal(left, right, atol=1e-4, rtol=0, obj=table)


def snapshot(folder):
    """Changes if any file under a folder is written."""
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*") if path.is_file()}


def heed_ctrl_c():
    """For `preexec_fn`: all that a shell starts in the background would ignore it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
