"""Reads a folder of numbered pictures as a video. A picture's number gives its time."""

import math
from collections.abc import Callable, Iterator

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from vad.errors import UnreadableVideo
from vad.fs.base import FileInfo
from vad.fs.image_folder import ImageFolder
from vad.video.container import ASSUMED_FPS
from vad.video.frame import Frame
from vad.video.spans import Chunk, ChunkPlan, Coverage, Header


def header_of(folder: ImageFolder, fps: float | None) -> Header:
    rate = fps or ASSUMED_FPS
    return Header(folder.frame_count / rate, True, rate, stream_clock=None, created=None)


def plan_of(folder: ImageFolder, chunk_s: float, fps: float | None) -> ChunkPlan:
    duration_s = folder.frame_count / (fps or ASSUMED_FPS)
    starts = [index * chunk_s for index in range(max(1, round(duration_s / chunk_s)))]
    return ChunkPlan(list(map(Chunk, starts, [*starts[1:], None])), duration_s)


class ImageReader:
    """Iterates over one chunk of a folder's pictures, with the same interface as `ChunkReader`."""

    def __init__(
        self,
        folder: ImageFolder,
        chunk: Chunk,
        margin_s: float,
        fps: float | None,
        read: Callable[[FileInfo], bytes],
    ) -> None:
        self._folder, self._chunk, self._margin_s, self._read = folder, chunk, margin_s, read
        self._fps = fps or ASSUMED_FPS
        self.coverage = Coverage(end_s=chunk.end_s or folder.frame_count / self._fps)

    def __iter__(self) -> Iterator[Frame]:
        reformatter, chunk, fps = VideoReformatter(), self._chunk, self._fps
        first = max(0, math.floor((chunk.start_s - self._margin_s) * fps))
        end = math.ceil((self.coverage.end_s + self._margin_s) * fps) + 1
        for number in range(first, min(end, self._folder.frame_count)):
            time_s, file = round(number / fps, 9), self._folder.pictures.get(number)
            data = np.frombuffer(self._read(file) if file else b"", np.uint8)
            try:
                pixels = cv2.imdecode(data, cv2.IMREAD_COLOR_RGB) if len(data) else None
            except cv2.error as error:  # `start_child` gives OpenCV the limit on pixels.
                if "validateInputImageSize" not in str(error):
                    raise
                raise UnreadableVideo("a picture is over the limit of 100 megapixels") from error
            if pixels is not None:
                if chunk.holds(time_s):
                    self.coverage.frame_count += 1
                picture = av.VideoFrame.from_ndarray(np.asarray(pixels, np.uint8), "rgb24")
                yield Frame(time_s, picture, reformatter)
            elif chunk.holds(time_s):
                self._note_lost(number, file)

    def _note_lost(self, number: int, file: FileInfo | None) -> None:
        missing = self.coverage.missing
        start_s, end_s = (round(n / self._fps, 6) for n in (number, number + 1))
        if missing and missing[-1][1] == start_s:
            start_s = missing.pop()[0]
        missing.append((start_s, min(end_s, self.coverage.end_s)))
        name = file.uri.rpartition("/")[2] if file else None
        cause = f"{name} is not a readable picture" if name else f"picture {number + 1} is absent"
        self.coverage.damage = self.coverage.damage or cause
