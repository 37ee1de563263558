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
    def __init__(self, job: Job, cpus: int | None, progress: Progress) -> None:
        super().__init__()
        self._job, self._most_cpus, self._progress = job, cpus, progress
        self._has_model = False
        self.cpus = 0

    def check_model(self) -> None:
        """Fetch it once, here, and see that it loads before anything is decoded for it."""
        if not self._has_model:
            self._progress.say(f"Loading {self._job.recipe.encoder.model}")
            self._job.recipe.encoder.image_tower()
            prepare_sentences(self._job)
            self._has_model = True

    def start(self, will_encode: bool) -> None:
        if will_encode:
            self.check_model()
        if self.cpus:
            return
        self._progress.say("Starting workers")
        use_gpus = will_encode and self._job.recipe.encoder.can_use_gpu()
        self.enter_context(ray_session(self._most_cpus, use_gpus))
        from vad.pipeline.spread import count_of

        self.cpus = max(1, count_of("CPU"))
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
