"""A decoded picture with its time. Pixels are converted only when asked for."""

from dataclasses import dataclass

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

# Formats whose first plane is 8-bit luma, which can be read in place.
PLAIN_LUMA = {"gray", "nv12", "nv21"} | {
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
        """The upright brightness plane, averaged down to the given size."""
        picture, turns = self.picture, self._quarter_turns
        if picture.format.name not in PLAIN_LUMA:
            picture = self.reformatter.reformat(picture, format="yuv420p", threads=1)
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
        """The spread of its chroma, in levels of 255. An even tint, as of infrared, has none."""
        picture = self.picture
        if picture.format.name not in PLAIN_LUMA or len(picture.planes) < 3:
            picture = self.reformatter.reformat(picture, 64, 36, "yuv444p", threads=1)
        every = max(1, picture.planes[1].height // 36)
        return float(np.hypot(*(_plane(picture, n)[::every, ::every].std() for n in (1, 2))))

    def rgb(self, width: int, height: int) -> np.ndarray:
        """The upright colour picture, averaged down to the given size."""
        if (turns := self._quarter_turns) % 2:
            width, height = height, width
        small = self.reformatter.reformat(
            self.picture, width, height, "rgb24", interpolation="AREA", threads=1
        )
        return np.ascontiguousarray(np.rot90(small.to_ndarray(), turns), np.uint8)

    def for_encoding(self, width: int, height: int) -> av.VideoFrame:
        """The upright picture at the given size, as every player takes it."""
        picture = self.picture
        if self._quarter_turns:
            picture = av.VideoFrame.from_ndarray(self.rgb(width, height), "rgb24")
        return self.reformatter.reformat(picture, width, height, "yuv420p", dst_color_range="MPEG")


def _plane(picture: av.VideoFrame, number: int) -> np.ndarray:
    plane = picture.planes[number]
    pixels: np.ndarray = np.frombuffer(memoryview(plane), np.uint8)
    return pixels.reshape(-1, plane.line_size)[: plane.height, : plane.width]
