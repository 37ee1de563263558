"""What every encoder offers. Nothing here imports torch."""

import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Literal, Protocol, Self

import numpy as np
from pydantic import PositiveInt

from vad.options import Options


class PictureTower(Protocol):
    def encode(self, jpegs: Sequence[bytes]) -> np.ndarray: ...


class Encoder(Options):
    name: str
    model: str
    precision: Literal["auto", "float32"] = "auto"  # Auto is 16 bits where that is faster.
    gpu_batch_size: PositiveInt = 64

    def identity(self) -> str:
        """What decides the vectors. Weights on disk are known by content, wherever they lie."""
        raise NotImplementedError

    def anchored(self, base: Path) -> Self:
        """With its path made absolute, since workers have their own working directory."""
        raise NotImplementedError

    def image_tower(self) -> PictureTower:
        raise NotImplementedError

    def can_use_gpu(self) -> bool:
        """Whether a GPU should get a worker of its own: torch may be a build without CUDA."""
        from vad.encoders.devices import best_device

        return best_device() == "cuda"


def sha256_of(path: Path) -> str:
    return _sha256(path, path.stat().st_mtime_ns)


@cache
def _sha256(path: Path, _modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
