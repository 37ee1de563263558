"""Decodes a chunk's keyframes, and the frames between two of them only if those two differ."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import av

from vad.video.clock import SECOND
from vad.video.container import DecoderSettings, Seekable, VideoStream
from vad.video.frame import Frame
from vad.video.frame_times import FrameTimes
from vad.video.reader import ChunkReader, TimedPacket
from vad.video.spans import Chunk

# If every frame is a keyframe, neighbours are too close in time for a slow change to show.
MIN_GROUP_S = 0.9
MAX_HELD_BYTES = 2**27


@dataclass(frozen=True)
class _GopGroup:
    """The packets from one keyframe to a later one: one GOP, or several short ones."""

    packets: list[TimedPacket]
    keyframe: Frame | None = None  # It is set only if the rest of the group can be skipped.
    end_s: float = 0.0  # The time of the next group's keyframe.


class SkimmingReader(ChunkReader):
    """A `ChunkReader` that skips still GOPs of up to `max_skip_s`, except for their keyframes.

    `differs` is given the keyframes in order, and says whether each differs from the one before.
    """

    def __init__(
        self,
        file: Seekable,
        chunk: Chunk,
        look_ahead_s: float,
        fps: float | None,
        on_packet: Callable[[], None],
        decoding: DecoderSettings,
        max_skip_s: float,
        differs: Callable[[Frame], bool],
    ) -> None:
        super().__init__(file, chunk, look_ahead_s, fps, on_packet, decoding)
        self._max_skip_s, self._differs = max_skip_s, differs
        self._has_skipped = False

    def __iter__(self) -> Iterator[Frame]:
        single_threaded = replace(self._decoding, threads=1)
        # Keyframes get a second decoder, since the main one may be in the middle of a GOP.
        with VideoStream(self._file, self._fps, decoding=single_threaded) as self._keyframe_stream:
            yield from super().__iter__()

    def _frames(self, video: VideoStream, packets: Iterable[TimedPacket]) -> Iterator[Frame]:
        for is_skipped, run in groupby(self._gop_groups(packets), lambda s: bool(s.keyframe)):
            if is_skipped:
                yield from map(self._skip, run)
                continue
            run_packets: Iterator[TimedPacket] = (p for group in run for p in group.packets)
            if self._has_skipped:
                video.decoder.flush_buffers()
                self._times = FrameTimes(round(SECOND / video.fps))
                run_packets = self._without_leading(run_packets)
            for frame in super()._frames(video, run_packets):
                yield replace(frame, follows_skip=True) if self._has_skipped else frame
                self._has_skipped = False

    def _gop_groups(self, packets: Iterable[TimedPacket]) -> Iterator[_GopGroup]:
        held: list[TimedPacket] = []
        # The keyframe that the held packets start with, or None if they must be decoded anyway.
        opening: Frame | None = None
        opened_s, held_bytes = -MIN_GROUP_S, 0
        for timed in packets:
            if timed.packet.is_keyframe and timed.time_s - opened_s >= MIN_GROUP_S:
                closing = self._decode_keyframe(timed)
                is_same = closing and not self._differs(closing) and _is_skippable(timed)
                is_short = timed.time_s - opened_s <= self._max_skip_s + 1e-6
                yield _GopGroup(held, opening if is_same and is_short else None, timed.time_s)
                held, opening, opened_s, held_bytes = [], closing, timed.time_s, 0
            held.append(timed)
            held_bytes += timed.packet.size
            is_long = timed.time_s - opened_s > self._max_skip_s or held_bytes > MAX_HELD_BYTES
            if not opening or is_long or not _is_skippable(timed):
                yield _GopGroup(held)
                held, opening = [], None
        yield _GopGroup(held)

    def _decode_keyframe(self, timed: TimedPacket) -> Frame | None:
        """Decode one keyframe by itself. Return None if it is damaged or is no true keyframe."""
        decoder = self._keyframe_stream.decoder
        try:
            pictures = [*decoder.decode(timed.packet), *decoder.decode(None)]
        except av.FFmpegError:
            pictures = []
        decoder.flush_buffers()
        if not pictures or pictures[0].is_corrupt or not pictures[0].key_frame:
            return None
        return Frame(timed.time_s, pictures[0], self._reformatter)

    def _skip(self, group: _GopGroup) -> Frame:
        """Record the group as skipped, and return its keyframe."""
        assert group.keyframe
        times_s = sorted(timed.time_s for timed in group.packets)
        for time_s in times_s:
            self._account_for(time_s)
        self.coverage.skip(self._chunk, times_s[0], group.end_s)
        frame = replace(group.keyframe, follows_skip=self._has_skipped)
        self._has_skipped = True
        return frame

    def _without_leading(self, packets: Iterator[TimedPacket]) -> Iterator[TimedPacket]:
        """Drop an open GOP's leading frames, which refer to the GOP that was skipped."""
        first_s = None
        for timed in packets:
            first_s = timed.time_s if first_s is None else first_s
            if timed.time_s >= first_s:
                yield timed
            else:
                self._account_for(timed.time_s)


def _is_skippable(timed: TimedPacket) -> bool:
    """Whether a packet is undamaged and exactly timed. Any other must go through the decoder."""
    is_damaged = timed.time.follows_loss or timed.packet.is_corrupt
    return timed.time.is_exact and timed.time_s >= 0 and not is_damaged
