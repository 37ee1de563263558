"""Images of any moment: thumbnails from the store, and exact frames from the source."""

import queue
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Self, TypeVar

import cv2
import numpy as np
import pyarrow as pa

from vad.errors import UnreadableVideo, VadError
from vad.motion.grid import Box
from vad.review.media import clips
from vad.review.media.source import source_of
from vad.samplers.dfpicker import from_jpeg
from vad.store.outputs import files_of
from vad.store.records import VideoRecord
from vad.store.store import Store
from vad.store.tables import FRAMES, MOTION
from vad.video.decoder_process import DecoderProcess, Heartbeat
from vad.video.excerpt import ROUNDING_S

T = TypeVar("T")

DECODERS = 3
STALL_TIMEOUT_S = 300.0  # Closing a long clip reads nothing for a while.
THUMBNAIL_SIDE = 448
STILL_EXCERPT_S = 1.0
BOX_COLOUR = (63, 210, 255)


class MediaDecoder:
    """Reads source footage in a few child processes, so that a bad file crashes only one."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._decoders = [DecoderProcess(STALL_TIMEOUT_S) for _ in range(DECODERS)]
        self._idle: queue.LifoQueue[DecoderProcess] = queue.LifoQueue()
        for decoder in self._decoders:
            self._idle.put(decoder)

    def run(self, task: Callable[[Heartbeat], T], path: str) -> T:
        """The result of a task, run in the next idle process. `path` names the file in errors."""
        decoder = self._idle.get()
        try:
            return decoder.run(task)
        except UnreadableVideo as error:
            raise UnreadableVideo(f"{path}: {error}") from error
        finally:
            self._idle.put(decoder)

    def still(self, record: VideoRecord, time_s: float, longest_side: int) -> bytes:
        """The source's frame at that time, as a JPEG."""
        source = source_of(self._store, record, time_s, time_s + STILL_EXCERPT_S)
        return self.run(partial(clips.still, source, longest_side), record.path)

    def thumbnail(self, record: VideoRecord, time_s: float, box: Box | None) -> bytes:
        """A small JPEG of that time, with its step's `box` drawn on it.

        It is a stored frame if there is one, so that the source is not needed.
        """
        if stored := self._stored_frame(record, time_s, box):
            jpeg, box = stored
        else:
            jpeg = self.still(record, time_s, THUMBNAIL_SIDE)
        return draw_box(jpeg, box) if box else jpeg

    def boxed_still(self, record: VideoRecord, time_s: float, box: Box | None) -> bytes:
        """A small JPEG of that time, with one object's `box` drawn on it.

        The box fits only that very frame. Without the source, it is the `thumbnail`.
        """
        try:
            jpeg = self.still(record, time_s, THUMBNAIL_SIDE)
        except VadError:
            return self.thumbnail(record, time_s, box)
        return draw_box(jpeg, box) if box else jpeg

    def _stored_frame(
        self, record: VideoRecord, time_s: float, box: Box | None
    ) -> tuple[bytes, Box | None] | None:
        """The nearest stored JPEG whose window holds the time, and the box to draw on it."""
        for pass_key, extraction in record.extractions.items():
            index = max(0, sum(chunk.start_s <= time_s for chunk in extraction.plan.chunks) - 1)
            path, motion = (files_of(record, t, pass_key).get(index) for t in (FRAMES, MOTION))
            if not path:
                continue
            with suppress(FileNotFoundError):
                frames = self._store.read_columns(path, ["start_s", "end_s", "time_s"])
                taken_s = frames["time_s"].to_numpy()
                if rows := _rows_at(frames, time_s):
                    row = min(rows, key=lambda row: abs(taken_s[row] - time_s))
                    if jpeg := self._store.read_cells(path, "jpeg", [row])[0]:
                        if box and motion:
                            box = self._box_of_frame(motion, time_s, taken_s[row]) or box
                        return jpeg, box
        return None

    def _box_of_frame(self, path: str, time_s: float, taken_s: float) -> Box | None:
        """The box of the motion at `taken_s`, or None if that is the same step as `time_s`."""
        with suppress(FileNotFoundError):
            motion = self._store.read_columns(path, ["start_s", "end_s", "box"])
            if (rows := _rows_at(motion, taken_s)) and rows != _rows_at(motion, time_s):
                return tuple(motion["box"][rows[0]].as_py().values())
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for decoder in self._decoders:
            decoder.close()


def _rows_at(table: pa.Table, time_s: float) -> list[int]:
    """The rows whose span holds the time."""
    time_s += ROUNDING_S
    holds = (table["start_s"].to_numpy() <= time_s) & (time_s < table["end_s"].to_numpy())
    return np.flatnonzero(holds).tolist()


def draw_box(jpeg: bytes, box: Box) -> bytes:
    """The JPEG with a box drawn on it."""
    pixels = from_jpeg(jpeg)[..., ::-1].copy()
    size = np.array(pixels.shape[1::-1]) - 1
    corners = np.rint(np.reshape(box, (2, 2)).clip(0, 1) * size).astype(int).tolist()
    cv2.rectangle(pixels, corners[0], corners[1], BOX_COLOUR, max(1, round(size.max() / 150)))
    return clips.bgr_to_jpeg(pixels)
