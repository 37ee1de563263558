"""Gives each packet its true playback time, in whole nanoseconds so that resuming is exact."""

import math
from dataclasses import replace
from typing import NamedTuple

import av

from vad.video.container import VideoStream
from vad.video.limits import MAX_FPS
from vad.video.spans import ClockState

SECOND = 10**9
MAX_STEP = 10 * SECOND
MAX_STEP_BACK = SECOND
MIN_FRAME_DURATION = SECOND // MAX_FPS  # With no known rate, FFmpeg gives a tiny duration.


class PacketTime(NamedTuple):
    """A packet's presentation time, and what the clock noticed at it. Times are in nanoseconds."""

    presentation_time: int
    is_exact: bool  # False if the file gave only the decoding order, which B-frames shuffle.
    follows_loss: bool  # The demuxer skipped unreadable footage just before this packet.
    jump: int  # How far the recorder's clock jumped just before this packet.


class PacketClock:
    """Times a stream's packets in stored order, and removes jumps of the recorder's clock.

    A `snapshot` of its state lets another clock resume in the middle of the file.
    """

    def __init__(self, video: VideoStream, state: ClockState | None = None) -> None:
        self._video = video
        self._frame_time = round(SECOND / video.fps)
        time_base = video.stream.time_base
        self._time_base_ns = (
            (time_base.numerator * SECOND, time_base.denominator) if time_base else None
        )
        self._state = replace(state) if state else ClockState(interval=self._frame_time)

    def snapshot(self) -> ClockState:
        return replace(self._state)

    @property
    def interval(self) -> int:
        """The most recent interval between two frames, in nanoseconds."""
        return self._state.interval

    def sound_time_s(self, packet: av.Packet) -> float | None:
        """An audio packet's playback time by the video's current offset, or None if unknown."""
        if packet.pts is None or not packet.time_base or self._state.offset is None:
            return None
        return float(packet.pts * packet.time_base) + self._state.offset / SECOND

    def time(self, packet: av.Packet) -> PacketTime:
        state, video = self._state, self._video
        if video.is_raw:
            return self._raw_time(packet)
        pts, dts = self._nanoseconds(packet.pts), self._nanoseconds(packet.dts)
        order = dts if dts is not None or video.reorders else pts
        first = pts if pts is not None else dts
        if state.offset is None and first is not None:
            start = self._nanoseconds(video.stream.start_time)
            if state.last is not None:
                state.offset = state.last + self._frame_time - first
            else:
                state.offset = -(first if start is None or video.clock_may_jump else start)

        jump, follows_loss = 0, False
        if order is None or state.offset is None:
            decoded_at = 0 if state.last is None else state.last + self._frame_time
        else:
            decoded_at = order + state.offset
            if state.last is not None:
                step = decoded_at - state.last
                follows_loss = self._skipped_footage(packet, step)
                has_jumped = video.clock_may_jump and step > MAX_STEP and not follows_loss
                if has_jumped or step < -MAX_STEP_BACK:
                    jump = step - min(state.interval, max(SECOND, self._frame_time))
                    state.offset -= jump
                    decoded_at -= jump
                elif step > 0:
                    state.interval = step
        # A stream with B-frames may start with a pts and no dts, which says nothing of the order.
        if order is not None or pts is None or state.last is not None:
            state.last = decoded_at
        if packet.pos is not None:
            state.last_byte = packet.pos + packet.size
        if pts is None or state.offset is None:
            return PacketTime(decoded_at, not video.reorders, follows_loss, jump)
        return PacketTime(pts + state.offset, True, follows_loss, jump)

    def _raw_time(self, packet: av.Packet) -> PacketTime:
        """Time a packet of a raw stream, which has no timestamps, by counting frames.

        Any keyframe may state a new frame rate.
        """
        state = self._state
        state.last = 0 if state.last is None else state.last + state.interval
        duration = self._nanoseconds(packet.duration) or 0
        if math.isclose(duration, self._frame_time, rel_tol=1e-4):
            state.interval, state.knows_rate = self._frame_time, not self._video.states_no_rate
        elif state.knows_rate and duration >= MIN_FRAME_DURATION:
            state.interval = duration
        return PacketTime(state.last, not self._video.reorders, follows_loss=False, jump=0)

    def _skipped_footage(self, packet: av.Packet, step: int) -> bool:
        """Whether a gap of `step` nanoseconds before this packet is lost footage and not a pause.

        A pause leaves no bytes behind, while a damaged stretch leaves about as many as usual.
        """
        state = self._state
        if packet.pos is None or not state.last or step < max(SECOND // 2, 3 * state.interval):
            return False
        usual_bytes = state.last_byte * step / max(state.last, SECOND)
        return packet.pos - state.last_byte > usual_bytes / 4

    def _nanoseconds(self, ticks: int | None) -> int | None:
        if ticks is None or not self._time_base_ns:
            return None
        return ticks * self._time_base_ns[0] // self._time_base_ns[1]
