"""Ray and the model, started only when the first work turns up."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

from vad import wording
from vad.pipeline.progress import Progress
from vad.pipeline.ray_session import ray_session
from vad.stages.encode import prepare_sentences
from vad.stages.job import Job

T = TypeVar("T")


class Workers(ExitStack):
    """Serves one job after another with one Ray."""

    def __init__(self, cpus: int | None, progress: Progress) -> None:
        super().__init__()
        self._most_cpus, self._progress = cpus, progress
        self._checked: set[str] = set()
        self._uses_gpus = False
        self.cpus = 0

    def check_model(self, job: Job) -> None:
        """Fetch it once, here, and see that it loads before anything is decoded for it."""
        if job.keys.encoder not in self._checked:
            self._progress.say(f"Loading {job.recipe.encoder.title}")
            job.recipe.encoder.tower()
            prepare_sentences(job)
            self._checked.add(job.keys.encoder)

    def start_for(self, job: Job, will_encode: bool) -> None:
        job.recipe.detector.check()
        if will_encode:
            self.check_model(job)
        self.start(use_gpus=will_encode and job.recipe.encoder.can_use_gpu())

    def start(self, use_gpus: bool) -> None:
        if self.cpus and (self._uses_gpus or not use_gpus):
            return
        self.close()
        self._progress.say("Starting workers")
        self.enter_context(ray_session(self._most_cpus, use_gpus))
        from vad.pipeline.spread import count_of

        self.cpus, self._uses_gpus = max(1, count_of("CPU")), use_gpus
        gpus = f" and {wording.count(count_of('GPU'), 'GPU')}" if count_of("GPU") else ""
        self._progress.say(f"Using {wording.count(self.cpus, 'CPU')}{gpus}")

    def map(
        self,
        items: Sequence[T],
        cost: Callable[[T], float],
        most: float,
        on_cpu: Callable[[T], Any],
        then_on_gpu: Callable[[Any], Any] | None = None,
    ) -> Iterator[Any]:
        """Items travel in batches that cost up to `most`. Results come in any order."""
        if items:
            from vad.pipeline.spread import in_batches, spread

            yield from spread(in_batches(items, cost, most), on_cpu, then_on_gpu)
