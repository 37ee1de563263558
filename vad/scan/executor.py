"""What a scan needs of whatever runs its tasks, and the executor that runs them in this process."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeVar

from vad.encoders.gpu_use import using_gpu
from vad.stages.base import Resources
from vad.stages.towers import object_networks, towers
from vad.video.decoder_process import thread_decoder

T = TypeVar("T")


@dataclass(frozen=True)
class Workload:
    """The work that is about to come, so that an executor can start what it needs."""

    files: int
    footage_s: float = 0.0  # As much work as scanning this much footage.
    decodes_on_gpu: bool = False
    computes_on_gpu: bool = False  # Whether a stage after decoding would use a GPU if given one.


@dataclass(frozen=True)
class Operator:
    """A function that workers apply to each item. It and the items must survive pickling."""

    function: Callable[[Any], Any]
    resources: Resources = field(default_factory=Resources)
    takes_batches: bool = False  # Whether it takes a list of items, and returns a list as long.

    def apply(self, items: Sequence[Any]) -> list[Any]:
        """The result for each item, in order."""
        return self.function(items) if self.takes_batches else list(map(self.function, items))


class Executor(ExitStack):
    """Serves one job after another. Leaving it releases whatever it started."""

    def start(self, workload: Workload) -> None:
        """Get ready for this work, or raise InputError if it cannot be done here."""

    def cpus(self) -> int:
        """How many cores it has now. A cluster's nodes come and go."""
        raise NotImplementedError

    def most_cores_per_task(self) -> int:
        """How many cores one task may spread over while the others are idle."""
        return self.cpus()

    def runs_in_parallel(self) -> bool:
        raise NotImplementedError

    def map(
        self,
        items: Sequence[T],
        operators: Sequence[Operator],
        cost: Callable[[T], float],
        batch_cost: float,
    ) -> Iterator[Any]:
        """Pass each item through one operator or two, and yield the results in any order.

        Items may travel in batches whose `cost` adds up to `batch_cost`.
        """
        raise NotImplementedError


class InProcessExecutor(Executor):
    """Runs one task at a time in the calling thread. Decoding still has a process of its own."""

    def __init__(self, cpus: int | None = None, may_use_gpu: bool = True) -> None:
        super().__init__()
        self._cpus, self._may_use_gpu = cpus or os.cpu_count() or 1, may_use_gpu
        self.callback(towers.release)
        self.callback(object_networks.release)
        # An interrupted decoder would hand its late result to the next task.
        self.callback(lambda: thread_decoder().close())

    def cpus(self) -> int:
        return self._cpus

    def runs_in_parallel(self) -> bool:
        return False

    def map(
        self,
        items: Sequence[T],
        operators: Sequence[Operator],
        cost: Callable[[T], float],
        batch_cost: float,
    ) -> Iterator[Any]:
        for item in items:
            with nullcontext() if self._may_use_gpu else using_gpu(False):
                for operator in operators:
                    (item,) = operator.apply([item])
            yield item
