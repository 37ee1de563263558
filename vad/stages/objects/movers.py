"""The stage that finds what moves in each frame, and keeps frames for the object model."""

from dataclasses import asdict
from typing import Any

import numpy as np

from vad.motion.differencing import ScoredPair
from vad.motion.pairs import period_index
from vad.objects.looks import LookPicker
from vad.objects.movers import find_movers
from vad.stages.base import Cost, FrameConsumer, FrameStage, Tables
from vad.store.tables import MOVERS, OBJECT_FRAMES

# Measured on CCTV footage.
JPEG_BYTES_PER_PIXEL = 0.2
BUSY_CORE_S = 0.01
LEAST_APART_S = 0.12  # A sampler may compare every frame, which is more than tracking needs.


class FindMovers(FrameStage):
    """Starts afresh in each period, so that a file can be cut at any of them."""

    writes = (MOVERS, OBJECT_FRAMES)

    period_s: float
    size: int
    new_every_s: float
    known_every_s: float

    def consumer(self) -> FrameConsumer:
        return _MoverConsumer(self)

    def cost(self) -> Cost:
        look_bytes = JPEG_BYTES_PER_PIXEL * self.size**2 * 9 / 16
        return Cost((0.0, BUSY_CORE_S), (0.0, look_bytes / self.known_every_s))


class _MoverConsumer(FrameConsumer):
    def __init__(self, stage: FindMovers) -> None:
        self._stage, self._period = stage, -1
        self._picker = self._new_picker()
        self._times_s: list[float] = []
        self._lumas: list[np.ndarray] = []
        self._movers: list[dict[str, Any]] = []
        self._looks: list[dict[str, Any]] = []

    def add_pair(self, pair: ScoredPair) -> None:
        later = pair.change.later
        period = period_index(later.time_s, self._stage.period_s)
        # Such a pair falls in one chunk by its earlier frame, and in the next by its later one.
        if period != period_index(pair.chosen.time_s, self._stage.period_s):
            return
        if period != self._period:
            self._finish_period()
            self._period = period
        if self._times_s and later.time_s - self._times_s[-1] < LEAST_APART_S:
            return
        self._times_s.append(later.time_s)
        self._lumas.append(later.luma)
        if look := self._picker.add(pair):
            self._looks.append(asdict(look))

    def tables(self) -> Tables:
        self._finish_period()
        return {
            MOVERS.name: MOVERS.of_rows(self._movers),
            OBJECT_FRAMES.name: OBJECT_FRAMES.of_rows(self._looks),
        }

    def _finish_period(self) -> None:
        if self._picker.saw_motion:
            self._movers += map(vars, find_movers(self._times_s, self._lumas))
        self._picker, self._times_s, self._lumas = self._new_picker(), [], []

    def _new_picker(self) -> LookPicker:
        return LookPicker(self._stage.size, self._stage.new_every_s, self._stage.known_every_s)
