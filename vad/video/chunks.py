"""Splits a long file into spans that can be decoded apart, and finds the way back into each."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice

import av

from vad.video.clock import SECOND, Clock
from vad.video.container import PLAINLY, Decoding, Seekable, Tail, VideoStream
from vad.video.limits import refuse_if_endless, refuse_if_frantic
from vad.video.spans import Chunk, Keyframe, Plan


def plan_chunks(
    file: Seekable,
    chunk_s: float,
    warm_up_s: float,
    fps: float | None = None,
    on_packet: Callable[[], None] = lambda: None,
) -> Plan:
    """Read a file through, without decoding, and cut it at multiples of `chunk_s`."""
    with VideoStream(file, fps) as video:
        chunks, duration_s = _survey(video, chunk_s, warm_up_s, on_packet)
    while len(chunks) > 1 and duration_s - chunks[-1].start_s < chunk_s / 2:
        chunks.pop()
    ends = [chunk.start_s for chunk in chunks[1:]]
    closed = [replace(chunk, end_s=end) for chunk, end in zip(chunks, ends, strict=False)]
    return Plan([*closed, chunks[-1]], duration_s)


def _survey(
    video: VideoStream, chunk_s: float, warm_up_s: float, on_packet: Callable[[], None]
) -> tuple[list[Chunk], float]:
    clock = Clock(video)
    chunks = [Chunk()]
    recent: deque[Keyframe] = deque(maxlen=3)
    next_cut_s, end_s, all_exact = chunk_s, 0.0, True
    for number, packet in enumerate(video.packets()):
        on_packet()
        before = clock.snapshot() if packet.is_keyframe else None
        stamp = _stamp(packet)
        timed = clock.time(packet)
        time_s = timed.shown_at / SECOND
        refuse_if_endless(time_s)
        refuse_if_frantic(number, end_s)
        end_s = max(end_s, time_s + clock.interval / SECOND)
        all_exact &= timed.is_exact
        if time_s > next_cut_s - warm_up_s:
            # Times dealt out by order are only sure from the second keyframe on.
            usable = list(recent) if all_exact else list(recent)[:-1]
            # With no keyframe since the last cut, a cut here would decode that stretch again.
            if len(usable) > 1 and usable[-1].time_s >= chunks[-1].start_s:
                chunks.append(Chunk(next_cut_s, None, usable[-1], usable[-2]))
            next_cut_s = (math.floor((time_s + warm_up_s) / chunk_s + 1e-9) + 1) * chunk_s
        if before:
            recent.append(Keyframe(number, packet.pos, packet.size, stamp, time_s, before))
    return chunks, end_s


@contextmanager
def enter(
    file: Seekable,
    chunk: Chunk,
    fps: float | None,
    on_packet: Callable[[], None],
    with_sound: bool = False,
    decoding: Decoding = PLAINLY,
) -> Iterator[tuple[VideoStream, Iterator[av.Packet]]]:
    """Open a file with its packets starting at the chunk's entry."""
    entry, approach = chunk.entry, chunk.approach
    if entry and approach and entry.position is not None and approach.position is not None:
        with VideoStream(file, fps, with_sound, decoding) as video:
            is_dahua = video.format == "dhav"
            if not is_dahua and _seek(video, approach) and (found := _find(video, entry, 0)):
                yield video, found
                return
        if is_dahua:  # Its demuxer cannot seek by byte, but can start at any keyframe.
            with VideoStream(Tail(file, approach.position), fps, with_sound, decoding) as video:
                if found := _find(video, entry, approach.position):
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


def _find(video: VideoStream, entry: Keyframe, origin: int) -> Iterator[av.Packet] | None:
    """Read on to the very packet that the survey saw; seeks alone often land elsewhere."""
    packets = video.packets()
    for packet in packets:
        if packet.pos is None or entry.position is None or packet.pos + origin < entry.position:
            continue
        if packet.pos + origin > entry.position:
            return None
        if packet.size == entry.size and (video.is_raw or _stamp(packet) == entry.stamp):
            return chain([packet], packets)
    return None


def _stamp(packet: av.Packet) -> int | None:
    return packet.pts if packet.pts is not None else packet.dts
