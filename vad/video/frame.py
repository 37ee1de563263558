"""A decoded picture with its time. Pixels are converted only when asked for."""

from dataclasses import dataclass
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from vad.errors import UnreadableVideo, first_line

INTERLEAVED_CHROMA = {"nv12", "nv21"}  # NVDEC gives these.
# Formats whose first plane is 8-bit luma, which can be read in place.
PLAIN_LUMA = {"gray", *INTERLEAVED_CHROMA} | {
    f"yuv{full_range}{chroma}p" for full_range in ("", "j") for chroma in (411, 420, 422, 444)
}


@dataclass(frozen=True)
class Frame:
    time_s: float
    picture: av.VideoFrame
    reformatter: VideoReformatter
    follows_skip: bool = False  # The frames just before it were not decoded.

    @property
    def size(self) -> tuple[int, int]:
        return self.picture.width, self.picture.height

    @property
    def upright_size(self) -> tuple[int, int]:
        return self.size[::-1] if self._quarter_turns % 2 else self.size

    @property
    def _quarter_turns(self) -> int:
        return round(self.picture.rotation / 90) % 4

    def luma(self, width: int, height: int) -> np.ndarray:
        """The upright brightness plane, averaged down to a uint8 array of shape (height, width)."""
        picture, turns = self.picture, self._quarter_turns
        if picture.format.name not in PLAIN_LUMA:
            picture = self._converted(picture, format="yuv420p", threads=1)
        pixels = _plane(picture, 0)
        if turns % 2:
            width, height = height, width
        # OpenCV halves a picture several times faster than it shrinks by any other factor.
        while pixels.shape[0] >= 2 * height and pixels.shape[1] >= 2 * width:
            rows, columns = pixels.shape[0] // 2, pixels.shape[1] // 2
            even = pixels[: 2 * rows, : 2 * columns]
            pixels = cv2.resize(even, (columns, rows), interpolation=cv2.INTER_AREA)
        pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR)
        return np.ascontiguousarray(np.rot90(pixels, turns))

    def colour(self) -> float:
        """How colourful it is: the standard deviation of its chroma, in levels of 255.

        An even tint, such as that of an infrared picture, gives zero.
        """
        picture = self.picture
        if picture.format.name not in PLAIN_LUMA or len(picture.planes) == 1:
            picture = self._converted(picture, 64, 36, "yuv444p", threads=1)
        if picture.format.name in INTERLEAVED_CHROMA:
            both = _plane(picture, 1, bytes_per_pixel=2)
            chroma = both[:, 0::2], both[:, 1::2]
        else:
            chroma = _plane(picture, 1), _plane(picture, 2)
        every = max(1, picture.planes[1].height // 36)
        return float(np.hypot(*(plane[::every, ::every].std() for plane in chroma)))

    def rgb(self, width: int, height: int) -> np.ndarray:
        """The upright picture, averaged down to a uint8 array of shape (height, width, RGB)."""
        turns = self._quarter_turns
        if turns % 2:
            width, height = height, width
        small = self._converted(
            self.picture, width, height, "rgb24", interpolation="AREA", threads=1
        )
        return np.ascontiguousarray(np.rot90(small.to_ndarray(), turns), np.uint8)

    def for_encoding(self, width: int, height: int) -> av.VideoFrame:
        """The upright picture at this size, in limited-range yuv420p, which any player takes."""
        picture = self.picture
        if self._quarter_turns:
            picture = av.VideoFrame.from_ndarray(self.rgb(width, height), "rgb24")
        return self._converted(picture, width, height, "yuv420p", dst_color_range="MPEG")

    def _converted(self, picture: av.VideoFrame, *target: Any, **options: Any) -> av.VideoFrame:
        """Reformat the picture, and raise UnreadableVideo if FFmpeg cannot.

        A damaged header can name a colour space that FFmpeg decodes but cannot convert.
        """
        try:
            return self.reformatter.reformat(picture, *target, **options)
        except av.error.MemoryError:
            raise
        except av.FFmpegError as error:
            raise UnreadableVideo(f"its pixels cannot be converted: {first_line(error)}") from error


def _plane(picture: av.VideoFrame, number: int, bytes_per_pixel: int = 1) -> np.ndarray:
    plane = picture.planes[number]
    pixels: np.ndarray = np.frombuffer(memoryview(plane), np.uint8)
    return pixels.reshape(-1, plane.line_size)[: plane.height, : plane.width * bytes_per_pixel]
