"""Frame differencing: how much moved between the two frames of each pair."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import cv2
import numpy as np

from vad.motion.burnt_in_clock import CONTEXT_S, without_clock
from vad.motion.change import Change, change_between, subject_has_left
from vad.motion.pairs import LumaFrame, frame_pairs

if TYPE_CHECKING:
    from vad.video.frame import Frame

DEFAULT_THRESHOLDS = {"absdiff": 0.004, "lucas-kanade": 0.0001}
TRACKED_POINTS = 200


@dataclass(frozen=True)
class ScoredPair:
    """A pair of frames with the amount of motion between them."""

    change: Change
    motion: float  # Zero below the threshold.
    chosen: LumaFrame  # The frame of the two that shows what moved.


@dataclass(frozen=True)
class Differencing:
    """Which pairs of frames are compared, and how their motion is measured."""

    stride_s: float = 0.2  # From one pair of frames to the next.
    dilation_s: float = 0.2  # Between a pair's two frames.
    method: Literal["absdiff", "lucas-kanade"] = "absdiff"
    threshold: float | None = None

    @property
    def margin_s(self) -> float:
        """How much footage on either side of a pair decides its motion."""
        return CONTEXT_S + self.stride_s + 2 * self.dilation_s

    def scored_pairs(
        self, frames: Iterable[Frame], device: str | None = None
    ) -> Iterator[ScoredPair]:
        """Yield each pair with its motion. With a torch `device`, differences are taken on it."""
        threshold = DEFAULT_THRESHOLDS[self.method] if self.threshold is None else self.threshold
        measure = _summed_difference if self.method == "absdiff" else _sparse_flow
        pairs = frame_pairs(frames, self.stride_s, self.dilation_s)
        for change in without_clock(_changes(pairs, device)):
            # A stretch is skipped only if nothing but a clock differs across it.
            motion = (
                measure(change) if change.blobs and not change.later.frame.follows_skip else 0.0
            )
            if not motion or motion < threshold:
                yield ScoredPair(change, 0.0, change.later)
            else:
                yield ScoredPair(change, motion, self._showing_the_subject(change))

    def _showing_the_subject(self, change: Change) -> LumaFrame:
        """The frame of the pair that shows what moved.

        That is the later one, unless the subject has just left and the later frame is empty.
        """
        apart_s = change.later.time_s - change.earlier.time_s
        stays_in_order = self.dilation_s <= self.stride_s and apart_s <= 2 * self.dilation_s
        return change.earlier if stays_in_order and subject_has_left(change) else change.later


def _changes(pairs: Iterable[tuple[LumaFrame, LumaFrame]], device: str | None) -> Iterator[Change]:
    if device:
        from vad.motion.device_change import changes_on

        return changes_on(device, pairs)
    return (change_between(*pair) for pair in pairs)


def _summed_difference(change: Change) -> float:
    return float(change.difference.mean())


def _sparse_flow(change: Change) -> float:
    """The mean travel of the picture's pixels, by Lucas-Kanade flow on those that changed."""
    moved = np.argwhere(change.mask)[:, ::-1]
    if not len(moved):
        return 0.0
    points = np.ascontiguousarray(moved[:: len(moved) // TRACKED_POINTS + 1], np.float32)
    ends, tracked, _ = cv2.calcOpticalFlowPyrLK(
        change.earlier.luma, change.later.luma, points, points.copy(), winSize=(11, 11), maxLevel=3
    )
    # What cannot be tracked appeared or vanished, which counts as a pixel of travel.
    travel = np.where(tracked.ravel(), np.linalg.norm(ends - points, axis=1), 1.0)
    return float(travel.mean() * len(moved) / change.difference.size)
