"""Ray and the model, started only when the first work turns up."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

from vad import wording
from vad.errors import InputError
from vad.pipeline.progress import Progress
from vad.pipeline.ray_session import ray_session, will_start_ray
from vad.stages.encode import prepare_sentences
from vad.stages.job import Job
from vad.stages.reach import Reach

T = TypeVar("T")


class Workers(ExitStack):
    """Serves one job after another with one Ray."""

    def __init__(
        self, reach: Reach, progress: Progress, cpus: int | None, gpus: int | None = None
    ) -> None:
        super().__init__()
        self._reach, self._progress, self._most_cpus, self._gpus = reach, progress, cpus, gpus
        self._checked: set[str] = set()
        self._is_started = self._is_private = self._uses_gpus = False

    def cpus(self) -> int:
        """As of now: nodes come and go."""
        if not self._is_started:
            return 0
        from vad.pipeline.spread import count_of

        return max(1, count_of("CPU"))

    def own_cores(self) -> int:
        """Those that a task may spill onto. A cluster's are shared, and lie on many machines."""
        return self.cpus() if self._is_private else 1

    def check_model(self, job: Job) -> None:
        """Fetch it once, here, and see that it loads before anything is decoded for it."""
        if job.keys.encoder not in self._checked:
            self._progress.say(f"Loading {job.recipe.encoder.title}")
            job.recipe.encoder.tower()
            prepare_sentences(job)
            self._checked.add(job.keys.encoder)

    def start_for(self, job: Job, will_decode: bool, will_encode: bool) -> None:
        job.recipe.detector.check()
        if will_encode:
            self.check_model(job)
        encodes_there = will_encode and self._gpus != 0 and job.recipe.encoder.can_use_gpu()
        self.start(encodes_there or (will_decode and bool(job.recipe.on_gpu)))
        if will_decode and job.recipe.on_gpu and not self._gpu_count():
            raise InputError(
                "on_gpu: there is no GPU; drop it or, if the cluster adds them, give --gpus"
            )

    def start(self, use_gpus: bool) -> None:
        if self._is_started and (self._uses_gpus or not use_gpus or not self._is_private):
            return
        self.close()
        self._progress.say("Starting workers")
        self._is_private = will_start_ray()
        self.enter_context(ray_session(self._most_cpus, use_gpus))
        from vad.pipeline.spread import count_of, on_every_node

        self._is_started, self._uses_gpus = True, use_gpus
        if not self._is_private:
            on_every_node(self._reach.check)
        present = min(self._gpu_count(), count_of("GPU"))
        gpus = f" and {wording.count(present, 'GPU')}" if present else ""
        self._progress.say(f"Using {wording.count(count_of('CPU'), 'CPU')}{gpus}")
        for kind in ["CPU", "GPU"] if self._gpu_count() else ["CPU"]:
            if not count_of(kind):
                self._progress.say(f"The cluster has no {kind} yet; work waits until it adds one")

    def _gpu_count(self) -> int:
        """A cluster that scales may have none until they are asked for."""
        from vad.pipeline.spread import count_of

        if self._gpus is None:
            return count_of("GPU")
        return min(self._gpus, count_of("GPU")) if self._is_private else self._gpus

    def map(
        self,
        items: Sequence[T],
        cost: Callable[[T], float],
        most: float,
        on_cpu: Callable[[T], Any],
        then_on_gpu: Callable[[Any], Any] | None = None,
        shares_gpu: bool = False,
    ) -> Iterator[Any]:
        """Items travel in batches that cost up to `most`. Results come in any order."""
        if items:
            from vad.pipeline.spread import in_batches, spread

            batches, gpus = in_batches(items, cost, most), self._gpu_count()
            yield from spread(batches, self._reach.check, on_cpu, then_on_gpu, gpus, shares_gpu)
