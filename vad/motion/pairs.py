"""Pairs of shrunken frames on the file's own time grid."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from vad.video.frame import Frame

# Every picture is squashed to this size, at which a figure a tenth of its height is 14 pixels.
WIDTH, HEIGHT = 256, 144


@dataclass(frozen=True)
class Look:
    frame: Frame
    luma: np.ndarray

    @property
    def time_s(self) -> float:
        return self.frame.time_s


def tick(time_s: float, period_s: float) -> int:
    """Which period of the grid a time falls in, forgiving the rounding of floats."""
    return math.floor(time_s / period_s + 1e-7)


def frame_pairs(
    frames: Iterable[Frame], stride_s: float, dilation_s: float
) -> Iterator[tuple[Look, Look]]:
    """Pair the first frame of each stride with the one `dilation_s` before it.

    A frame with nothing comparable before it is paired with itself. Frames that are in no pair
    are never touched.
    """
    partners: deque[tuple[int, Look]] = deque()  # With the stride that each one serves from.
    last_stride = -1
    for frame in frames:
        stride = tick(frame.time_s, stride_s)
        serves = tick(frame.time_s + dilation_s, stride_s)
        is_partner = not partners or serves > partners[-1][0]
        if stride <= last_stride and not is_partner:
            continue
        look = Look(frame, frame.luma(WIDTH, HEIGHT))
        if partners and partners[-1][1].frame.size != frame.size:
            partners.clear()  # A change of resolution shifts every edge.
            is_partner = True
        if stride > last_stride:
            last_stride = stride
            while len(partners) > 1 and partners[1][0] <= stride:
                partners.popleft()
            yield (partners[0][1] if partners else look), look
        if is_partner:
            partners.append((serves, look))
