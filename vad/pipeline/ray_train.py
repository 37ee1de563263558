"""Runs the fine-tuning workers with Ray Train, and passes on what they tell."""

import logging
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow.fs
import ray
import ray.train
from ray.train.torch import TorchTrainer
from ray.util.queue import Empty, Queue
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from vad.errors import VadError
from vad.pipeline.crew import Crew
from vad.pipeline.process_group import torch_config
from vad.pipeline.train_worker import train_worker
from vad.stages.training_plan import TrainingPlan
from vad.storage.local import to_path
from vad.store import paths
from vad.training.task import Measured, Started, Task

RESTARTS = 3
# Half a core, so that on a small machine the readers of frames are not starved.
WORKER_CPUS = 0.5


@contextmanager
def last_checkpoint(
    plan: TrainingPlan, task: Task, crew: Crew, hear: Callable[[Started | Measured], None]
) -> Iterator[Path]:
    """Train to the end, from any checkpoint of this same run. The checkpoints are deleted once
    the caller has done with the last."""
    logging.getLogger("ray.train").setLevel(logging.CRITICAL)
    filesystem, folder = _checkpoint_place(plan)
    # On the driver's node, since any other may go.
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    news = Queue(actor_options={"num_cpus": 0, "scheduling_strategy": here})
    with tempfile.TemporaryDirectory(prefix="vad-train-") as scratch:
        trainer = TorchTrainer(
            train_worker,
            train_loop_config={"task": task, "shelf": plan.shelf, "news": news},
            torch_config=torch_config(scratch),
            scaling_config=ray.train.ScalingConfig(
                num_workers=crew.workers,
                use_gpu=crew.has_gpus,
                resources_per_worker={"CPU": WORKER_CPUS} | ({"GPU": 1} if crew.has_gpus else {}),
                placement_strategy="PACK" if crew.has_gpus else "SPREAD",
            ),
            run_config=ray.train.RunConfig(
                name=plan.run,  # Ray resumes any run of the same name.
                storage_path=folder,
                storage_filesystem=filesystem,
                failure_config=ray.train.FailureConfig(max_failures=RESTARTS),
                checkpoint_config=ray.train.CheckpointConfig(num_to_keep=1),
            ),
        )
        try:
            result = _fit(trainer, news, hear)
        finally:
            news.shutdown(force=True)  # Workers that can tell no one stop.
    with result.checkpoint.as_directory() as checkpoint:
        yield Path(checkpoint)
    filesystem.delete_dir(folder)


def _fit(
    trainer: TorchTrainer, news: Queue, hear: Callable[[Started | Measured], None]
) -> ray.train.Result:
    """On a thread of its own, where Ray cannot turn Ctrl-C into exit code 0."""
    outcome: Future[ray.train.Result] = Future()

    def fit() -> None:
        try:
            outcome.set_result(trainer.fit())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=fit, daemon=True).start()
    while not outcome.done() or not news.empty():
        with suppress(Empty):
            if isinstance(item := news.get(timeout=0.5), VadError):
                raise item
            hear(item)
    if error := outcome.exception():
        cause = str(error).strip().splitlines()[-1]
        raise VadError(
            f"training failed; run it again to resume. The last error: {cause}"
        ) from error
    return outcome.result()


def _checkpoint_place(plan: TrainingPlan) -> tuple[pyarrow.fs.FileSystem, str]:
    uri = plan.job.store.uri(f"{paths.CHECKPOINTS}/{plan.job.recipe.name}")
    if not uri.startswith("s3://"):
        return pyarrow.fs.LocalFileSystem(), to_path(uri).as_posix()
    from vad.storage.s3 import filesystem

    # Arrow's own client would ask AWS for the region, whatever the endpoint.
    handler = pyarrow.fs.FSSpecHandler(filesystem(uri))
    return pyarrow.fs.PyFileSystem(handler), uri.removeprefix("s3://")
