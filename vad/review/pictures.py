"""Still pictures of any moment: small ones from the store, and exact ones from the source."""

import queue
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Self, TypeVar

import cv2
import numpy as np
import pyarrow as pa

from vad.errors import UnreadableVideo
from vad.motion.grid import Box
from vad.review import cutting
from vad.review.source import source_of
from vad.samplers.dfpicker import from_jpeg
from vad.store.outputs import files_of
from vad.store.records import VideoRecord
from vad.store.store import Store
from vad.store.tables import FRAMES, MOTION
from vad.video.decoder_process import DecoderProcess, Heartbeat
from vad.video.excerpt import ROUNDING_S

T = TypeVar("T")

DECODERS = 3
PATIENCE_S = 300.0  # Closing a long clip reads nothing for a while.
THUMBNAIL_SIDE = 448
STILL_REACH_S = 1.0
BOX_COLOUR = (63, 210, 255)


class Pictures:
    """Keeps a few decoders, so that a file that crashes one takes nothing else down."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._decoders = [DecoderProcess(PATIENCE_S) for _ in range(DECODERS)]
        self._idle: queue.LifoQueue[DecoderProcess] = queue.LifoQueue()
        for decoder in self._decoders:
            self._idle.put(decoder)

    def run(self, task: Callable[[Heartbeat], T], path: str) -> T:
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

    def thumbnail(self, record: VideoRecord, time_s: float, box: Box | None) -> bytes:
        """`box` is that of the step which starts then."""
        jpeg, box = self._stored(record, time_s, box) or (
            self.still(record, time_s, THUMBNAIL_SIDE),
            box,
        )
        return _boxed(jpeg, box) if box else jpeg

    def _stored(
        self, record: VideoRecord, time_s: float, box: Box | None
    ) -> tuple[bytes, Box | None] | None:
        """The nearest frame whose window holds the time, and where the motion is in that frame."""
        for sampler, extraction in record.extractions.items():
            index = max(0, sum(chunk.start_s <= time_s for chunk in extraction.plan.chunks) - 1)
            path, motion = (files_of(record, t, sampler).get(index) for t in (FRAMES, MOTION))
            if not path:
                continue
            with suppress(FileNotFoundError):
                frames = self._store.read_columns(path, ["start_s", "end_s", "time_s"])
                taken_s = frames["time_s"].to_numpy()
                if rows := _holding(frames, time_s):
                    row = min(rows, key=lambda row: abs(taken_s[row] - time_s))
                    if jpeg := self._store.read_cells(path, "jpeg", [row])[0]:
                        return jpeg, box and (
                            (motion and self._moved(motion, time_s, taken_s[row])) or box
                        )
        return None

    def _moved(self, path: str, time_s: float, taken_s: float) -> Box | None:
        """The box at `taken_s`, if that is another step."""
        with suppress(FileNotFoundError):
            motion = self._store.read_columns(path, ["start_s", "end_s", "box"])
            if (rows := _holding(motion, taken_s)) and rows != _holding(motion, time_s):
                return tuple(motion["box"][rows[0]].as_py().values())
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for decoder in self._decoders:
            decoder.close()


def _holding(table: pa.Table, time_s: float) -> list[int]:
    time_s += ROUNDING_S
    holds = (table["start_s"].to_numpy() <= time_s) & (time_s < table["end_s"].to_numpy())
    return np.flatnonzero(holds).tolist()


def _boxed(jpeg: bytes, box: Box) -> bytes:
    pixels = from_jpeg(jpeg)[..., ::-1].copy()
    size = np.array(pixels.shape[1::-1]) - 1
    corners = np.rint(np.reshape(box, (2, 2)).clip(0, 1) * size).astype(int).tolist()
    cv2.rectangle(pixels, corners[0], corners[1], BOX_COLOUR, max(1, round(size.max() / 150)))
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, cutting.JPEG_QUALITY])[
        1
    ].tobytes()
