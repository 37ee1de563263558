"""The base classes of encoders and of their loaded networks. Nothing here imports torch."""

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
    """An encoder's loaded network for pictures or clips."""

    def encode(self, samples: Sequence[np.ndarray], /) -> np.ndarray:
        """One vector for each picture (height, width, RGB) or clip (frames, height, width, RGB)."""


class LoadedTower:
    """A tower with the settings that a worker uses. Built-in towers subclass it."""

    reads_jpegs = False  # If true, pictures that were stored as JPEGs come as their bytes.
    threads = 1  # How many cores it may use. A worker sets it for each chunk.

    def encode(self, samples: Sequence[Any], /) -> np.ndarray:
        raise NotImplementedError


class _PlainTower(LoadedTower):
    """Wraps a user's tower, which need have nothing but `encode`."""

    def __init__(self, tower: Tower) -> None:
        self._tower = tower

    def encode(self, samples: Sequence[Any], /) -> np.ndarray:
        return self._tower.encode(samples)


class TextTower(Protocol):
    """An encoder's loaded network for sentences."""

    def encode(self, sentences: Sequence[str], /) -> np.ndarray: ...


class Encoder(Options):
    """The options of a model that turns pictures or clips into embeddings.

    Its fields are its options. A subclass needs to define only `tower`.
    """

    reads_text: ClassVar[bool] = False
    reads_close_ups: ClassVar[bool] = False  # Whether a frame's close-up adds to its embedding.
    seconds_per_frame: ClassVar[float] = 0.3  # On one core, for estimates.

    name: str
    precision: Literal["auto", "float32"] = "auto"  # `auto` uses fewer bits if that is faster.
    gpu_batch_size: PositiveInt = 128  # In frames.

    def tower(self) -> Tower:
        """Load the network and return it. Each worker calls this once."""
        raise NotImplementedError

    def load(self) -> LoadedTower:
        """Call `tower`, and return the result as a `LoadedTower`."""
        tower = self.tower()
        return tower if isinstance(tower, LoadedTower) else _PlainTower(tower)

    def text_tower(self) -> TextTower:
        """Load the network for sentences. Only an encoder that `reads_text` has one.

        It gives unit vectors in the same space as the pictures' embeddings.
        """
        raise NotImplementedError

    def sentence_vectors(self, sentences: Sequence[str]) -> np.ndarray:
        return self.text_tower().encode(sentences)

    def clip_frames(self) -> int:
        """How many frames make one clip. If it is 1, the tower is given single pictures."""
        return 1

    def hop_frames(self) -> int:
        """The stride between clips, in frames. Clips overlap if it is under `clip_frames`."""
        return self.clip_frames()

    def reuses_embeddings(self) -> bool:
        """Whether a frame with a close-up may reuse the embedding of a similar earlier frame."""
        return False

    def grids(self) -> list[Grid]:
        """The rows and columns of the grid of cells at each scale.

        A vector is the descriptors of all those cells, end to end. By default the whole picture is
        one cell.
        """
        return [(1, 1)]

    def identity(self) -> str:
        """A digest of all that decides the embeddings.

        By default it covers the options and the source file that holds the class.
        """
        source = Path(inspect.getfile(type(self)))
        return digest(self.model_dump(mode="json", exclude={"gpu_batch_size"}), sha256_of(source))

    def anchored(self, base: Path) -> Self:
        """A copy whose paths are absolute, since workers have their own working directory."""
        return self

    def can_use_gpu(self) -> bool:
        """Whether its tower runs on a GPU if given one. If not, each core gets a worker."""
        return True

    def copy_weights(self, cache: Path) -> bool:
        """Download its weights and copy them into `cache`. Return False if it downloads none."""
        return False

    def has_floating_revision(self) -> bool:
        """Whether its weights come from a branch, and so may differ between machines."""
        return False

    def fetch_revision(self) -> str:
        """The floating revision that this machine has, or else downloads."""
        raise NotImplementedError

    def provenance(self) -> dict[str, str]:
        """What the Parquet metadata of its embeddings says of the model."""
        return {"model": self.title}

    @property
    def title(self) -> str:
        """What messages call it: the name of its model, if it has several to choose from."""
        return self.name


def gpu_kind() -> str | None:
    """The kind of GPU that networks will run on, `cuda` or `mps`, or None for the CPU.

    Torch takes seconds to import, so it is not imported where Linux shows no GPU driver.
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
