"""The stages that a recipe starts from: decoding footage, or features that were imported."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from vad.encoders.imported import Imported
from vad.errors import InputError
from vad.motion.differencing import ScoredPair
from vad.motion.foreground import Foreground
from vad.motion.frame_stats import FrameStatsCollector
from vad.motion.grid import MotionGrid
from vad.options import Options, digest
from vad.samplers.base import Sampler
from vad.stages.base import Cost, FrameConsumer, Resources, Stage, Tables
from vad.stages.decoders import DECODERS
from vad.store import rows
from vad.store.tables import FEATURES, FRAMES, MOTION, VIEWS, Table

NEVER_S = 1e9
MOTION_STEP_BYTES = 500  # Measured on CCTV footage.


class Decode(Stage):
    """Decodes each chunk once, for the sampler, its own consumers and any `FrameStage`."""

    scope = "chunk"
    writes: ClassVar[tuple[Table, ...]] = (FRAMES, MOTION, VIEWS)

    decoder: str
    sampler: Sampler
    step_s: float
    chunk_s: float
    skip_up_to_s: float = 0.0
    on_gpu: tuple[str, ...] = ()

    def consumers(self) -> list[FrameConsumer]:
        """New consumers for one chunk, which make its tables other than the sampler's."""
        return [_MotionConsumer(self), _ViewConsumer(self)]

    def key(self, keys: Mapping[str, str]) -> str:
        options = self.decoder, self.skip_up_to_s, self.sampler, self.step_s
        return f"{self.sampler.name}-{digest(*options, *self.versions(), length=8)}"

    def parts(self) -> list[Options]:
        return [self.sampler]

    def resources(self) -> Resources:
        return Resources(uses_gpu=bool(self.on_gpu))

    def cost(self) -> Cost:
        """Only the bytes. The time depends on the codec, so the dry run measures it."""
        frame_bytes, (quiet, busy) = self.sampler.bytes_per_frame(), self.sampler.frames_per_s()
        busy_bytes = busy * frame_bytes + MOTION_STEP_BYTES / self.step_s
        return Cost(stored_bytes=(quiet * frame_bytes, busy_bytes), least_bytes=frame_bytes)

    def check_can_read(self) -> None:
        """Raise InputError unless footage can be decoded with these options."""
        decoder = DECODERS[self.decoder]
        if self.skip_up_to_s and not (decoder.can_seek and self.sampler.allows_skipping):
            raise InputError("skip_up_to_s: needs the pyav decoder and the dfpicker sampler")
        if "decoding" in self.on_gpu and not decoder.can_use_gpu:
            raise InputError("on_gpu: decoding needs the pyav decoder")
        decoder.check_installed()

    @property
    def cut_every_s(self) -> float:
        """`chunk_s`, rounded up to a multiple of both the sampler's period and the step."""
        if not DECODERS[self.decoder].can_seek:
            return NEVER_S
        grid_us = math.lcm(round(self.sampler.period_s * 1e6), round(self.step_s * 1e6))
        return math.ceil(self.chunk_s * 1e6 / grid_us) * grid_us / 1e6


class ImportedFeatures(Decode):
    """Stands in for decoding and embedding where `vad import` has written the features."""

    writes = (FRAMES, MOTION, VIEWS, FEATURES)

    encoder: Imported

    def key(self, keys: Mapping[str, str]) -> str:
        return self.encoder.key

    def check_can_read(self) -> None:
        raise InputError(
            "encoder.name: imported features cannot be made from footage; bring them in "
            "with `vad import`, then use `vad score`"
        )


class _MotionConsumer(FrameConsumer):
    def __init__(self, decode: Decode) -> None:
        step_s, sampler = decode.step_s, decode.sampler
        self._grid = MotionGrid(step_s, sampler.period_s)
        self._foreground = Foreground(step_s, sampler.period_s)
        self._models_background = sampler.boxes == "mog2"

    def add_margin_pair(self, pair: ScoredPair) -> None:
        if self._models_background:
            self._foreground.add(pair.change.later)

    def add_pair(self, pair: ScoredPair) -> None:
        self.add_margin_pair(pair)
        self._grid.add(pair)

    def tables(self) -> Tables:
        box_at = self._foreground.box_at
        steps = [replace(step, box=box_at(step.start_s) or step.box) for step in self._grid.steps()]
        return {MOTION.name: rows.motion_table(steps)}


class _ViewConsumer(FrameConsumer):
    def __init__(self, decode: Decode) -> None:
        self._step_s = decode.step_s
        self._stats = FrameStatsCollector(decode.step_s, decode.sampler.period_s)

    def add_pair(self, pair: ScoredPair) -> None:
        self._stats.add(pair)

    def tables(self) -> Tables:
        return {VIEWS.name: rows.views_table(self._stats.steps(), self._step_s)}
