"""The base class of samplers, and the types that it takes and returns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Protocol

import numpy as np
from pydantic import Field

from vad.motion.differencing import Differencing, ScoredPair
from vad.options import Options
from vad.samplers.enhance import Steps

if TYPE_CHECKING:
    from vad.video.frame import Frame

Seconds = Annotated[float, Field(ge=0.01, le=3600)]
Side = Annotated[int, Field(ge=32, le=4096)]
Why = Literal["motion", "drift", "stillness", "copy"]


class ChunkFrames(Protocol):
    """A chunk's frames as they are decoded. Iterate over either the frames or the pairs, once."""

    def __iter__(self) -> Iterator[Frame]: ...

    def pairs(self) -> Iterator[ScoredPair]:
        """The pairs of frames that the sampler's `differencing` compares, with their motion."""


@dataclass(frozen=True)
class KeptFrame:
    """A frame that a sampler chose to store, compressed."""

    time_s: float
    window: tuple[float, float]  # The span of time that it stands for, in seconds.
    motion: float | None
    why: Why
    jpeg: bytes | None = None
    packet: bytes | None = None  # A video packet, which is stored instead of a JPEG.
    close_up: bytes | None = None  # A JPEG of what moved.


class Sampler(Options):
    """Chooses the frames to store. Its fields are its options."""

    allows_skipping: ClassVar[bool] = False  # Whether still stretches may go undecoded.

    name: str
    enhance: Steps = ()
    boxes: Literal["difference", "mog2"] = "difference"

    @property
    def differencing(self) -> Differencing:
        """How motion is measured while it samples."""
        return Differencing()

    @property
    def period_s(self) -> float:
        """The interval at which its state is reset. A file can be cut at any multiple of it."""
        raise NotImplementedError

    def sample(self, frames: ChunkFrames) -> Iterator[KeptFrame]:
        """Yield the frames of one chunk that should be stored, in order."""
        raise NotImplementedError

    def pictures_per_frame(self) -> int:
        """How many pictures it stores of a frame in which something moves."""
        return 1

    def frames_per_s(self) -> tuple[float, float]:
        """About how many frames it keeps a second, in a still scene and in a busy one."""
        raise NotImplementedError

    def bytes_per_frame(self) -> float:
        """About how many bytes one kept frame takes in the store."""
        raise NotImplementedError

    def pictures(self, stored: Iterable[bytes]) -> Iterator[np.ndarray]:
        """Decode a chunk's stored frames into arrays of shape (height, width, RGB)."""
        raise NotImplementedError

    def enhanced(self, picture: np.ndarray) -> np.ndarray:
        for step in self.enhance:
            picture = step.apply(picture)
        return picture
