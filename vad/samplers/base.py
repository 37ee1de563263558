"""What every sampler offers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from vad.options import Options
from vad.samplers.enhance import Steps

if TYPE_CHECKING:
    from vad.samplers.dfpicker import ScoredPair
    from vad.video.frame import Frame
    from vad.video.spans import Chunk

Seconds = Annotated[float, Field(ge=0.01, le=3600)]
Side = Annotated[int, Field(ge=32, le=4096)]
Why = Literal["motion", "drift", "stillness", "copy"]
# Notes the motion in each pair, and passes on those that lie within the chunk.
MotionTap = Callable[[Iterable["ScoredPair"]], Iterator["ScoredPair"]]


@dataclass(frozen=True)
class KeptFrame:
    time_s: float
    window: tuple[float, float]  # The time that it stands for.
    motion: float | None
    why: Why
    jpeg: bytes | None = None
    packet: bytes | None = None  # Of video, in place of a JPEG.
    close_up: bytes | None = None  # A JPEG of what moved.


class Sampler(Options):
    name: str
    enhance: Steps = ()
    boxes: Literal["difference", "mog2"] = "difference"

    @property
    def margin_s(self) -> float:
        """How much footage on either side of a moment decides what is kept there."""
        raise NotImplementedError

    @property
    def period_s(self) -> float:
        """Nothing is remembered across a multiple of this, so a file can be cut there."""
        raise NotImplementedError

    @property
    def motion_every_s(self) -> float:
        raise NotImplementedError

    def sample(
        self, frames: Iterable[Frame], chunk: Chunk, tap: MotionTap, device: str | None = None
    ) -> Iterator[KeptFrame]:
        """`frames` reach `margin_s` beyond the chunk on either side. Differences are taken on the
        torch `device`, if there is one."""
        raise NotImplementedError

    def frames_per_s(self) -> tuple[float, float]:
        """About how many it keeps if nothing moves, and if something always does."""
        raise NotImplementedError

    def bytes_per_frame(self) -> float:
        raise NotImplementedError

    def pictures(self, stored: Iterable[bytes]) -> Iterator[np.ndarray]:
        """A chunk's kept frames, back in RGB."""
        raise NotImplementedError

    def enhanced(self, picture: np.ndarray) -> np.ndarray:
        for step in self.enhance:
            picture = step.apply(picture)
        return picture
