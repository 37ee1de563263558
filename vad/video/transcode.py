"""Encodes pictures and sound as H.264 and AAC, which any player or browser opens."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import BinaryIO

import av
import numpy as np
from av.video.frame import PictureType

from vad.video.excerpt import INTERLEAVE_S, AudioSamples
from vad.video.frame import Frame
from vad.video.remux import LONGEST_FRAME_S, TIME_BASE

SAMPLE_RATE = 48_000
SOUND_SLACK_S = 0.1
AAC_OPTIONS = {"aac_coder": "twoloop"}  # FFmpeg 9's new default can spin for ever on a pure tone.


@dataclass(frozen=True)
class OutputPreset:
    """The container format and the encoder's settings for one use of a transcoded file."""

    container_format: str
    codec_options: dict[str, str]
    muxer_options: dict[str, str] = field(default_factory=dict)
    longest_side: int = 4096


COPY = OutputPreset("mp4", {"preset": "veryfast", "crf": "18"}, {"movflags": "faststart"})
RECORDING = OutputPreset("matroska", {"preset": "veryfast", "crf": "21", "bf": "0", "g": "50"})
# It is a fragmented MP4, so that a browser plays the start while the rest is being encoded.
PREVIEW = OutputPreset(
    "mp4",
    {"preset": "ultrafast", "crf": "22", "g": "25", "tune": "zerolatency"},
    {"movflags": "empty_moov+default_base_moof", "frag_duration": "400000", "flush_packets": "1"},
    longest_side=1280,
)


class Transcoder:
    def __init__(self, sink: str | BinaryIO, quality: OutputPreset, has_sound: bool) -> None:
        self._quality = quality
        self._container = av.open(
            sink, "w", quality.container_format, container_options=quality.muxer_options
        )
        self._picture = self._container.add_stream("libx264", 25, quality.codec_options)
        self._picture.time_base = self._picture.codec_context.time_base = TIME_BASE
        self._sound: av.AudioStream | None = None
        if has_sound:
            self._sound = self._container.add_stream("aac", SAMPLE_RATE, AAC_OPTIONS, layout="mono")
        self._resampler: av.AudioResampler | None = None
        self._sound_format: object = None
        self._last: int | None = None
        self._samples = 0
        self.end_s = 0.0  # Where the video that has been written so far ends.

    def write(self, item: Frame | AudioSamples, time_s: float) -> None:
        if isinstance(item, Frame):
            self._write_picture(item, round(time_s / TIME_BASE))
            self._fill_with_silence(time_s - INTERLEAVE_S)  # A browser stalls without audio.
        elif self._last is not None and time_s > self._samples / SAMPLE_RATE - SOUND_SLACK_S:
            self._fill_with_silence(time_s)
            sound = item.samples
            sound_format = sound.format.name, sound.layout.name, sound.sample_rate
            if not self._resampler or sound_format != self._sound_format:
                self._resampler = av.AudioResampler("fltp", "mono", SAMPLE_RATE)
                self._sound_format = sound_format
            sound.pts = None
            for samples in self._resampler.resample(sound):
                self._write_sound(samples)

    def _write_picture(self, frame: Frame, pts: int) -> None:
        stream, codec = self._picture, self._picture.codec_context
        if self._last is None:
            scale = min(1.0, self._quality.longest_side / max(frame.size))
            codec.width, codec.height = (
                max(2, int(n * scale) // 2 * 2) for n in frame.upright_size
            )
        elif pts <= self._last:
            return
        picture = frame.for_encoding(codec.width, codec.height)
        picture.pts, picture.time_base, picture.pict_type = pts, TIME_BASE, PictureType.NONE
        self._container.mux(stream.encode(picture))
        interval_s = float((pts - self._last) * TIME_BASE) if self._last is not None else 0.04
        self._last, self.end_s = pts, float(pts * TIME_BASE) + min(interval_s, LONGEST_FRAME_S)

    def _fill_with_silence(self, until_s: float) -> None:
        end = round(until_s * SAMPLE_RATE)
        while self._sound and end - self._samples > SOUND_SLACK_S * SAMPLE_RATE:
            zeros = np.zeros((1, min(end - self._samples, SAMPLE_RATE)), np.float32)
            self._write_sound(av.AudioFrame.from_ndarray(zeros, "fltp", "mono"))

    def _write_sound(self, samples: av.AudioFrame) -> None:
        if self._sound:
            samples.sample_rate, samples.time_base = SAMPLE_RATE, Fraction(1, SAMPLE_RATE)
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
