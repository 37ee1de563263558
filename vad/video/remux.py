"""Copies packets into a new file without re-encoding them."""

import heapq
import io
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Self

import av

from vad.errors import UnreadableVideo
from vad.video.excerpt import MediaPacket

TIME_BASE = Fraction(1, 90_000)
LONGEST_FRAME_S = 2.0
# Many cameras send G.711 sound, which of these only QuickTime and AVI take.
SUFFIXES = {"matroska": ".mkv", "mov": ".mov", "avi": ".avi", "mp4": ".mp4"}


@dataclass(frozen=True)
class CodecParameters:
    """The codec parameters of a video stream and of its audio.

    Packets with equal parameters can follow each other in one file.
    """

    picture: tuple[str, str | None, int, int, bytes | None]
    sound: tuple[str, int, int, bytes | None] | None

    @classmethod
    def of(cls, picture: av.VideoStream, sound: av.AudioStream | None) -> Self:
        video, audio = picture.codec_context, sound.codec_context if sound else None
        return cls(
            (video.name, video.pix_fmt, video.width, video.height, video.extradata),
            (audio.name, audio.sample_rate, audio.channels, audio.extradata) if audio else None,
        )

    @property
    def plays_anywhere(self) -> bool:
        codec, pixels, *_ = self.picture
        has_plain_sound = not self.sound or self.sound[0] == "aac"
        return codec == "h264" and pixels in ("yuv420p", "yuvj420p") and has_plain_sound

    @property
    def container_format(self) -> str:
        """The first container format that can hold both codecs, or failing that the video's."""
        if self.plays_anywhere:
            return "mp4"
        for codecs in ({self.picture[0], *(self.sound or ())[:1]}, {self.picture[0]}):
            if forms := [
                container_format
                for container_format in SUFFIXES
                if codecs <= _codecs_of(container_format)
            ]:
                return forms[0]
        raise UnreadableVideo(f"its codec, {self.picture[0]}, cannot be copied into another file")


@cache
def _codecs_of(container_format: str) -> set[str]:
    with av.open(io.BytesIO(), "w", format=container_format) as container:
        return container.supported_codecs


class Remuxer:
    def __init__(self, file: str, picture: av.VideoStream, sound: av.AudioStream | None) -> None:
        container_format = CodecParameters.of(picture, sound).container_format
        options = {"movflags": "faststart"} if container_format == "mp4" else {}
        self._container = av.open(file, "w", format=container_format, container_options=options)
        self._picture = self._container.add_stream_from_template(picture, opaque=True)
        guessed = picture.guessed_rate or Fraction(25)
        rate = Fraction(guessed.numerator, guessed.denominator)
        # AVI stores an entry for every unit of its time base, so a fine one would bloat the file.
        self._picture.time_base = 1 / (4 * rate) if container_format == "avi" else TIME_BASE
        self._sound, self._decodes_sound = None, False
        if sound and sound.codec_context.name in _codecs_of(container_format):
            self._sound = self._container.add_stream_from_template(sound, opaque=True)
        elif sound:  # The container cannot hold its codec, so it is stored as lossless PCM.
            audio = sound.codec_context
            layout = "mono" if audio.channels == 1 else "stereo"
            self._sound = self._container.add_stream("pcm_s16le", audio.sample_rate, layout=layout)
            self._decodes_sound = True
        self._reorder_depth = picture.codec_context.reorder_depth
        self._interval = round(1 / TIME_BASE / rate)
        self._unused_times: list[int] = []
        self._last_picture: int | None = None
        self._last_sound = -1
        self.end_s = 0.0  # Where the video that has been written so far ends.

    def write(self, item: MediaPacket, time_s: float) -> None:
        packet, pts = item.packet, round(time_s / TIME_BASE)
        duration = round(item.duration_s / TIME_BASE)
        if item.is_sound:
            if not self._sound or pts <= self._last_sound:
                return
            self._last_sound = pts
            if self._decodes_sound:
                self._write_decoded(self._sound, packet, time_s)
                return
            packet.stream, dts = self._sound, pts
        else:
            dts = self._next_dts(pts)
            packet.stream, pts, duration = self._picture, max(pts, dts), self._interval
            self.end_s = max(self.end_s, float((pts + duration) * TIME_BASE))
        packet.time_base, packet.pts, packet.dts, packet.duration = TIME_BASE, pts, dts, duration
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

    def _next_dts(self, pts: int) -> int:
        """The dts for a packet with this pts.

        Decoding times are the presentation times in order, delayed by the stream's reorder depth.
        """
        if self._last_picture is None:
            self._unused_times = [
                pts - n * self._interval for n in range(self._reorder_depth, 0, -1)
            ]
        dts = heapq.heappushpop(self._unused_times, pts)
        if self._last_picture is not None:
            step = dts - self._last_picture
            if 0 < step <= LONGEST_FRAME_S / TIME_BASE:
                self._interval = step
            dts = max(dts, self._last_picture + 1)
        self._last_picture = dts
        return dts

    def close(self) -> None:
        self._container.close()
