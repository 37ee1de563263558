"""Whether a keyframe differs from the one before, in more than noise and a burnt-in clock."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

from vad.motion.burnt_in_clock import is_running_digit
from vad.motion.change import Blob, change_between
from vad.motion.pairs import HEIGHT, WIDTH, LumaFrame

if TYPE_CHECKING:
    from vad.video.frame import Frame

REMEMBERED_CHANGES = 3


class KeyframeComparer:
    """Compares each keyframe that it is given with the one before."""

    def __init__(self) -> None:
        self._last: LumaFrame | None = None
        self._earlier: deque[list[Blob]] = deque(maxlen=REMEMBERED_CHANGES)

    def differs(self, frame: Frame) -> bool:
        last, self._last = self._last, LumaFrame(frame, frame.luma(WIDTH, HEIGHT))
        if not last or last.frame.size != frame.size:
            return True
        blobs = change_between(last, self._last).blobs
        is_clock = all(is_running_digit(blob, self._earlier) for blob in blobs)
        self._earlier.append(blobs)
        return not is_clock
