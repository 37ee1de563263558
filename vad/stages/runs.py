"""The record that each run leaves, and which events it found."""

import json
import platform
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from typing import Any

import pyarrow as pa

from vad.errors import InputError, StorageError, first_line
from vad.stages.job import Job
from vad.stages.request import Request
from vad.stages.summary import Summary
from vad.store import paths, schemas
from vad.store.store import Store

PACKAGES = ["vad", "av", "ray", "torch", "transformers", "opencv-python-headless", "pyarrow"]
SAME_NIGHT = timedelta(hours=12)


class RunRecord:
    """Is written as the run starts, so that one that is killed leaves it too."""

    def __init__(self, job: Job, request: Request, started: datetime) -> None:
        self._store = job.store.unfenced()
        selection, listing = request.selection, request.listing
        options = {
            "camera": list(selection.cameras),
            "times": selection.describe_times(),
            "model": job.models,
            **{n: getattr(request, n) for n in ("settle_s", "fps", "retry_unreadable", "rescore")},
        }
        self._stage_s: dict[str, float] = defaultdict(float)
        self._row: dict[str, Any] = {
            "run_id": f"{started:%Y%m%dT%H%M%S%f}-{uuid.uuid4().hex[:6]}",
            "command": "score" if not listing else "scan" if request.scores else "extract",
            "source": listing.folder if listing else None,
            "recipe": job.recipe.name,
            "status": "unfinished",
            "started_at": started,
            "options": json.dumps(options),
            "settings": job.recipe.model_dump_json(),
            "versions": {"python": platform.python_version(), **dict(_versions())},
        }
        self._stage_s["list"] = request.listed_in_s
        self._write()

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            self._stage_s[stage] += time.monotonic() - started

    def finish(self, summary: Summary, cpus: int) -> None:
        counts = ("videos", "hours", "decoded_hours", "scored_videos", "newly_unreadable", "events")
        self._row |= {name: getattr(summary, name) for name in counts}
        self._row |= {"cpus": cpus, "unfinished_videos": len(summary.unfinished)}
        if summary.unfinished:
            self._end("incomplete")
        elif summary.read_nothing:
            self._row["error"] = "no file could be read"
            self._end("failed")
        else:
            self._end("done")

    def fail(self, error: BaseException) -> None:
        self._row["error"] = first_line(error) if isinstance(error, Exception) else None
        with suppress(StorageError):  # That may be the very cause.
            self._end("failed" if isinstance(error, Exception) else "stopped")

    def _end(self, status: str) -> None:
        self._row |= {"status": status, "ended_at": datetime.now(UTC)}
        self._write()

    def _write(self) -> None:
        row = self._row | {"stage_s": {name: round(s, 2) for name, s in self._stage_s.items()}}
        self._store.write_table(
            paths.run(self._row["run_id"]), pa.Table.from_pylist([row], schemas.RUNS)
        )


def _versions() -> Iterator[tuple[str, str]]:
    for package in PACKAGES:
        with suppress(ImportError):
            yield package, version(package)


def last_run_began(store: Store, recipe: str | None) -> datetime:
    """A run that overlaps others, or finishes what they broke off, counts from the first."""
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
