"""How many training workers there will be, and whether the machines can hold them."""

import os
import sys
from dataclasses import dataclass

from vad import wording
from vad.errors import InputError


@dataclass(frozen=True)
class Crew:
    workers: int
    has_gpus: bool

    def __str__(self) -> str:
        return f"{wording.count(self.workers, 'worker')} on {'GPU' if self.has_gpus else 'CPU'}"


@dataclass(frozen=True)
class CrewRequest:
    workers: int | None = None
    gpus: int | None = None
    cpus: int | None = None

    def __post_init__(self) -> None:
        for option, value, least in (("workers", self.workers, 1), ("gpus", self.gpus, 0)):
            if value is not None and value < least:
                raise InputError(f"--{option}: should be {least} or more, not {value}")
        if self.workers and self.gpus and self.workers != self.gpus:
            raise InputError("--workers and --gpus differ, but each worker takes one GPU")

    def on_this_machine(self) -> Crew:
        import torch

        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        return self.within(self.cpus or cores, torch.cuda.device_count(), "this machine")

    def within(self, cpus: int, gpus: int, place: str) -> Crew:
        """By default a worker for each GPU, or else one that uses every core."""
        if (self.gpus or 0) > gpus:
            raise InputError(f"--gpus {self.gpus}: {place} has {wording.count(gpus, 'usable GPU')}")
        has_gpus = bool(gpus) and self.gpus != 0
        workers = self.workers or self.gpus or (gpus if has_gpus else 1)
        if has_gpus and workers > gpus:
            raise InputError(
                f"--workers {workers}: {place} has {wording.count(gpus, 'GPU')}, and each worker "
                "takes one; --gpus 0 trains on CPUs"
            )
        if workers > cpus:
            raise InputError(
                f"--workers {workers}: {place} has {wording.count(cpus, 'CPU')} to use"
            )
        return Crew(workers, has_gpus)
