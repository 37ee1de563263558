"""Encodes pictures and sound as H.264 and AAC, which any player or browser opens."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import BinaryIO

import av
import numpy as np
from av.video.frame import PictureType

from vad.video.excerpt import INTERLEAVE_S, Sound
from vad.video.frame import Frame
from vad.video.remux import LONGEST_FRAME_S, TICK

RATE = 48_000
SOUND_SLACK_S = 0.1
AAC_OPTIONS = {"aac_coder": "twoloop"}  # FFmpeg 9's new default can spin for ever on a pure tone.


@dataclass(frozen=True)
class Quality:
    form: str
    codec_options: dict[str, str]
    muxer_options: dict[str, str] = field(default_factory=dict)
    longest_side: int = 4096


COPY = Quality("mp4", {"preset": "veryfast", "crf": "18"}, {"movflags": "faststart"})
RECORDING = Quality("matroska", {"preset": "veryfast", "crf": "21", "bf": "0", "g": "50"})
# In fragments, so that a browser plays the first while the rest are made.
PREVIEW = Quality(
    "mp4",
    {"preset": "ultrafast", "crf": "22", "g": "25", "tune": "zerolatency"},
    {"movflags": "empty_moov+default_base_moof", "frag_duration": "400000", "flush_packets": "1"},
    longest_side=1280,
)


class Transcoder:
    def __init__(self, sink: str | BinaryIO, quality: Quality, has_sound: bool) -> None:
        self._quality = quality
        self._container = av.open(sink, "w", quality.form, container_options=quality.muxer_options)
        self._picture = self._container.add_stream("libx264", 25, quality.codec_options)
        self._picture.time_base = self._picture.codec_context.time_base = TICK
        self._sound: av.AudioStream | None = None
        if has_sound:
            self._sound = self._container.add_stream("aac", RATE, AAC_OPTIONS, layout="mono")
        self._resampler: av.AudioResampler | None = None
        self._sound_make: object = None
        self._last: int | None = None
        self._samples = 0
        self.end_s = 0.0  # Of the pictures so far.

    def write(self, item: Frame | Sound, time_s: float) -> None:
        if isinstance(item, Frame):
            self._write_picture(item, round(time_s / TICK))
            self._fill_with_silence(time_s - INTERLEAVE_S)  # A browser waits for both.
        elif self._last is not None and time_s > self._samples / RATE - SOUND_SLACK_S:
            self._fill_with_silence(time_s)
            make = item.samples.format.name, item.samples.layout.name, item.samples.sample_rate
            if not self._resampler or make != self._sound_make:
                self._resampler, self._sound_make = av.AudioResampler("fltp", "mono", RATE), make
            item.samples.pts = None
            for samples in self._resampler.resample(item.samples):
                self._write_sound(samples)

    def _write_picture(self, frame: Frame, shown: int) -> None:
        stream, codec = self._picture, self._picture.codec_context
        if self._last is None:
            scale = min(1.0, self._quality.longest_side / max(frame.size))
            codec.width, codec.height = (
                max(2, int(n * scale) // 2 * 2) for n in frame.upright_size
            )
        elif shown <= self._last:
            return
        picture = frame.for_encoding(codec.width, codec.height)
        picture.pts, picture.time_base, picture.pict_type = shown, TICK, PictureType.NONE
        self._container.mux(stream.encode(picture))
        interval_s = float((shown - self._last) * TICK) if self._last is not None else 0.04
        self._last, self.end_s = shown, float(shown * TICK) + min(interval_s, LONGEST_FRAME_S)

    def _fill_with_silence(self, until_s: float) -> None:
        while (
            self._sound and (lack := round(until_s * RATE) - self._samples) > SOUND_SLACK_S * RATE
        ):
            zeros = np.zeros((1, min(lack, RATE)), np.float32)
            self._write_sound(av.AudioFrame.from_ndarray(zeros, "fltp", "mono"))

    def _write_sound(self, samples: av.AudioFrame) -> None:
        if self._sound:
            samples.sample_rate, samples.time_base = RATE, Fraction(1, RATE)
            samples.pts = self._samples
            self._samples += samples.samples
            self._container.mux(self._sound.encode(samples))

    def close(self) -> None:
        if self._last is not None:
            self._fill_with_silence(self.end_s)
            self._container.mux(self._picture.encode(None))
            if self._sound:
                self._container.mux(self._sound.encode(None))
        self._container.close()
