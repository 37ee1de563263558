"""Still pictures of any moment: small ones from the store, and exact ones from the source."""

import queue
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Self, TypeVar

import numpy as np

from vad.errors import UnreadableVideo
from vad.review import cutting
from vad.review.source import source_of
from vad.stages.decoder_process import DecoderProcess, Pulse
from vad.store import paths
from vad.store.records import VideoRecord
from vad.store.store import Store

T = TypeVar("T")

DECODERS = 3
PATIENCE_S = 300.0  # Closing a long clip reads nothing for a while.
THUMBNAIL_SIDE = 448
STILL_REACH_S = 1.0


class Pictures:
    """Keeps a few decoders, so that a file that crashes one takes nothing else down."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._decoders = [DecoderProcess(PATIENCE_S) for _ in range(DECODERS)]
        self._idle: queue.LifoQueue[DecoderProcess] = queue.LifoQueue()
        for decoder in self._decoders:
            self._idle.put(decoder)

    def run(self, task: Callable[[Pulse], T], path: str) -> T:
        decoder = self._idle.get()
        try:
            return decoder.run(task)
        except UnreadableVideo as error:
            raise UnreadableVideo(f"{path}: {error}") from error
        finally:
            self._idle.put(decoder)

    def still(self, record: VideoRecord, time_s: float, longest_side: int) -> bytes:
        source = source_of(self._store, record, time_s, time_s + STILL_REACH_S)
        return self.run(partial(cutting.still, source, longest_side), record.path)

    def thumbnail(self, record: VideoRecord, time_s: float) -> bytes:
        return self._stored(record, time_s) or self.still(record, time_s, THUMBNAIL_SIDE)

    def _stored(self, record: VideoRecord, time_s: float) -> bytes | None:
        """The nearest frame whose window holds the time."""
        for sampler, extraction in record.extractions.items():
            index = sum(chunk.start_s <= time_s for chunk in extraction.plan.chunks) - 1
            path = paths.chunk("frames", sampler, record.video_id, max(0, index))
            with suppress(FileNotFoundError):
                times = self._store.read_columns(path, ["time_s", "start_s", "end_s"])
                taken_s, starts_s, ends_s = (column.to_numpy() for column in times.columns)
                if len(rows := np.flatnonzero((starts_s <= time_s + 1e-4) & (time_s < ends_s))):
                    row = int(rows[np.abs(taken_s[rows] - time_s).argmin()])
                    if jpeg := self._store.read_cells(path, "jpeg", [row])[0]:
                        return jpeg
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for decoder in self._decoders:
            decoder.close()
