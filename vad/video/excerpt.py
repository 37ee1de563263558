"""The packets of a part of a file, sound included, with their true times and without decoding."""

import heapq
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain

import av
from av.video.reformatter import VideoReformatter

from vad.video.chunks import enter
from vad.video.clock import SECOND, Clock, PacketTime
from vad.video.container import Seekable, VideoStream
from vad.video.frame import Frame
from vad.video.frame_times import DEEPEST_REORDERING, FrameTimes
from vad.video.spans import Chunk, ClockState

INDEXED_FORMATS = {"mov", "matroska"}
EXACT_FORMATS = {*INDEXED_FORMATS, "flv", "mpegts"}  # They give every picture its shown time.
INTERLEAVE_S = 2.0  # How far from its picture a file may keep the sound.
GUESSED_TIME_SLACK_S = 1.0
ROUNDING_S = 1e-4
MICROSECOND = 10**6


@dataclass(frozen=True)
class Excerpt:
    start_s: float
    end_s: float
    chunk: Chunk = field(default_factory=Chunk)  # Of the file's plan: the one that holds the start.
    fps: float | None = None
    has_steady_clock: bool = False  # If so, the file's own index can be trusted.


@dataclass
class Coded:
    packet: av.Packet
    time_s: float
    timed: PacketTime | None = None

    def copy(self) -> "Coded":
        """Writing a packet changes it."""
        packet = av.Packet(bytes(self.packet))
        packet.stream, packet.is_keyframe = self.packet.stream, self.packet.is_keyframe
        return Coded(packet, self.time_s)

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
class Sound:
    time_s: float
    samples: av.AudioFrame


@contextmanager
def open_excerpt(
    file: Seekable, excerpt: Excerpt, on_packet: Callable[[], None] = lambda: None
) -> Iterator[tuple[VideoStream, Iterator[Coded]]]:
    """The packets start at the last keyframe that is not after the start."""
    with _near_start(file, excerpt, on_packet) as (video, packets, state):
        coded = _timed(video, packets, Clock(video, state), on_packet)
        if video.reorders and video.format not in EXACT_FORMATS:
            # Times dealt out by order are only sure from the second keyframe on.
            earlier = _from_keyframe(coded, excerpt.start_s - GUESSED_TIME_SLACK_S, keyframes=2)
            coded = _with_shown_times(video, earlier)
        coded = _from_keyframe(coded, excerpt.start_s + ROUNDING_S)
        yield video, _until(_without_leading(coded), excerpt.end_s)


@contextmanager
def _near_start(
    file: Seekable, excerpt: Excerpt, on_packet: Callable[[], None]
) -> Iterator[tuple[VideoStream, Iterator[av.Packet], ClockState | None]]:
    if excerpt.has_steady_clock and excerpt.start_s > INTERLEAVE_S:
        with VideoStream(file, excerpt.fps, with_sound=True) as video:
            if packets := _seek(video, excerpt.start_s - INTERLEAVE_S):
                yield video, packets, None
                return
    entry = excerpt.chunk.entry
    with enter(file, excerpt.chunk, excerpt.fps, on_packet, with_sound=True) as (video, packets):
        yield video, packets, entry.clock if entry else None


def _seek(video: VideoStream, time_s: float) -> Iterator[av.Packet] | None:
    stream = video.stream
    if video.format not in INDEXED_FORMATS or stream.start_time is None or not stream.time_base:
        return None
    stamp = stream.start_time + int(time_s / stream.time_base)
    try:
        video.container.seek(stamp, stream=stream)
    except av.FFmpegError:
        return None
    first = next(packets := video.packets(), None)
    if first is None or not first.is_keyframe or first.pts is None or first.pts > stamp:
        return None
    return chain([first], packets)


def _timed(
    video: VideoStream, packets: Iterable[av.Packet], clock: Clock, on_packet: Callable[[], None]
) -> Iterator[Coded]:
    picture_s = sound_s = 0.0

    def sounds() -> Iterator[Coded]:
        nonlocal sound_s
        while video.sound_packets:
            time_s = clock.sound_time_s(packet := video.sound_packets.popleft())
            # Around a leap of the recorder's clock, the sound may still bear the other time.
            is_stray = video.clock_may_jump and abs((time_s or 0) - picture_s) > 5 * INTERLEAVE_S
            yield (sound := Coded(packet, sound_s if time_s is None or is_stray else time_s))
            sound_s = sound.time_s + sound.duration_s

    for packet in packets:
        on_packet()
        timed = clock.time(packet)
        picture_s = timed.shown_at / SECOND
        yield from sounds()
        yield Coded(packet, picture_s, timed)
    yield from sounds()


def _from_keyframe(coded: Iterator[Coded], start_s: float, keyframes: int = 1) -> Iterator[Coded]:
    """From so many keyframes before the start."""
    runs: deque[list[Coded]] = deque(maxlen=keyframes)
    sounds: list[Coded] = []  # A file may keep them ahead of their pictures.
    for item in coded:
        if item.is_keyframe and (item.time_s <= start_s or not runs):
            runs.append([])
            sounds = [sound for sound in sounds if sound.time_s >= next(iter(runs[0]), item).time_s]
        if item.is_sound:
            sounds.append(item)
        elif runs:
            runs[-1].append(item)
            if item.time_s > start_s:
                break
    pictures = [item for run in runs for item in run]
    yield from heapq.merge(pictures, sounds, key=lambda item: item.time_s)
    yield from coded


def _with_shown_times(video: VideoStream, coded: Iterable[Coded]) -> Iterator[Coded]:
    """Where the file gives only the stored order, a decoder tells the order shown."""
    decoder = av.CodecContext.create(video.decoder.name, "r")
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.extradata = video.decoder.extradata
    times, waiting = FrameTimes(round(SECOND / video.fps)), deque[Coded]()
    unshown: dict[int, Coded] = {}

    def decode(packet: av.Packet | None) -> None:
        with suppress(av.FFmpegError):
            for picture in decoder.decode(packet):
                time_s = times.take(picture.pts, picture.key_frame) / SECOND
                if item := unshown.pop(picture.pts or 0, None):
                    item.time_s, item.timed = time_s, None

    for item in coded:
        waiting.append(item)
        if item.timed:
            item.packet.pts, item.packet.dts = (ticket := times.expect(item.timed)), None
            unshown[ticket] = item
            decode(item.packet)
            if lost := unshown.pop(ticket - 2 * DEEPEST_REORDERING, None):
                lost.timed = None
        while waiting and not waiting[0].timed:
            yield waiting.popleft()
    decode(None)
    yield from waiting


def _without_leading(coded: Iterator[Coded]) -> Iterator[Coded]:
    """What is shown before the first keyframe rests on pictures that were left behind."""
    early: list[Coded] = []
    for first in coded:
        if not first.is_sound:
            yield first
            yield from (item for item in chain(early, coded) if item.time_s >= first.time_s)
            return
        early.append(first)


def _until(coded: Iterable[Coded], end_s: float) -> Iterator[Coded]:
    """A picture past the end is kept if one before the end is stored after it."""
    late: list[Coded] = []
    for item in coded:
        if item.time_s < end_s:
            if not item.is_sound:
                yield from late
                late = []
            yield item
        elif not item.is_sound:
            late.append(item)
            if len(late) > DEEPEST_REORDERING and item.time_s > end_s + INTERLEAVE_S:
                return


class Decoder:
    """Passes over what is damaged."""

    def __init__(self, picture: av.VideoStream) -> None:
        self._pictures, self._reformatter = picture.codec_context, VideoReformatter()

    def decode(self, item: Coded | None) -> Iterator[Frame | Sound]:
        """None ends the stream."""
        with suppress(av.FFmpegError):
            if item and item.is_sound:
                time_s = item.time_s
                for samples in item.packet.decode():
                    assert isinstance(samples, av.AudioFrame)
                    length_s = samples.samples / samples.sample_rate
                    yield Sound(time_s, samples)
                    time_s += length_s
                return
            if item:
                item.packet.pts, item.packet.dts = round(item.time_s * MICROSECOND), None
            for picture in self._pictures.decode(item.packet if item else None):
                yield Frame((picture.pts or 0) / MICROSECOND, picture, self._reformatter)


def decoded(video: VideoStream, coded: Iterable[Coded]) -> Iterator[Frame | Sound]:
    video.decoder.thread_count, video.decoder.thread_type = 0, "AUTO"
    decoder = Decoder(video.stream)
    for item in chain(coded, [None]):
        yield from decoder.decode(item)
