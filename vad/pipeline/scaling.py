"""How many training workers there will be, and whether the machines can hold them."""

import os
import sys
from dataclasses import dataclass

from vad import wording
from vad.encoders.base import gpu_kind
from vad.errors import InputError


@dataclass(frozen=True)
class ScalingConfig:
    """How many workers train, and whether each has a GPU."""

    workers: int
    has_gpus: bool

    def __str__(self) -> str:
        return f"{wording.count(self.workers, 'worker')} on {'GPU' if self.has_gpus else 'CPU'}"


@dataclass(frozen=True)
class ScalingRequest:
    """The options --workers, --gpus and --cpus. None means that one was not given."""

    workers: int | None = None
    gpus: int | None = None
    cpus: int | None = None

    def __post_init__(self) -> None:
        for option, value, least in (("workers", self.workers, 1), ("gpus", self.gpus, 0)):
            if value is not None and value < least:
                raise InputError(f"--{option}: should be {least} or more, not {value}")
        if self.workers and self.gpus and self.workers != self.gpus:
            raise InputError("--workers and --gpus differ, but each worker takes one GPU")

    def on_this_machine(self) -> ScalingConfig:
        import torch

        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        gpus = torch.cuda.device_count() if self.gpus != 0 and gpu_kind() == "cuda" else 0
        return self.within(self.cpus or cores, gpus, "this machine")

    def for_gpus(self, gpus: int) -> ScalingConfig:
        """The scaling with this many GPUs at hand: by default a worker for each, or one on CPUs."""
        has_gpus = bool(gpus if self.gpus is None else self.gpus)
        return ScalingConfig(self.workers or self.gpus or (gpus if has_gpus else 1), has_gpus)

    def within(self, cpus: int, gpus: int, place: str) -> ScalingConfig:
        """The scaling for a `place` that cannot grow. Raise InputError if it is too small."""
        if (self.gpus or 0) > gpus:
            raise InputError(f"--gpus {self.gpus}: {place} has {wording.count(gpus, 'usable GPU')}")
        scaling = self.for_gpus(gpus)
        workers = scaling.workers
        if scaling.has_gpus and workers > gpus:
            raise InputError(
                f"--workers {workers}: {place} has {wording.count(gpus, 'GPU')}, and each worker "
                "takes one; --gpus 0 trains on CPUs"
            )
        if workers > cpus:
            raise InputError(
                f"--workers {workers}: {place} has {wording.count(cpus, 'CPU')} to use"
            )
        return scaling
