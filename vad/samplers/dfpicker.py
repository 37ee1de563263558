"""DFPicker: the frames with most motion in each window of time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Literal

import cv2
import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from vad.motion.change import has_drifted
from vad.motion.differencing import Differencing, ScoredPair
from vad.motion.pairs import period_index
from vad.samplers.base import ChunkFrames, KeptFrame, Sampler, Seconds, Side, Why
from vad.samplers.close_up import SIDE, square_around

if TYPE_CHECKING:
    from vad.video.frame import Frame

JPEG_BYTES_PER_PIXEL = 0.45  # Measured on CCTV footage.


class DFPicker(Sampler):
    """Keeps the frames with most motion in each window, and now and then one without."""

    allows_skipping = True

    name: Literal["dfpicker"] = "dfpicker"
    window_s: Seconds = 2.0
    stride_s: Seconds = 0.2  # From one pair of frames to the next.
    dilation_s: Annotated[float, Field(ge=0.01, le=5)] = 0.2  # Between a pair's two frames.
    keep: PositiveInt = 1
    method: Literal["absdiff", "lucas-kanade"] = "absdiff"
    # A mean over the picture: of grey levels for absdiff, of pixels travelled for Lucas-Kanade.
    threshold: NonNegativeFloat | None = None
    drift_every_s: Seconds = 6.0
    still_every_s: Seconds = 60.0
    longest_side: Side = 448
    close_ups: bool = True  # Also store a crop of the motion, for each frame kept for motion.
    jpeg_quality: Annotated[int, Field(ge=1, le=100)] = 95  # Less changes SigLIP's scores.

    @property
    def differencing(self) -> Differencing:
        return Differencing(self.stride_s, self.dilation_s, self.method, self.threshold)

    @property
    def period_s(self) -> float:
        return self._windows_per_period * self.window_s

    @property
    def _windows_per_period(self) -> int:
        return max(1, round(self.still_every_s / self.window_s))

    def sample(self, frames: ChunkFrames) -> Iterator[KeptFrame]:
        return self.pick(frames.pairs())

    def pictures_per_frame(self) -> int:
        return 2 if self.close_ups else 1

    def frames_per_s(self) -> tuple[float, float]:
        return 1 / self.period_s, self.keep / self.window_s

    def bytes_per_frame(self) -> float:
        pixels = self.longest_side**2 * 9 / 16
        if self.close_ups:
            pixels += SIDE**2
        return pixels * JPEG_BYTES_PER_PIXEL

    def pictures(self, stored: Iterable[bytes]) -> Iterator[np.ndarray]:
        return map(from_jpeg, stored)

    def pick(self, pairs: Iterable[ScoredPair]) -> Iterator[KeptFrame]:
        """Yield the frames to keep of each window, from the scored pairs in order.

        A window without motion yields a frame if it is the first of its period, or if the picture
        has slowly changed since the last frame that was kept.
        """
        last_period, last_kept = None, None
        for window, window_pairs in groupby(
            pairs, lambda p: period_index(p.chosen.time_s, self.window_s)
        ):
            period = window // self._windows_per_period
            if period != last_period:
                last_period, last_kept = period, None
            best, last = self._best(window_pairs)
            why: Why
            if best:
                why = "motion"
            elif last_kept is None:
                why, best = "stillness", [last]
            elif last.chosen.time_s - last_kept.time_s >= self.drift_every_s and has_drifted(
                last_kept.luma, last.chosen.luma
            ):
                why, best = "drift", [last]
            else:
                continue
            span = (window * self.window_s, (window + 1) * self.window_s)
            for pair in sorted(best, key=lambda pair: pair.chosen.time_s):
                jpeg = self._jpeg(pair.chosen.frame)
                close_up = self._close_up(pair) if pair.motion and self.close_ups else None
                yield KeptFrame(pair.chosen.time_s, span, pair.motion, why, jpeg, close_up=close_up)
                last_kept = pair.chosen

    def _jpeg(self, frame: Frame) -> bytes:
        return self._compressed(_downscaled(frame, self.longest_side / max(frame.size)))

    def _close_up(self, pair: ScoredPair) -> bytes:
        frame = pair.chosen.frame
        square = square_around(pair.change.difference, frame.upright_size)
        scale = min(1.0, SIDE / square[2])
        left, top, side = (int(length * scale) for length in square)
        picture = _downscaled(frame, scale)
        return self._compressed(picture[top : top + side + 1, left : left + side + 1])

    def _compressed(self, picture: np.ndarray) -> bytes:
        return to_jpeg(self.enhanced(picture), self.jpeg_quality)

    def _best(self, pairs: Iterable[ScoredPair]) -> tuple[list[ScoredPair], ScoredPair]:
        """A window's `keep` pairs with most motion, and its last pair.

        No other pairs are held, since each holds full-size frames.
        """
        best: dict[float, ScoredPair] = {}
        for pair in pairs:
            rival = best.get(pair.chosen.time_s)
            if pair.motion > (rival.motion if rival else 0):
                best[pair.chosen.time_s] = pair
            if len(best) > self.keep:
                del best[min(best, key=lambda time_s: best[time_s].motion)]
        return list(best.values()), pair


def to_jpeg(picture: np.ndarray, quality: int) -> bytes:
    pixels = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def from_jpeg(jpeg: bytes) -> np.ndarray:
    return np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB))


def _downscaled(frame: Frame, scale: float) -> np.ndarray:
    return frame.rgb(*(max(1, round(side * min(1.0, scale))) for side in frame.upright_size))
