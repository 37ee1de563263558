"""Decodes one chunk into frames with true times, and accounts for what could not be read."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import av
from av.video.reformatter import VideoReformatter

from vad import wording
from vad.video.chunks import open_at_chunk
from vad.video.clock import SECOND, PacketClock, PacketTime
from vad.video.container import DEFAULT_DECODING, DecoderSettings, Seekable, VideoStream
from vad.video.frame import Frame
from vad.video.frame_times import FrameTimes
from vad.video.limits import check_duration, check_frame_rate
from vad.video.spans import Chunk, Coverage

# Field pairs and packed B-frames put a packet or two between frames in a healthy stream.
LOST_PACKETS = 3
LONGEST_HELD_FRAME_S = 2.0
SHORTFALL_S = 1.0  # A file that ends this much before its declared duration is truncated.
LONGEST_AVERAGE_S = 3.0  # A longer average interval between frames may be due to gaps.


class TimedPacket(NamedTuple):
    packet: av.Packet
    time: PacketTime
    time_s: float


class ChunkReader:
    """Iterates over a chunk's frames, and over those just before and after it.

    `coverage` is complete once the iteration has ended.
    """

    def __init__(
        self,
        file: Seekable,
        chunk: Chunk,
        look_ahead_s: float = 0.0,
        fps: float | None = None,
        on_packet: Callable[[], None] = lambda: None,
        decoding: DecoderSettings = DEFAULT_DECODING,
    ) -> None:
        self.coverage = Coverage(end_s=chunk.start_s)
        self._file, self._chunk, self._fps, self._on_packet = file, chunk, fps, on_packet
        self._stop_s = math.inf if chunk.end_s is None else chunk.end_s + look_ahead_s
        self._decoding, self._reformatter = decoding, VideoReformatter()
        self._latest_packet_s = self._packets_end_s = 0.0
        self._last_s: float | None = None
        self._interval_s = 0.0

    def __iter__(self) -> Iterator[Frame]:
        opening = open_at_chunk(
            self._file, self._chunk, self._fps, self._on_packet, decoding=self._decoding
        )
        with opening as (video, packets):
            self._times = FrameTimes(round(SECOND / video.fps))
            self._interval_s = self._usual_interval_s = _usual_interval_s(video)
            for frame in self._frames(video, self._timed(video, packets)):
                yield frame
                if frame.time_s >= self._stop_s:
                    self.coverage.end_s = self._chunk.end_s or frame.time_s
                    return
            self._account_for_end(video)

    def _frames(self, video: VideoStream, packets: Iterable[TimedPacket]) -> Iterator[Frame]:
        for picture in self._decode(video, packets):
            time_s = self._times.take(picture.pts, picture.key_frame) / SECOND
            if picture.is_corrupt:
                self._note_damage(time_s)
            if time_s >= 0:
                self._account_for(time_s)
                yield Frame(time_s, picture, self._reformatter)

    def _timed(self, video: VideoStream, packets: Iterator[av.Packet]) -> Iterator[TimedPacket]:
        entry = self._chunk.entry
        clock = PacketClock(video, entry.clock if entry else None)
        for number, packet in enumerate(packets):
            self._on_packet()
            timed = clock.time(packet)
            time_s = timed.presentation_time / SECOND
            check_duration(time_s)
            check_frame_rate(number, self._packets_end_s - (entry.time_s if entry else 0.0))
            if timed.jump and self._chunk.holds(time_s):
                self.coverage.clock_jumps.append((time_s, timed.jump / SECOND))
            if packet.is_corrupt:
                self._note_damage(time_s)
            else:
                interval_s = min(clock.interval / SECOND, self._longest_hold_s)
                self._latest_packet_s = max(self._latest_packet_s, time_s)
                self._packets_end_s = self._latest_packet_s + interval_s
            yield TimedPacket(packet, timed, time_s)

    def _decode(
        self, video: VideoStream, packets: Iterable[TimedPacket]
    ) -> Iterator[av.VideoFrame]:
        for packet, timed, time_s in packets:
            if timed.follows_loss:
                self._times.lost += LOST_PACKETS
                if self._decoding.threads > 1:  # Threads delay frames, which hides where.
                    self.coverage.damage = "frames are lost"
            # The decoder hands a packet's pts on to its frame, so it can carry the packet's id.
            packet.pts = None if packet.is_discard else self._times.expect(timed)
            packet.dts = None
            try:
                yield from video.decoder.decode(packet)
            except av.FFmpegError:
                self._note_damage(time_s)
        try:
            yield from video.decoder.decode(None)
        except av.FFmpegError:
            self._note_damage(self._packets_end_s)

    @property
    def _longest_hold_s(self) -> float:
        """The longest interval between two frames that does not count as missing footage."""
        usual_s = self._usual_interval_s
        if usual_s > LONGEST_AVERAGE_S:
            usual_s = max(min(usual_s, self._interval_s), LONGEST_AVERAGE_S)
        return max(LONGEST_HELD_FRAME_S, 3 * usual_s)

    def _account_for(self, time_s: float) -> None:
        """Add a frame to `coverage`, along with any gap before it."""
        step_s = time_s - (self._last_s or 0.0)
        if self._times.lost >= LOST_PACKETS and step_s > 2 * self._interval_s:
            self._note_missing(time_s, is_damage=True)
        elif step_s > self._longest_hold_s:
            self._note_missing(time_s, is_damage=False)
        elif self._last_s is not None and step_s > 0:
            self._interval_s = step_s
        self._times.lost = 0
        self._last_s = max(time_s, self._last_s or 0.0)
        if self._chunk.holds(time_s):
            self.coverage.frame_count += 1

    def _account_for_end(self, video: VideoStream) -> None:
        """Complete `coverage` at the end of the file, and note whether the file is truncated."""
        end_s = self._packets_end_s
        if self._last_s is None or self._times.awaited >= LOST_PACKETS:
            self._note_missing(end_s, is_damage=True)
        self.coverage.end_s = end_s if self._chunk.end_s is None else self._chunk.end_s
        if self._chunk.end_s is not None:
            return
        declared_s = video.declared_duration_s
        if declared_s and declared_s - end_s > max(SHORTFALL_S, 3 * self._usual_interval_s):
            self.coverage.damage = (
                f"the data stops at {wording.offset(end_s)} of {wording.offset(declared_s)}"
            )
        elif video.demux_error and not declared_s:
            self.coverage.damage = self.coverage.damage or video.demux_error

    def _note_missing(self, until_s: float, is_damage: bool) -> None:
        since_s = 0.0 if self._last_s is None else self._last_s + self._interval_s
        start_s = max(since_s, self._chunk.start_s)
        end_s = min(until_s, self._chunk.end_s or math.inf)
        if end_s - start_s > 1e-6:
            self.coverage.missing.append((round(start_s, 6), round(end_s, 6)))
            if is_damage:
                self._note_damage(start_s)

    def _note_damage(self, time_s: float) -> None:
        if self._chunk.holds(time_s) and not self.coverage.damage:
            self.coverage.damage = f"frames are damaged or lost from {wording.offset(time_s)}"


def _usual_interval_s(video: VideoStream) -> float:
    average_fps = None if video.is_raw else video.stream.average_rate
    return 1 / min(video.fps, float(average_fps or video.fps))
