"""Reads the video and audio packets of part of a file, with their true times."""

import heapq
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain

import av
from av.video.reformatter import VideoReformatter

from vad.video.chunks import open_at_chunk
from vad.video.clock import SECOND, PacketClock, PacketTime
from vad.video.container import Seekable, VideoStream
from vad.video.frame import Frame
from vad.video.frame_times import MAX_REORDER_DEPTH, FrameTimes
from vad.video.spans import Chunk, ClockState

INDEXED_FORMATS = {"mov", "matroska"}
EXACT_FORMATS = {*INDEXED_FORMATS, "flv", "mpegts"}  # They give every frame its pts.
INTERLEAVE_S = 2.0  # How far apart a file may store video and the audio that goes with it.
GUESSED_TIME_SLACK_S = 1.0
ROUNDING_S = 1e-4
MICROSECOND = 10**6


@dataclass(frozen=True)
class Excerpt:
    """A span of a file, with what is needed to seek to it."""

    start_s: float
    end_s: float
    chunk: Chunk = field(default_factory=Chunk)  # The file's chunk that holds `start_s`.
    fps: float | None = None
    has_steady_clock: bool = False  # If so, the file's own index can be trusted.


@dataclass
class MediaPacket:
    """A video or audio packet with its playback time."""

    packet: av.Packet
    time_s: float
    timed: PacketTime | None = None

    def copy(self) -> "MediaPacket":
        """A copy with its own packet, since muxing a packet changes it."""
        packet = av.Packet(bytes(self.packet))
        packet.stream, packet.is_keyframe = self.packet.stream, self.packet.is_keyframe
        return MediaPacket(packet, self.time_s)

    @property
    def is_sound(self) -> bool:
        return self.packet.stream.type == "audio"

    @property
    def is_keyframe(self) -> bool:
        return self.packet.is_keyframe and not self.is_sound

    @property
    def duration_s(self) -> float:
        return float((self.packet.duration or 0) * (self.packet.time_base or 0))


@dataclass(frozen=True)
class AudioSamples:
    """Decoded audio samples with their playback time."""

    time_s: float
    samples: av.AudioFrame


@contextmanager
def open_excerpt(
    file: Seekable, excerpt: Excerpt, on_packet: Callable[[], None] = lambda: None
) -> Iterator[tuple[VideoStream, Iterator[MediaPacket]]]:
    """Open the file, and yield it with the excerpt's packets.

    They begin at the last keyframe that is not after the excerpt's start.
    """
    with _near_start(file, excerpt, on_packet) as (video, packets, state):
        coded = _timed(video, packets, PacketClock(video, state), on_packet)
        if video.reorders and video.format not in EXACT_FORMATS:
            # Times inferred from packet order are right only from the second keyframe on.
            earlier = _from_keyframe(coded, excerpt.start_s - GUESSED_TIME_SLACK_S, keyframes=2)
            coded = _with_presentation_times(video, earlier)
        coded = _from_keyframe(coded, excerpt.start_s + ROUNDING_S)
        yield video, _until(_without_leading(coded), excerpt.end_s)


@contextmanager
def _near_start(
    file: Seekable, excerpt: Excerpt, on_packet: Callable[[], None]
) -> Iterator[tuple[VideoStream, Iterator[av.Packet], ClockState | None]]:
    """Open the file shortly before the excerpt: by its own index if possible, or at the chunk."""
    if excerpt.has_steady_clock and excerpt.start_s > INTERLEAVE_S:
        with VideoStream(file, excerpt.fps, with_sound=True) as video:
            if packets := _seek(video, excerpt.start_s - INTERLEAVE_S):
                yield video, packets, None
                return
    entry = excerpt.chunk.entry
    opening = open_at_chunk(file, excerpt.chunk, excerpt.fps, on_packet, with_sound=True)
    with opening as (video, packets):
        yield video, packets, entry.clock if entry else None


def _seek(video: VideoStream, time_s: float) -> Iterator[av.Packet] | None:
    stream = video.stream
    if video.format not in INDEXED_FORMATS or stream.start_time is None or not stream.time_base:
        return None
    timestamp = stream.start_time + int(time_s / stream.time_base)
    try:
        video.container.seek(timestamp, stream=stream)
    except av.FFmpegError:
        return None
    packets = video.packets()
    first = next(packets, None)
    if first is None or not first.is_keyframe or first.pts is None or first.pts > timestamp:
        return None
    return chain([first], packets)


def _timed(
    video: VideoStream,
    packets: Iterable[av.Packet],
    clock: PacketClock,
    on_packet: Callable[[], None],
) -> Iterator[MediaPacket]:
    """Yield the video packets, and the audio packets between them, each with its time."""
    picture_s = sound_s = 0.0

    def sounds() -> Iterator[MediaPacket]:
        nonlocal sound_s
        while video.sound_packets:
            packet = video.sound_packets.popleft()
            time_s = clock.sound_time_s(packet)
            # Around a jump of the recorder's clock, audio may have the time of the other side.
            is_stray = video.clock_may_jump and abs((time_s or 0) - picture_s) > 5 * INTERLEAVE_S
            sound = MediaPacket(packet, sound_s if time_s is None or is_stray else time_s)
            yield sound
            sound_s = sound.time_s + sound.duration_s

    for packet in packets:
        on_packet()
        timed = clock.time(packet)
        picture_s = timed.presentation_time / SECOND
        yield from sounds()
        yield MediaPacket(packet, picture_s, timed)
    yield from sounds()


def _from_keyframe(
    coded: Iterator[MediaPacket], start_s: float, keyframes: int = 1
) -> Iterator[MediaPacket]:
    """Drop all that comes before the last `keyframes` keyframes up to `start_s`."""
    gops: deque[list[MediaPacket]] = deque(maxlen=keyframes)
    sounds: list[MediaPacket] = []  # A file may store audio ahead of its video.
    for item in coded:
        if item.is_keyframe and (item.time_s <= start_s or not gops):
            gops.append([])
            sounds = [sound for sound in sounds if sound.time_s >= next(iter(gops[0]), item).time_s]
        if item.is_sound:
            sounds.append(item)
        elif gops:
            gops[-1].append(item)
            if item.time_s > start_s:
                break
    pictures = [item for gop in gops for item in gop]
    yield from heapq.merge(pictures, sounds, key=lambda item: item.time_s)
    yield from coded


def _with_presentation_times(
    video: VideoStream, coded: Iterable[MediaPacket]
) -> Iterator[MediaPacket]:
    """Correct the packets' times by decoding, for a file that gives only their decoding order."""
    decoder = av.CodecContext.create(video.decoder.name, "r")
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.extradata = video.decoder.extradata
    times, waiting = FrameTimes(round(SECOND / video.fps)), deque[MediaPacket]()
    undecoded: dict[int, MediaPacket] = {}

    def decode(packet: av.Packet | None) -> None:
        with suppress(av.FFmpegError):
            for picture in decoder.decode(packet):
                time_s = times.take(picture.pts, picture.key_frame) / SECOND
                if item := undecoded.pop(picture.pts or 0, None):
                    item.time_s, item.timed = time_s, None

    for item in coded:
        waiting.append(item)
        if item.timed:
            packet_id = times.expect(item.timed)
            item.packet.pts, item.packet.dts = packet_id, None
            undecoded[packet_id] = item
            decode(item.packet)
            if lost := undecoded.pop(packet_id - 2 * MAX_REORDER_DEPTH, None):
                lost.timed = None
        while waiting and not waiting[0].timed:
            yield waiting.popleft()
    decode(None)
    yield from waiting


def _without_leading(coded: Iterator[MediaPacket]) -> Iterator[MediaPacket]:
    """Drop all that is shown before the first keyframe, since it refers to earlier frames."""
    early: list[MediaPacket] = []
    for first in coded:
        if not first.is_sound:
            yield first
            yield from (item for item in chain(early, coded) if item.time_s >= first.time_s)
            return
        early.append(first)


def _until(coded: Iterable[MediaPacket], end_s: float) -> Iterator[MediaPacket]:
    """Yield the packets up to `end_s`.

    A video packet past the end is kept if one before the end is stored after it, and may need it.
    """
    late: list[MediaPacket] = []
    for item in coded:
        if item.time_s < end_s:
            if not item.is_sound:
                yield from late
                late = []
            yield item
        elif not item.is_sound:
            late.append(item)
            if len(late) > MAX_REORDER_DEPTH and item.time_s > end_s + INTERLEAVE_S:
                return


class ExcerptDecoder:
    """Decodes an excerpt's video and audio packets, and skips those that are damaged."""

    def __init__(self, picture: av.VideoStream) -> None:
        self._pictures, self._reformatter = picture.codec_context, VideoReformatter()

    def decode(self, item: MediaPacket | None) -> Iterator[Frame | AudioSamples]:
        """Yield what one packet decodes to. None flushes the frames that the decoder holds."""
        with suppress(av.FFmpegError):
            if item and item.is_sound:
                time_s = item.time_s
                for samples in item.packet.decode():
                    assert isinstance(samples, av.AudioFrame)
                    length_s = samples.samples / samples.sample_rate
                    yield AudioSamples(time_s, samples)
                    time_s += length_s
                return
            if item:
                item.packet.pts, item.packet.dts = round(item.time_s * MICROSECOND), None
            for picture in self._pictures.decode(item.packet if item else None):
                yield Frame((picture.pts or 0) / MICROSECOND, picture, self._reformatter)


def decoded(video: VideoStream, coded: Iterable[MediaPacket]) -> Iterator[Frame | AudioSamples]:
    video.decoder.thread_count, video.decoder.thread_type = 0, "AUTO"
    decoder = ExcerptDecoder(video.stream)
    for item in chain(coded, [None]):
        yield from decoder.decode(item)
