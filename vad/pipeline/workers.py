"""Ray and the model, started only when the first work turns up."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

from vad import wording
from vad.encoders.base import gpu_kind
from vad.encoders.gpu_use import using_gpu
from vad.errors import InputError
from vad.pipeline.progress import Progress
from vad.pipeline.ray_session import ray_session, will_start_ray
from vad.pipeline.worker_errors import log
from vad.stages.encode import encoder_of, note_revision, prepare_sentences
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
        self._encodes_on_gpu = self._uses_mps = False  # For the job at hand.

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
            with using_gpu(False):  # Only the workers need it there.
                encoder_of(job).tower()
            note_revision(job)
            prepare_sentences(job)
            self._checked.add(job.keys.encoder)

    def start_for(self, job: Job, will_decode: bool, will_encode: bool) -> None:
        job.recipe.detector.check()
        if will_encode:
            self.check_model(job)
        self._encodes_on_gpu = will_encode and self._gpus != 0 and job.recipe.encoder.can_use_gpu()
        decodes_on_gpu = will_decode and bool(job.recipe.on_gpu)
        kind = self._own_gpu() if self._encodes_on_gpu or decodes_on_gpu else None
        self._uses_mps = self._encodes_on_gpu and kind == "mps"
        self.start(kind == "cuda")
        if decodes_on_gpu and not self._gpu_count():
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
        if not count_of("CPU"):
            self._progress.say("The cluster has no CPU yet; work waits until it adds one")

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
        if not items:
            return
        from vad.pipeline.spread import gpu_shortage, in_batches, spread

        gpus = self._gpu_count() if shares_gpu or (then_on_gpu and self._encodes_on_gpu) else 0
        if gpus:
            gpu_shortage(self._progress.say).check()  # Tells of the wait that `spread` times.
        batches = in_batches(items, cost, most)
        log.debug("Spreading %d items in %d batches, with %d GPUs", len(items), len(batches), gpus)
        first, uses_mps = self._reach.check, self._uses_mps
        yield from spread(batches, first, on_cpu, then_on_gpu, gpus, shares_gpu, uses_mps)
