"""Keeps frames at a steady rate, downscaled and coded as video, for methods that need them all."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from vad.motion.pairs import period_index
from vad.samplers.base import ChunkFrames, KeptFrame, Sampler, Side

if TYPE_CHECKING:
    from vad.video.frame import Frame

PERIOD_S = 60.0
MIN_SIDE = 32  # The codecs refuse smaller pictures.
# What is assumed of a source that has not been opened.
USUAL_FPS, USUAL_LONGEST_SIDE, BYTES_PER_PIXEL = 25.0, 1920, 0.01


class SmallCopy(Sampler):
    name: Literal["copy"] = "copy"
    every: Annotated[int, Field(ge=1, le=1000)] = 1  # Keep one in so many source frames.
    most_fps: Annotated[float, Field(ge=0.1)] | None = None
    scale: Annotated[float, Field(gt=0, le=1)] = 1.0
    longest_side: Side = 1920
    codec: Literal["h265", "h264"] = "h265"
    crf: Annotated[int, Field(ge=0, le=51)] = 28  # Zero is lossless.

    @property
    def period_s(self) -> float:
        return PERIOD_S

    def sample(self, frames: ChunkFrames) -> Iterator[KeptFrame]:
        for number, period_frames in groupby(
            frames, lambda frame: period_index(frame.time_s, PERIOD_S)
        ):
            period = None
            for frame in period_frames:
                period = period or _PeriodEncoder(self, frame, (number + 1) * PERIOD_S)
                period.add(frame)
            if period:
                yield from period.kept

    def frames_per_s(self) -> tuple[float, float]:
        rate = min(USUAL_FPS / self.every, self.most_fps or USUAL_FPS)
        return rate, rate

    def bytes_per_frame(self) -> float:
        side = min(USUAL_LONGEST_SIDE * self.scale, self.longest_side)
        return side**2 * 9 / 16 * BYTES_PER_PIXEL * 2 ** ((28 - self.crf) / 6) * self.every**0.5

    def pictures(self, stored: Iterable[bytes]) -> Iterator[np.ndarray]:
        from vad.video.packing import decode_packets

        return decode_packets(stored, self.codec)


class _PeriodEncoder:
    """Encodes one period of the copy.

    Each period has a new video encoder, so the copy is the same wherever the file was cut.
    """

    def __init__(self, options: SmallCopy, first: Frame, end_s: float) -> None:
        from vad.video.packing import PacketEncoder

        self.kept: list[KeptFrame] = []
        self._options, self._end_s = options, end_s
        scale = min(options.scale, options.longest_side / max(first.size))
        width, height = (max(MIN_SIDE, 2 * round(s * scale / 2)) for s in first.upright_size)
        self._size = width, height
        self._encoder = PacketEncoder(options.codec, options.crf, width, height)
        self._frames_since_kept = 0

    def add(self, frame: Frame) -> None:
        """Keep the frame if it is due, and update the window of the last frame that was kept."""
        options, time_s = self._options, frame.time_s
        if self.kept:
            self._frames_since_kept += 1
            last = self.kept[-1]
            is_too_soon = options.most_fps and (time_s - last.time_s) * options.most_fps < 0.99
            is_kept = self._frames_since_kept >= options.every and not is_too_soon
            # A frame stands for the time up to the next that is kept.
            end_s = time_s if is_kept else time_s + (time_s - last.time_s) / self._frames_since_kept
            self.kept[-1] = replace(last, window=(last.time_s, min(end_s, self._end_s)))
            if not is_kept:
                return
        interval_s = 1 / USUAL_FPS
        if self.kept:
            interval_s = (time_s - self.kept[-1].time_s) / self._frames_since_kept
        packet = self._encoder.encode(options.enhanced(frame.rgb(*self._size)))
        window = time_s, min(time_s + interval_s, self._end_s)
        self.kept.append(KeptFrame(time_s, window, None, "copy", packet=packet))
        self._frames_since_kept = 0
