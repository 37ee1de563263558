"""Pairs of downscaled frames, at regular times counted from the start of the file."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from vad.video.frame import Frame

# Every picture is resized to this, at which a person a tenth of its height is 14 pixels tall.
WIDTH, HEIGHT = 256, 144


@dataclass(frozen=True)
class LumaFrame:
    """A frame together with its luma, downscaled to shape (HEIGHT, WIDTH)."""

    frame: Frame
    luma: np.ndarray

    @property
    def time_s(self) -> float:
        return self.frame.time_s


def period_index(time_s: float, period_s: float) -> int:
    """The index of the period that a time falls in, allowing for the rounding of floats."""
    return math.floor(time_s / period_s + 1e-7)


def frame_pairs(
    frames: Iterable[Frame], stride_s: float, dilation_s: float
) -> Iterator[tuple[LumaFrame, LumaFrame]]:
    """Pair the first frame of each stride with the one `dilation_s` before it.

    A frame with nothing comparable before it is paired with itself. Frames that are in no pair
    are never touched.
    """
    # Candidates for a pair's earlier frame, each with the first stride that it is old enough for.
    partners: deque[tuple[int, LumaFrame]] = deque()
    last_stride = -1
    for frame in frames:
        stride = period_index(frame.time_s, stride_s)
        first_stride = period_index(frame.time_s + dilation_s, stride_s)
        is_partner = not partners or first_stride > partners[-1][0]
        if stride <= last_stride and not is_partner:
            continue
        current = LumaFrame(frame, frame.luma(WIDTH, HEIGHT))
        if partners and partners[-1][1].frame.size != frame.size:
            partners.clear()  # A change of resolution shifts every edge.
            is_partner = True
        if stride > last_stride:
            last_stride = stride
            while len(partners) > 1 and partners[1][0] <= stride:
                partners.popleft()
            yield (partners[0][1] if partners else current), current
        if is_partner:
            partners.append((first_stride, current))
