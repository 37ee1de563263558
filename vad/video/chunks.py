"""Splits a long file into chunks that can be decoded separately, and seeks to a chunk's start."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice

import av

from vad.video.clock import SECOND, PacketClock
from vad.video.container import DEFAULT_DECODING, DecoderSettings, OffsetFile, Seekable, VideoStream
from vad.video.limits import check_duration, check_frame_rate
from vad.video.spans import Chunk, ChunkPlan, Keyframe


def plan_chunks(
    file: Seekable,
    chunk_s: float,
    warm_up_s: float,
    fps: float | None = None,
    on_packet: Callable[[], None] = lambda: None,
) -> ChunkPlan:
    """Read a file through, without decoding, and cut it at multiples of `chunk_s`."""
    with VideoStream(file, fps) as video:
        chunks, duration_s = _survey(video, chunk_s, warm_up_s, on_packet)
    while len(chunks) > 1 and duration_s - chunks[-1].start_s < chunk_s / 2:
        chunks.pop()
    ends = [chunk.start_s for chunk in chunks[1:]]
    closed = [replace(chunk, end_s=end) for chunk, end in zip(chunks, ends, strict=False)]
    return ChunkPlan([*closed, chunks[-1]], duration_s)


def _survey(
    video: VideoStream, chunk_s: float, warm_up_s: float, on_packet: Callable[[], None]
) -> tuple[list[Chunk], float]:
    """The chunks, with their ends not yet set, and the file's duration in seconds."""
    clock = PacketClock(video)
    chunks = [Chunk()]
    recent: deque[Keyframe] = deque(maxlen=3)
    next_cut_s, end_s, all_exact = chunk_s, 0.0, True
    for number, packet in enumerate(video.packets()):
        on_packet()
        before = clock.snapshot() if packet.is_keyframe else None
        stamp = _timestamp(packet)
        timed = clock.time(packet)
        time_s = timed.presentation_time / SECOND
        check_duration(time_s)
        check_frame_rate(number, end_s)
        end_s = max(end_s, time_s + clock.interval / SECOND)
        all_exact &= timed.is_exact
        if time_s > next_cut_s - warm_up_s:
            # Times that are inferred from packet order are right only from the second keyframe on.
            usable = list(recent) if all_exact else list(recent)[:-1]
            # With no keyframe since the last cut, a cut here would decode that stretch again.
            if len(usable) > 1 and usable[-1].time_s >= chunks[-1].start_s:
                chunks.append(Chunk(next_cut_s, None, usable[-1], usable[-2]))
            next_cut_s = (math.floor((time_s + warm_up_s) / chunk_s + 1e-9) + 1) * chunk_s
        if before:
            recent.append(Keyframe(number, packet.pos, packet.size, stamp, time_s, before))
    return chunks, end_s


@contextmanager
def open_at_chunk(
    file: Seekable,
    chunk: Chunk,
    fps: float | None,
    on_packet: Callable[[], None],
    with_sound: bool = False,
    decoding: DecoderSettings = DEFAULT_DECODING,
) -> Iterator[tuple[VideoStream, Iterator[av.Packet]]]:
    """Open the file, and yield it with its packets from the chunk's entry keyframe on.

    If seeking fails, the file is read from the top and the earlier packets are dropped.
    """
    entry, approach = chunk.entry, chunk.approach
    if entry and approach and entry.position is not None and approach.position is not None:
        with VideoStream(file, fps, with_sound, decoding) as video:
            is_dahua = video.format == "dhav"
            has_seeked = not is_dahua and _seek(video, approach)
            if has_seeked and (found := _packets_from(video, entry, 0)):
                yield video, found
                return
        if is_dahua:  # Its demuxer cannot seek by byte, but can start at any keyframe.
            rest = OffsetFile(file, approach.position)
            with VideoStream(rest, fps, with_sound, decoding) as video:
                if found := _packets_from(video, entry, approach.position):
                    yield video, found
                    return
    with VideoStream(file, fps, with_sound, decoding) as video:
        packets = video.packets()
        for _ in islice(packets, entry.number if entry else 0):
            on_packet()
        yield video, packets


def _seek(video: VideoStream, target: Keyframe) -> bool:
    try:
        if target.position is not None and (video.is_raw or video.clock_may_jump):
            video.container.seek(target.position, unsupported_byte_offset=True)
        elif target.stamp is not None:
            video.container.seek(target.stamp, stream=video.stream)
    except av.FFmpegError:
        return False
    return True


def _packets_from(video: VideoStream, entry: Keyframe, origin: int) -> Iterator[av.Packet] | None:
    """The packets from exactly the `entry` keyframe on, or None if it is not found.

    A seek alone often lands elsewhere. `origin` is the byte at which the file was opened.
    """
    packets = video.packets()
    for packet in packets:
        if packet.pos is None or entry.position is None or packet.pos + origin < entry.position:
            continue
        if packet.pos + origin > entry.position:
            return None
        if packet.size == entry.size and (video.is_raw or _timestamp(packet) == entry.stamp):
            return chain([packet], packets)
    return None


def _timestamp(packet: av.Packet) -> int | None:
    return packet.pts if packet.pts is not None else packet.dts
