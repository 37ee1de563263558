"""Writes packets into a new file as they are."""

import heapq
import io
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Self

import av

from vad.errors import UnreadableVideo
from vad.video.excerpt import Coded

TICK = Fraction(1, 90_000)
LONGEST_FRAME_S = 2.0
# Many cameras send G.711 sound, which of these only QuickTime and AVI take.
SUFFIXES = {"matroska": ".mkv", "mov": ".mov", "avi": ".avi", "mp4": ".mp4"}


@dataclass(frozen=True)
class Make:
    """Packets of one make can follow each other in one file."""

    picture: tuple[str, str | None, int, int, bytes | None]
    sound: tuple[str, int, int, bytes | None] | None

    @classmethod
    def of(cls, picture: av.VideoStream, sound: av.AudioStream | None) -> Self:
        seen, heard = picture.codec_context, sound.codec_context if sound else None
        return cls(
            (seen.name, seen.pix_fmt, seen.width, seen.height, seen.extradata),
            (heard.name, heard.sample_rate, heard.channels, heard.extradata) if heard else None,
        )

    @property
    def plays_anywhere(self) -> bool:
        codec, pixels, *_ = self.picture
        has_plain_sound = not self.sound or self.sound[0] == "aac"
        return codec == "h264" and pixels in ("yuv420p", "yuvj420p") and has_plain_sound

    @property
    def form(self) -> str:
        """The first container that holds both codecs, or else the picture's."""
        if self.plays_anywhere:
            return "mp4"
        for codecs in ({self.picture[0], *(self.sound or ())[:1]}, {self.picture[0]}):
            if forms := [form for form in SUFFIXES if codecs <= _codecs_of(form)]:
                return forms[0]
        raise UnreadableVideo(f"its codec, {self.picture[0]}, cannot be copied into another file")


@cache
def _codecs_of(form: str) -> set[str]:
    with av.open(io.BytesIO(), "w", format=form) as container:
        return container.supported_codecs


class Remuxer:
    def __init__(self, file: str, picture: av.VideoStream, sound: av.AudioStream | None) -> None:
        form = Make.of(picture, sound).form
        options = {"movflags": "faststart"} if form == "mp4" else {}
        self._container = av.open(file, "w", format=form, container_options=options)
        self._picture = self._container.add_stream_from_template(picture, opaque=True)
        guessed = picture.guessed_rate or Fraction(25)
        rate = Fraction(guessed.numerator, guessed.denominator)
        self._picture.time_base = (
            1 / (4 * rate) if form == "avi" else TICK
        )  # AVI stores every tick.
        self._sound, self._unpacks_sound = None, False
        if sound and sound.codec_context.name in _codecs_of(form):
            self._sound = self._container.add_stream_from_template(sound, opaque=True)
        elif sound:  # It is decoded, which loses nothing.
            heard = sound.codec_context
            layout = "mono" if heard.channels == 1 else "stereo"
            self._sound = self._container.add_stream("pcm_s16le", heard.sample_rate, layout=layout)
            self._unpacks_sound = True
        self._depth = picture.codec_context.reorder_depth
        self._interval = round(1 / TICK / rate)
        self._unused_times: list[int] = []
        self._last_picture: int | None = None
        self._last_sound = -1
        self.end_s = 0.0  # Of the pictures so far.

    def write(self, item: Coded, time_s: float) -> None:
        packet, shown = item.packet, round(time_s / TICK)
        duration = round(item.duration_s / TICK)
        if item.is_sound:
            if not self._sound or shown <= self._last_sound:
                return
            self._last_sound = shown
            if self._unpacks_sound:
                self._write_decoded(self._sound, packet, time_s)
                return
            packet.stream, stored = self._sound, shown
        else:
            stored = self._place_in_order(shown)
            packet.stream, shown, duration = self._picture, max(shown, stored), self._interval
            self.end_s = max(self.end_s, float((shown + duration) * TICK))
        packet.time_base, packet.pts, packet.dts, packet.duration = TICK, shown, stored, duration
        self._container.mux(packet)

    def _write_decoded(self, stream: av.AudioStream, packet: av.Packet, time_s: float) -> None:
        with suppress(av.FFmpegError):
            rate = stream.codec_context.sample_rate
            first = round(time_s * rate)
            for samples in packet.decode():
                assert isinstance(samples, av.AudioFrame)
                samples.pts, samples.time_base = first, Fraction(1, rate)
                first += samples.samples
                self._container.mux(stream.encode(samples))

    def _place_in_order(self, shown: int) -> int:
        """Decoding times are the shown times in order, late by as many frames as are reordered."""
        if self._last_picture is None:
            self._unused_times = [shown - n * self._interval for n in range(self._depth, 0, -1)]
        stored = heapq.heappushpop(self._unused_times, shown)
        if self._last_picture is not None:
            if 0 < (step := stored - self._last_picture) <= LONGEST_FRAME_S / TICK:
                self._interval = step
            stored = max(stored, self._last_picture + 1)
        self._last_picture = stored
        return stored

    def close(self) -> None:
        self._container.close()
