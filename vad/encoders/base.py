"""What every encoder offers. Nothing here imports torch."""

import hashlib
import inspect
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol, Self

import numpy as np
from pydantic import PositiveInt

from vad.encoders.gpu_use import uses_gpu
from vad.options import Options, digest

Grid = tuple[int, int]  # Rows and columns.
GPU_DRIVERS = ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd")  # NVIDIA's, that of WSL, and AMD's.


class Tower(Protocol):
    def encode(self, samples: Sequence[np.ndarray], /) -> np.ndarray:
        """A vector for each picture (height, width, RGB), or for each clip (a stack of them)."""


class LoadedTower:
    """A tower with the settings that a worker uses. Built-in towers subclass it."""

    reads_jpegs = False  # If true, pictures that were stored as JPEGs come as their bytes.
    threads = 1  # How many cores it may use for now.

    def encode(self, samples: Sequence[Any], /) -> np.ndarray:
        raise NotImplementedError


class _PlainTower(LoadedTower):
    def __init__(self, tower: Tower) -> None:
        self._tower = tower

    def encode(self, samples: Sequence[Any], /) -> np.ndarray:
        return self._tower.encode(samples)


class TextTower(Protocol):
    def encode(self, sentences: Sequence[str], /) -> np.ndarray: ...


class Encoder(Options):
    """A subclass needs only `tower`. Its fields are its options."""

    reads_text: ClassVar[bool] = False
    reads_close_ups: ClassVar[bool] = False  # Whether a vector is of the frame and its close-up.
    seconds_per_frame: ClassVar[float] = 0.3  # On one core, for estimates.

    name: str
    precision: Literal["auto", "float32"] = "auto"  # Auto is fewer bits where that is faster.
    gpu_batch_size: PositiveInt = 128  # In frames.

    def tower(self) -> Tower:
        """Load the network. Each worker does it once."""
        raise NotImplementedError

    def load(self) -> LoadedTower:
        """Its `tower`, which may be any object with an `encode` method, ready for a worker."""
        tower = self.tower()
        return tower if isinstance(tower, LoadedTower) else _PlainTower(tower)

    def text_tower(self) -> TextTower:
        """If it `reads_text`: unit vectors in the same space as the pictures'."""
        raise NotImplementedError

    def sentence_vectors(self, sentences: Sequence[str]) -> np.ndarray:
        return self.text_tower().encode(sentences)

    def clip_frames(self) -> int:
        """How many frames it looks at together. With 1, it is given pictures."""
        return 1

    def hop_frames(self) -> int:
        """From one clip to the next; fewer makes them overlap."""
        return self.clip_frames()

    def borrows_frames(self) -> bool:
        """Whether a frame with a close-up may take the vector of a like one before it."""
        return False

    def grids(self) -> list[Grid]:
        """If a vector is really a row of descriptors, one for each cell: the cells, by scale."""
        return [(1, 1)]

    def identity(self) -> str:
        """What decides the vectors: by default the options, and the file that holds the class."""
        source = Path(inspect.getfile(type(self)))
        return digest(self.model_dump(mode="json", exclude={"gpu_batch_size"}), sha256_of(source))

    def anchored(self, base: Path) -> Self:
        """With its paths made absolute, since workers have their own working directory."""
        return self

    def can_use_gpu(self) -> bool:
        """Whether its tower runs on a GPU if given one. If not, it has a worker on each core."""
        return True

    def copy_weights(self, cache: Path) -> bool:
        """Download its weights and copy them into `cache`. Return False if it downloads none."""
        return False

    @property
    def title(self) -> str:
        """What messages call it: the name of its model, if it has several to choose from."""
        return self.name


def gpu_kind() -> str | None:
    """`cuda` or `mps` if networks go on a GPU, or else None.

    Torch takes seconds to import, so it is not asked where Linux shows no driver.
    """
    may_have_gpu = sys.platform != "linux" or any(Path(path).exists() for path in GPU_DRIVERS)
    if uses_gpu.get() is False or (uses_gpu.get() is None and not may_have_gpu):
        return None
    from vad.encoders.devices import best_device

    return None if (device := best_device()) == "cpu" else device


def sha256_of(path: Path) -> str:
    return _sha256(path, path.stat().st_mtime_ns)


@cache
def _sha256(path: Path, _modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
