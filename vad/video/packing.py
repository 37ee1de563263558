"""Encodes pictures as video, in one packet each, and decodes or muxes those packets."""

import io
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain
from typing import Any, BinaryIO

import av
import numpy as np
from av.video.reformatter import VideoReformatter

ENCODERS = {"h265": "libx265", "h264": "libx264"}
DECODERS = {"h265": "hevc", "h264": "h264"}
NOMINAL_FPS = 25  # It only steers the quality: each packet's time is kept beside it.
TIMESCALE = 90_000


class PacketEncoder:
    """Encodes each RGB picture as one packet.

    It has no look-ahead and no B-frames, so a decoded frame never depends on a later picture.
    """

    def __init__(self, codec: str, crf: int, width: int, height: int) -> None:
        context: Any = av.CodecContext.create(ENCODERS[codec], "w")
        context.width, context.height, context.pix_fmt = width, height, "yuv420p"
        context.framerate, context.time_base = NOMINAL_FPS, Fraction(1, NOMINAL_FPS)
        context.thread_count = 1
        options = {"preset": "superfast", "tune": "zerolatency", "crf": str(crf)}
        if codec == "h265":
            options["x265-params"] = "log-level=none:pools=none:info=0:repeat-headers=1:open-gop=0"
            if crf == 0:
                options["x265-params"] += ":lossless=1"
        context.options = options
        self._context, self._reformatter, self._count = context, VideoReformatter(), 0

    def encode(self, picture: np.ndarray) -> bytes:
        frame = av.VideoFrame.from_ndarray(picture, "rgb24")
        frame = self._reformatter.reformat(frame, format="yuv420p", threads=1)
        frame.pts, self._count = self._count, self._count + 1
        (packet,) = self._context.encode(frame)
        return bytes(packet)


def decode_packets(packets: Iterable[bytes], codec: str) -> Iterator[np.ndarray]:
    context: Any = av.CodecContext.create(DECODERS[codec], "r")
    context.thread_count, reformatter = 1, VideoReformatter()
    for packet in chain(map(av.Packet, packets), [None]):
        for frame in context.decode(packet):
            yield reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()


def write_mp4(sink: BinaryIO, frames: Iterable[tuple[float, float, bytes]], codec: str) -> None:
    """Mux frames, each given as (start_s, end_s, packet), into an MP4 without re-encoding them."""
    with av.open(sink, "w", format="mp4") as container:
        stream, last = None, -1
        for start_s, end_s, data in frames:
            if stream is None:
                with av.open(io.BytesIO(data), "r", format=DECODERS[codec]) as first:
                    stream = container.add_stream_from_template(first.streams.video[0])
                stream.time_base = Fraction(1, TIMESCALE)
            packet = av.Packet(data)
            packet.stream, packet.time_base = stream, Fraction(1, TIMESCALE)
            packet.pts = packet.dts = last = max(round(start_s * TIMESCALE), last + 1)
            packet.duration = max(1, round((end_s - start_s) * TIMESCALE))
            packet.is_keyframe = _is_keyframe(data, codec)
            container.mux(packet)


def _is_keyframe(data: bytes, codec: str) -> bool:
    """Whether a packet starts with parameter sets, as only `PacketEncoder`'s keyframes do."""
    kind = data[data.index(b"\0\0\1") + 3]
    return kind >> 1 == 32 if codec == "h265" else kind & 31 == 7
