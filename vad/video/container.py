"""Opens a file's video stream, without following any reference to another file or host."""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol, Self

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.stream import Disposition

from vad.errors import UnreadableVideo, VadError, first_line
from vad.video.limits import MAX_PIXELS, check_picture_size

# Without both allow-lists FFmpeg follows a playlist named .mp4 to other files and hosts.
FORMATS = "mov,matroska,avi,mpegts,mpeg,dhav,hxvs,h264,hevc,m4v,mpegvideo,mjpeg,asf,flv,mxf,ogg,ifv"
OPTIONS = {"fflags": "-genpts", "format_whitelist": FORMATS, "protocol_whitelist": "none"}
PIXEL_LIMIT = {"max_pixels": str(MAX_PIXELS)}  # Probing decodes too, and the size may change later.
# Recorders write titles in their own code pages. PyAV 19 always escapes those, and has no option.
ANY_METADATA: dict[str, Any] = (
    {"metadata_errors": "surrogateescape"} if av.__version__.startswith("18.") else {}
)
RAW_FORMATS = {"h264", "hevc", "m4v", "mpegvideo", "mjpeg"}
RECORDER_CLOCK_FORMATS = {"mpegts", "mpeg", "dhav"}  # They carry the recorder's own clock.
PLAYLIST_PREFIXES = (b"ffconcat", b"#EXTM3U", b"[playlist]", b"v=0")
DURATION_TAG = re.compile(r"(\d{1,6}):(\d\d?):(\d\d?(?:\.\d*)?)")
ASSUMED_FPS = 25.0
FULL_PROBE_BYTES = 5_000_000  # FFmpeg's default.
HEAD_BYTES, MAX_PROBE_BYTES = 64, 64 * 2**20
MAX_ERRORS_IN_A_ROW = 100
MAX_SOUND_PACKETS = 5000


class Seekable(Protocol):
    def read(self, size: int = ..., /) -> bytes: ...
    def seek(self, offset: int, whence: int = ..., /) -> int: ...
    def tell(self) -> int: ...


@dataclass
class OffsetFile:
    """A view of a file that starts at byte `origin`."""

    file: Seekable
    origin: int

    def read(self, size: int = -1) -> bytes:
        return self.file.read(size)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        shift = self.origin if whence == os.SEEK_SET else 0
        return self.file.seek(offset + shift, whence) - self.origin

    def tell(self) -> int:
        return self.file.tell() - self.origin


@dataclass(frozen=True)
class DecoderSettings:
    """The settings of FFmpeg's decoder."""

    nvdec: bool = False
    threads: int = 1  # There is usually one worker to a core.


DEFAULT_DECODING = DecoderSettings()


class VideoStream:
    """An open file and its first video stream that is not cover art.

    `fps` is used only if the file states no frame rate.
    """

    def __init__(
        self,
        file: Seekable,
        fps: float | None = None,
        with_sound: bool = False,
        decoding: DecoderSettings = DEFAULT_DECODING,
        probe_bytes: int = FULL_PROBE_BYTES,
    ) -> None:
        hwaccel = HWAccel("cuda") if decoding.nvdec else None
        self.container = _open(file, hwaccel, probesize=probe_bytes)
        if _lacks_parameters(self.container):
            with self.container:
                needed_bytes = _bytes_to_parameters(self.container)
            self.container = _open(file, hwaccel, probesize=needed_bytes, analyzeduration=2**50)
        stream = picture_stream(self.container)
        if stream is None or stream.codec_context is None:
            self.container.close()
            cause = "it holds no video stream" if stream is None else "its codec is not known"
            raise UnreadableVideo(cause)
        self.stream = stream
        self.decoder = stream.codec_context
        check_picture_size(self.decoder.width, self.decoder.height)
        self.decoder.options = dict(PIXEL_LIMIT)
        self.decoder.thread_count, self.decoder.thread_type = decoding.threads, "FRAME"
        self.format = self.container.format.name.partition(",")[0]
        self.is_raw = self.format in RAW_FORMATS
        self.clock_may_jump = self.format in RECORDER_CLOCK_FORMATS
        self.reorders = bool(self.decoder.has_b_frames)
        # A raw stream's average rate is FFmpeg's default, whatever the stream says.
        stated = self.decoder.framerate or (None if self.is_raw else stream.average_rate)
        if self.format == "mjpeg":
            stated = None
        self.states_no_rate = self.is_raw and not stated
        self.fps = float(stated or fps or ASSUMED_FPS)
        self.demux_error: str | None = None
        self.sound = sound_stream(self.container) if with_sound else None
        # The audio packets that `packets` has read past, for the caller to take.
        self.sound_packets: deque[av.Packet] = deque(maxlen=MAX_SOUND_PACKETS)

    @property
    def declared_duration_s(self) -> float | None:
        """The duration that the header states, or None where FFmpeg could only estimate it."""
        stream = self.stream
        if self.is_raw or self.clock_may_jump or not stream.time_base:
            return None
        if self.format == "avi":
            return float(stream.frames * stream.time_base) or None
        if stream.duration:
            return float(stream.duration * stream.time_base)
        start_s = float((stream.start_time or 0) * stream.time_base)
        if tag := DURATION_TAG.fullmatch(stream.metadata.get("DURATION", "")):
            hours, minutes, seconds = map(float, tag.groups())
            return hours * 3600 + minutes * 60 + seconds - start_s
        if self.container.duration and len(self.container.streams) == 1:
            return self.container.duration / av.time_base - start_s
        return None

    def packets(self) -> Iterator[av.Packet]:
        """Yield the video packets in stored order, skipping what cannot be parsed."""
        errors_in_a_row = 0
        while errors_in_a_row < MAX_ERRORS_IN_A_ROW:
            try:
                for packet in self.container.demux(*filter(None, (self.stream, self.sound))):
                    if packet.size and packet.stream.type == "audio":
                        self.sound_packets.append(packet)
                    elif packet.size:
                        errors_in_a_row = 0
                        yield packet
            except av.FFmpegError as error:
                self.demux_error = first_line(error)
                errors_in_a_row += 1
            except IndexError:
                return  # PyAV 18 raises this at the end of a file in which a new stream appeared.
            else:
                return

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.container.close()


def picture_stream(container: InputContainer) -> av.VideoStream | None:
    streams = container.streams.video
    return next((s for s in streams if not s.disposition & Disposition.attached_pic), None)


def sound_stream(container: InputContainer) -> av.AudioStream | None:
    """The first audio stream that has a sample rate.

    A recorder with no microphone may still announce a stream, which then has none.
    """
    streams = container.streams.audio
    return next((s for s in streams if s.codec_context and s.codec_context.sample_rate), None)


@cache
def check_nvdec() -> None:
    """Raise VadError if NVDEC does not work here, so that no file is blamed for it later."""
    try:
        av.CodecContext.create("h264", "r", HWAccel("cuda"))
    except (av.FFmpegError, RuntimeError, ValueError) as error:
        raise VadError(
            f"on_gpu: this node cannot decode with NVDEC: {first_line(error)}"
        ) from error


def _lacks_parameters(container: InputContainer) -> bool:
    """Whether it is a raw stream whose picture size was not found by probing.

    Only keyframes state the size and the rate, and the stream may start long before its first.
    """
    is_raw = container.format.name in RAW_FORMATS
    return is_raw and not container.streams.video[0].codec_context.width


def _bytes_to_parameters(container: InputContainer) -> int:
    """How many bytes must be probed to reach the stream's second keyframe.

    The stream may have been cut between the first keyframe and its parameter sets.
    """
    needed_bytes = keyframes = 0
    with suppress(av.FFmpegError):
        for packet in container.demux():
            needed_bytes += packet.size
            if packet.is_keyframe:
                keyframes += 1
            if keyframes == 2 or needed_bytes > MAX_PROBE_BYTES:
                break
    return max(needed_bytes, HEAD_BYTES)


def _open(file: Seekable, hwaccel: HWAccel | None, **probing: int) -> InputContainer:
    file.seek(0)
    head = file.read(HEAD_BYTES)
    if not head:
        raise UnreadableVideo("the file is empty")
    # If a raw stream was cut inside a start code, FFmpeg opens it only once that stub is skipped.
    stub = next((len(rest) for rest in (b"\0\1", b"\1") if head.startswith(rest)), 0)
    for origin in sorted({0, stub}):
        # The view also hides the file's name, since FFmpeg trusts an extension over the content.
        nameless: Any = OffsetFile(file, origin)
        nameless.seek(0)
        with suppress(av.FFmpegError):
            return av.open(
                nameless,
                "r",
                options=PIXEL_LIMIT,
                container_options=OPTIONS | {name: str(value) for name, value in probing.items()},
                hwaccel=hwaccel,
                **ANY_METADATA,
            )
    raise UnreadableVideo(_why_unopenable(head))


def _why_unopenable(head: bytes) -> str:
    if head.startswith(PLAYLIST_PREFIXES):
        return "it is a playlist, not a video; playlists are not followed"
    if head[4:8] == b"ftyp":
        return "its MP4 index is missing or damaged; the recording may have stopped early"
    if head.isascii() and head.decode().replace("\n", "").replace("\r", "").isprintable():
        return "it holds text, not video"
    return "it is not in a video format that FFmpeg can read"
