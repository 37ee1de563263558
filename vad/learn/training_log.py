"""Writes TensorBoard's event files into a model's folder, on disk or in S3."""

import tempfile
import time
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar

from vad.store import paths
from vad.store.store import Store

WRITE_EVERY_S = 60.0


class TrainingLog:
    """Collects a run's scalars, and adds a file of them to the store at each flush.

    An object in S3 cannot be appended to, but TensorBoard follows new files as they appear.
    """

    def __init__(self, store: Store, model: str, run: str) -> None:
        self._store, self._folder = store, f"{paths.MODELS}/{model}/logs/{run[:8]}"
        self._events: list[Event] = []
        self._written_at = time.monotonic()

    def start(self, step: int) -> None:
        """Mark a start after `step`, so that TensorBoard drops any later steps logged before."""
        start = SessionLog(status=SessionLog.START)
        self._events.append(Event(wall_time=time.time(), step=step + 1, session_log=start))

    def add(self, step: int, scalars: dict[str, float]) -> None:
        now = time.time()
        for tag, value in scalars.items():
            self._events.append(Event(wall_time=now, step=step, summary=scalar(tag, value)))
        if time.monotonic() - self._written_at > WRITE_EVERY_S:
            self.flush()

    def flush(self) -> None:
        if self._events:
            # TensorBoard reads files in name order, and the writer's names have only whole seconds.
            name = f"events.out.tfevents.{time.time():.6f}"
            self._store.write(f"{self._folder}/{name}", _event_file(self._events))
        self._events, self._written_at = [], time.monotonic()


def _event_file(events: list[Event]) -> bytes:
    # Through a local file, since tensorboardX's S3 client ignores the store's settings.
    with tempfile.TemporaryDirectory(prefix="vad-log-") as folder:
        writer = EventsWriter(str(Path(folder, "events")))
        for event in events:
            writer.write_event(event)
        writer.close()
        (file,) = Path(folder).iterdir()
        return file.read_bytes()
