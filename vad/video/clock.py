"""Gives each packet its true playback time, in whole nanoseconds so that resuming is exact."""

import math
from dataclasses import replace
from typing import NamedTuple

import av

from vad.video.container import VideoStream
from vad.video.limits import MAX_FPS
from vad.video.spans import ClockState

SECOND = 10**9
LONGEST_STEP = 10 * SECOND
LONGEST_STEP_BACK = SECOND
SHORTEST_FRAME = SECOND // MAX_FPS  # FFmpeg gives one tick where it knows no rate.


class PacketTime(NamedTuple):
    shown_at: int
    is_exact: bool  # False if the file gave only the decoding order, which B-frames shuffle.
    follows_loss: bool  # The demuxer passed over bytes that held the time before this packet.
    jump: int  # How far the recorder's clock leapt just before this packet.


class Clock:
    def __init__(self, video: VideoStream, state: ClockState | None = None) -> None:
        self._video = video
        self._frame_time = round(SECOND / video.fps)
        tick = video.stream.time_base
        self._tick = (tick.numerator * SECOND, tick.denominator) if tick else None
        self._state = replace(state) if state else ClockState(interval=self._frame_time)

    def snapshot(self) -> ClockState:
        return replace(self._state)

    @property
    def interval(self) -> int:
        """The latest time between two frames."""
        return self._state.interval

    def sound_time_s(self, packet: av.Packet) -> float | None:
        """By the picture's clock as it stands."""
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
                leapt = video.clock_may_jump and step > LONGEST_STEP and not follows_loss
                if leapt or step < -LONGEST_STEP_BACK:
                    jump = step - min(state.interval, max(SECOND, self._frame_time))
                    state.offset -= jump
                    decoded_at -= jump
                elif step > 0:
                    state.interval = step
        # A reordered stream can open with shown times alone, which say nothing of the order.
        if order is not None or pts is None or state.last is not None:
            state.last = decoded_at
        if packet.pos is not None:
            state.last_byte = packet.pos + packet.size
        if pts is None or state.offset is None:
            return PacketTime(decoded_at, not video.reorders, follows_loss, jump)
        return PacketTime(pts + state.offset, True, follows_loss, jump)

    def _raw_time(self, packet: av.Packet) -> PacketTime:
        """There are no timestamps, and any keyframe may state a new rate."""
        state = self._state
        state.last = 0 if state.last is None else state.last + state.interval
        lasts = self._nanoseconds(packet.duration) or 0
        if math.isclose(lasts, self._frame_time, rel_tol=1e-4):
            state.interval, state.knows_rate = self._frame_time, not self._video.states_no_rate
        elif state.knows_rate and lasts >= SHORTEST_FRAME:
            state.interval = lasts
        return PacketTime(state.last, not self._video.reorders, follows_loss=False, jump=0)

    def _skipped_footage(self, packet: av.Packet, step: int) -> bool:
        """A pause leaves no bytes behind; a wiped stretch leaves about its usual share."""
        state = self._state
        if packet.pos is None or not state.last or step < max(SECOND // 2, 3 * state.interval):
            return False
        usual_bytes = state.last_byte * step / max(state.last, SECOND)
        return packet.pos - state.last_byte > usual_bytes / 4

    def _nanoseconds(self, ticks: int | None) -> int | None:
        if ticks is None or not self._tick:
            return None
        return ticks * self._tick[0] // self._tick[1]
