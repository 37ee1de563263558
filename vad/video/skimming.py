"""Decodes a chunk's keyframes, and only those stretches between them whose two ends differ."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import av

from vad.video.clock import SECOND
from vad.video.container import Decoding, Seekable, VideoStream
from vad.video.frame import Frame
from vad.video.frame_times import FrameTimes
from vad.video.reader import ChunkReader, TimedPacket
from vad.video.spans import Chunk

SHORTEST_STRETCH_S = 0.9  # Where every frame is a keyframe, a slow change shows between no two.
MOST_HELD_BYTES = 2**27


@dataclass(frozen=True)
class _Stretch:
    packets: list[TimedPacket]
    keyframe: Frame | None = None  # Set if the rest can be skipped,
    end_s: float = 0.0  # up to here.


class SkimmingReader(ChunkReader):
    """`differs` is shown keyframes in order, and compares each with the one before."""

    def __init__(
        self,
        file: Seekable,
        chunk: Chunk,
        look_ahead_s: float,
        fps: float | None,
        on_packet: Callable[[], None],
        decoding: Decoding,
        most_s: float,
        differs: Callable[[Frame], bool],
    ) -> None:
        super().__init__(file, chunk, look_ahead_s, fps, on_packet, decoding)
        self._most_s, self._differs = most_s, differs
        self._has_skipped = False

    def __iter__(self) -> Iterator[Frame]:
        one_by_one = replace(self._decoding, threads=1)
        # A decoder of its own looks ahead, since the other may be in the middle of a stretch.
        with VideoStream(self._file, self._fps, decoding=one_by_one) as self._scout:
            yield from super().__iter__()

    def _frames(self, video: VideoStream, packets: Iterable[TimedPacket]) -> Iterator[Frame]:
        for is_skipped, run in groupby(self._stretches(packets), lambda s: bool(s.keyframe)):
            if is_skipped:
                yield from map(self._skip, run)
                continue
            its_packets: Iterator[TimedPacket] = (p for stretch in run for p in stretch.packets)
            if self._has_skipped:
                video.decoder.flush_buffers()
                self._times = FrameTimes(round(SECOND / video.fps))
                its_packets = self._without_leading(its_packets)
            for frame in super()._frames(video, its_packets):
                yield replace(frame, follows_skip=True) if self._has_skipped else frame
                self._has_skipped = False

    def _stretches(self, packets: Iterable[TimedPacket]) -> Iterator[_Stretch]:
        held: list[TimedPacket] = []
        opening: Frame | None = None  # Of those held; None if they must be decoded anyway.
        opened_s, held_bytes = -SHORTEST_STRETCH_S, 0
        for timed in packets:
            if timed.packet.is_keyframe and timed.time_s - opened_s >= SHORTEST_STRETCH_S:
                closing = self._glance(timed)
                is_same = closing and not self._differs(closing) and _is_plain(timed)
                is_short = timed.time_s - opened_s <= self._most_s + 1e-6
                yield _Stretch(held, opening if is_same and is_short else None, timed.time_s)
                held, opening, opened_s, held_bytes = [], closing, timed.time_s, 0
            held.append(timed)
            held_bytes += timed.packet.size
            is_long = timed.time_s - opened_s > self._most_s or held_bytes > MOST_HELD_BYTES
            if not opening or is_long or not _is_plain(timed):
                yield _Stretch(held)
                held, opening = [], None
        yield _Stretch(held)

    def _glance(self, timed: TimedPacket) -> Frame | None:
        decoder = self._scout.decoder
        try:
            pictures = [*decoder.decode(timed.packet), *decoder.decode(None)]
        except av.FFmpegError:
            pictures = []
        decoder.flush_buffers()
        if not pictures or pictures[0].is_corrupt or not pictures[0].key_frame:
            return None
        return Frame(timed.time_s, pictures[0], self._reformatter)

    def _skip(self, stretch: _Stretch) -> Frame:
        assert stretch.keyframe
        times_s = sorted(timed.time_s for timed in stretch.packets)
        for time_s in times_s:
            self._account_for(time_s)
        self.coverage.skip(self._chunk, times_s[0], stretch.end_s)
        frame = replace(stretch.keyframe, follows_skip=self._has_skipped)
        self._has_skipped = True
        return frame

    def _without_leading(self, packets: Iterator[TimedPacket]) -> Iterator[TimedPacket]:
        """In an open GOP, those shown before the keyframe lean on the stretch that was skipped."""
        first_s = None
        for timed in packets:
            first_s = timed.time_s if first_s is None else first_s
            if timed.time_s >= first_s:
                yield timed
            else:
                self._account_for(timed.time_s)


def _is_plain(timed: TimedPacket) -> bool:
    """Damage, and times that only a decoder can put in order, are left to the decoder."""
    is_damaged = timed.time.follows_loss or timed.packet.is_corrupt
    return timed.time.is_exact and timed.time_s >= 0 and not is_damaged
