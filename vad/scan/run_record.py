"""The row that each run leaves in the `runs` table."""

import json
import platform
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import pyarrow as pa

from vad.errors import StorageError, first_line
from vad.scan.request import Request
from vad.scan.summary import Summary
from vad.stages.job import Job
from vad.store import paths, schemas

PACKAGES = ["vad", "av", "ray", "torch", "transformers", "opencv-python-headless", "pyarrow"]


class RunRecord:
    """A run's row. It is written as the run starts, so that a killed run leaves one too."""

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
        self.run_id = f"{started:%Y%m%dT%H%M%S%f}-{uuid.uuid4().hex[:6]}"
        self._row: dict[str, Any] = {
            "run_id": self.run_id,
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
        self._store.write_table(paths.run(self.run_id), pa.Table.from_pylist([row], schemas.RUNS))


def _versions() -> Iterator[tuple[str, str]]:
    for package in PACKAGES:
        with suppress(ImportError):
            yield package, version(package)
