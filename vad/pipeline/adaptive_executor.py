"""Chooses between Ray and the calling process, by the size of the work."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from vad.errors import InputError
from vad.pipeline.ray_executor import RayExecutor
from vad.pipeline.ray_session import will_start_ray
from vad.progress import Progress
from vad.scan.access_check import AccessCheck
from vad.scan.executor import Executor, InProcessExecutor, Operator, Workload

T = TypeVar("T")

# Up to here, starting Ray would take a large share of the whole run.
MOST_IN_PROCESS_S, MOST_IN_PROCESS_FILES = 300.0, 50
VARIABLE, CHOICES = "VAD_EXECUTOR", ("auto", "ray", "in-process")


class AdaptiveExecutor(Executor):
    """Works in this process until a workload calls for Ray, and on Ray from then on."""

    def __init__(
        self,
        access: AccessCheck,
        progress: Progress,
        cpus: int | None,
        gpus: int | None = None,
        prefers_ray: bool = False,
    ) -> None:
        super().__init__()
        choice = os.environ.get(VARIABLE, "").strip().lower() or "auto"
        if choice not in CHOICES:
            raise InputError(f"{VARIABLE}={choice}: should be one of {', '.join(CHOICES)}")
        self._may_switch = choice == "auto"
        self.ray = self.enter_context(RayExecutor(access, progress, cpus, gpus))
        self._current: Executor = self.ray
        # Only Ray can hide a GPU from a model or wait for one, and a cluster's head only drives.
        needs_ray = prefers_ray or gpus is not None or not will_start_ray()
        if choice == "in-process" or (choice == "auto" and not needs_ray):
            self._current = self.enter_context(InProcessExecutor(cpus, may_use_gpu=gpus != 0))

    def start(self, workload: Workload) -> None:
        is_large = workload.footage_s > MOST_IN_PROCESS_S or workload.files > MOST_IN_PROCESS_FILES
        needs_ray = self._may_switch and (is_large or workload.decodes_on_gpu)
        if needs_ray and self._current is not self.ray:
            self._current.close()
            self._current = self.ray
        self._current.start(workload)

    def cpus(self) -> int:
        return self._current.cpus()

    def most_cores_per_task(self) -> int:
        return self._current.most_cores_per_task()

    def runs_in_parallel(self) -> bool:
        return self._current.runs_in_parallel()

    def map(
        self,
        items: Sequence[T],
        operators: Sequence[Operator],
        cost: Callable[[T], float],
        batch_cost: float,
    ) -> Iterator[Any]:
        return self._current.map(items, operators, cost, batch_cost)
