"""The executor of every real job: Ray Data, started only when the first work turns up."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from vad import wording
from vad.encoders.base import gpu_kind
from vad.errors import InputError
from vad.pipeline.ray_session import ray_session, will_start_ray
from vad.pipeline.worker_errors import log
from vad.progress import Progress
from vad.scan.access_check import AccessCheck
from vad.scan.executor import Executor, Operator, Workload

T = TypeVar("T")


class RayExecutor(Executor):
    """Serves one job after another with one Ray."""

    def __init__(
        self, access: AccessCheck, progress: Progress, cpus: int | None, gpus: int | None = None
    ) -> None:
        super().__init__()
        self._access, self._progress, self._most_cpus, self._gpus = access, progress, cpus, gpus
        self._is_started = self._is_private = self._uses_gpus = False
        self._uses_mps = False

    def cpus(self) -> int:
        if not self._is_started:
            return 0
        from vad.pipeline.ray_data import count_of

        return max(1, count_of("CPU"))

    def most_cores_per_task(self) -> int:
        # A cluster's cores are shared, and lie on many machines.
        return self.cpus() if self._is_private else 1

    def runs_in_parallel(self) -> bool:
        return True

    def start(self, workload: Workload) -> None:
        computes_on_gpu = workload.computes_on_gpu and self._gpus != 0
        kind = self._own_gpu() if computes_on_gpu or workload.decodes_on_gpu else None
        self._uses_mps = self._uses_mps or (computes_on_gpu and kind == "mps")
        self.start_ray(kind == "cuda")
        if workload.decodes_on_gpu and not self._gpu_count():
            raise InputError(
                "on_gpu: there is no GPU; drop it or, if the cluster adds them, give --gpus"
            )

    def _own_gpu(self) -> str | None:
        """The kind of GPU that a private Ray is to use. A cluster's nodes check their own."""
        is_private = self._is_private if self._is_started else will_start_ray()
        if not is_private or self._gpus == 0:
            return None
        if not (kind := gpu_kind()) and self._gpus:
            raise InputError(
                f"--gpus {self._gpus}: this machine has no GPU that torch can use; drop the "
                "option, or install a driver and a torch that fit the card"
            )
        return kind

    def start_ray(self, use_gpus: bool) -> None:
        """Start or join Ray. A private one that lacks the GPUs now needed is started anew."""
        if self._is_started and (self._uses_gpus or not use_gpus or not self._is_private):
            return
        self.close()
        self._progress.say("Starting workers")
        self._is_private = will_start_ray()
        self.enter_context(ray_session(self._most_cpus, use_gpus))
        from vad.pipeline.ray_data import count_of, on_every_node

        self._is_started, self._uses_gpus = True, use_gpus
        if not self._is_private:
            on_every_node(self._access.check)
        present = min(self._gpu_count(), count_of("GPU"))
        gpus = f" and {wording.count(present, 'GPU')}" if present else ""
        self._progress.say(f"Using {wording.count(count_of('CPU'), 'CPU')}{gpus}")
        if not count_of("CPU"):
            self._progress.say("The cluster has no CPU yet; work waits until it adds one")

    def _gpu_count(self) -> int:
        """How many GPUs to ask for. A cluster that scales may have none until then."""
        from vad.pipeline.ray_data import count_of

        if self._gpus is None:
            return count_of("GPU")
        return min(self._gpus, count_of("GPU")) if self._is_private else self._gpus

    def map(
        self,
        items: Sequence[T],
        operators: Sequence[Operator],
        cost: Callable[[T], float],
        batch_cost: float,
    ) -> Iterator[Any]:
        if not items:
            return
        from vad.pipeline.ray_data import gpu_shortage, in_batches, map_batches

        wants_gpu = any(operator.resources.uses_gpu for operator in operators)
        if gpus := self._gpu_count() if wants_gpu else 0:
            gpu_shortage(self._progress.say).check()  # Tells of the wait that Ray Data times.
        batches = in_batches(items, cost, batch_cost)
        log.debug("Mapping %d items in %d batches, with %d GPUs", len(items), len(batches), gpus)
        uses_mps = self._uses_mps and wants_gpu
        yield from map_batches(batches, self._access.check, operators, gpus, uses_mps)
