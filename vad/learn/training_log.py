"""TensorBoard's event files, in a model's folder on disk or in S3."""

import io
import time

from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.record_writer import masked_crc32c
from tensorboardX.summary import scalar

from vad.store import paths
from vad.store.store import Store

WRITE_EVERY_S = 60.0


class TrainingLog:
    """An object cannot be appended to, so each flush adds a file, which TensorBoard follows."""

    def __init__(self, store: Store, model: str, run: str) -> None:
        self._store, self._folder = store, f"{paths.MODELS}/{model}/logs/{run[:8]}"
        self._events: list[Event] = []
        self._written_at = time.monotonic()

    def start(self, step: int) -> None:
        """TensorBoard then drops what an interrupted run logged after its last checkpoint."""
        start = SessionLog(status=SessionLog.START)
        self._events.append(Event(wall_time=time.time(), step=step + 1, session_log=start))

    def add(self, step: int, scalars: dict[str, float]) -> None:
        now = time.time()
        self._events += [
            Event(wall_time=now, step=step, summary=scalar(*s)) for s in scalars.items()
        ]
        if time.monotonic() - self._written_at > WRITE_EVERY_S:
            self.flush()

    def flush(self) -> None:
        if self._events:
            sink = io.BytesIO()
            for event in [
                Event(wall_time=time.time(), file_version="brain.Event:2"),
                *self._events,
            ]:
                data = event.SerializeToString()
                for part in (len(data).to_bytes(8, "little"), data):
                    sink.write(part + int(masked_crc32c(part)).to_bytes(4, "little"))
            self._store.write(
                f"{self._folder}/events.out.tfevents.{time.time():.6f}", sink.getvalue()
            )
        self._events, self._written_at = [], time.monotonic()
