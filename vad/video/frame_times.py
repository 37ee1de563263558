"""Hands packets' times to frames as they leave the decoder, and counts those that never do."""

import heapq
from collections import deque

from vad.video.clock import PacketTime

MAX_REORDER_DEPTH = 16
REMEMBERED_PACKETS = 1024


class FrameTimes:
    """Matches decoded frames to their packets' times, which are in nanoseconds.

    Call `expect` for each packet that goes into the decoder, and `take` for each frame that comes
    out. `lost` counts the packets that gave no frame.
    """

    def __init__(self, frame_time: int) -> None:
        self.lost = 0
        self._frame_time = frame_time
        self._count = 0
        self._packets: dict[int, PacketTime] = {}
        self._awaited: list[int] = []
        self._has_exact_times = False
        # For each recent frame: its packet's time, and the time that it was given.
        self._latest: deque[tuple[int, int]] = deque(maxlen=MAX_REORDER_DEPTH)

    @property
    def awaited(self) -> int:
        return len(self._awaited)

    def expect(self, packet: PacketTime) -> int:
        """Note a packet's time, and return the id to pass through the decoder as its pts."""
        self._count += 1
        self._packets[self._count] = packet
        self._packets.pop(self._count - REMEMBERED_PACKETS, None)
        self._has_exact_times |= packet.is_exact
        heapq.heappush(self._awaited, packet.presentation_time)
        return self._count

    def take(self, packet_id: int | None, is_keyframe: bool) -> int:
        """A frame's time: its packet's own or, if that is not exact, the next in shown order."""
        packet = self._packets.get(packet_id or 0)
        last = self._latest[-1][1] if self._latest else None
        own = packet.presentation_time if packet else (last or 0)
        if self._has_exact_times:
            is_own = last is None or (packet and packet.is_exact)
            time = own if is_own else (last or 0) + self._frame_time
            # One time is used up for each frame, though its packet's may have been a guess.
            self.lost += max(0, self._give_up_before(time + 1) - 1)
        else:
            if is_keyframe:
                self._realign(own)
            time = heapq.heappop(self._awaited) if self._awaited else own
        # Chunks meet without losing a frame only if time never runs backwards.
        time = time if last is None else max(time, last)
        self._latest.append((own, time))
        return time

    def _realign(self, keyframe: int) -> None:
        """Drop the times of lost frames, now that the keyframe with this time has been decoded.

        Every frame stored before a keyframe is out by now, so any older time is a lost frame's. In
        an open GOP, frames stored after the keyframe come out first, and may have taken such times.
        """
        self.lost += self._give_up_before(keyframe)
        misassigned = sum(given < keyframe < own for own, given in self._latest)
        for _ in range(min(misassigned, len(self._awaited) - 1)):
            heapq.heappop(self._awaited)
            self.lost += 1

    def _give_up_before(self, time: int) -> int:
        """Stop waiting for the frames before this time, and return how many there were."""
        count = 0
        while self._awaited and self._awaited[0] < time:
            heapq.heappop(self._awaited)
            count += 1
        return count
