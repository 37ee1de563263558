"""Runs the fine-tuning workers with Ray Train, and passes on what they tell."""

import logging
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

import pyarrow.fs
import ray
import ray.train
from ray.train.torch import TorchTrainer
from ray.train.v2._internal.exceptions import RayTrainError
from ray.util.queue import Empty, Queue
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from vad.encoders.gpu_use import HIDDEN_GPUS
from vad.errors import VadError
from vad.fs.local import to_path
from vad.learn.training_plan import TrainingPlan
from vad.pipeline.crew import Crew
from vad.pipeline.process_group import torch_config
from vad.pipeline.ray_data import count_of
from vad.pipeline.shortage import Shortage
from vad.pipeline.train_worker import Retried, train_worker
from vad.pipeline.worker_errors import WorkerError, log
from vad.store import paths
from vad.training.task import Measured, Started, Task

Hear = Callable[[Started | Measured | str], None]  # A string is a line for the user.

RESTARTS = 3
# Half a core, so that on a small machine the readers of frames are not starved.
WORKER_CPUS = 0.5


@contextmanager
def last_checkpoint(plan: TrainingPlan, task: Task, crew: Crew, hear: Hear) -> Iterator[Path]:
    """Train to the end, from any checkpoint of this same run. The checkpoints are deleted once
    the caller has done with the last."""
    logging.getLogger("ray.train").setLevel(logging.CRITICAL)
    each = {"CPU": WORKER_CPUS, "GPU": 1} if crew.has_gpus else {"CPU": WORKER_CPUS}
    need = f"nodes for {crew}"
    if crew.has_gpus:
        need += ", with cores beside their GPUs"
    shortage = Shortage(need, lambda: _has_room(crew.workers, each), hear)
    if not _has_room(crew.workers, each):
        _ask_for_room(crew.workers, each, shortage)
    filesystem, folder = _checkpoint_place(plan)
    # On the driver's node, since any other may go.
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    news = Queue(actor_options={"num_cpus": 0, "scheduling_strategy": here})
    config = {"task": task, "shelf": plan.shelf, "news": news, "has_gpus": crew.has_gpus}
    with tempfile.TemporaryDirectory(prefix="vad-train-") as scratch:
        trainer = TorchTrainer(
            train_worker,
            train_loop_config=config,
            torch_config=torch_config(scratch, crew.has_gpus),
            scaling_config=ray.train.ScalingConfig(
                num_workers=crew.workers,
                use_gpu=crew.has_gpus,
                resources_per_worker=each,
                placement_strategy="PACK" if crew.has_gpus else "SPREAD",
            ),
            run_config=ray.train.RunConfig(
                name=plan.run,  # Ray resumes any run of the same name.
                storage_path=folder,
                storage_filesystem=filesystem,
                failure_config=ray.train.FailureConfig(max_failures=RESTARTS),
                checkpoint_config=ray.train.CheckpointConfig(num_to_keep=1),
                # torch's optimisers open any GPU that they see, even for weights on a CPU.
                worker_runtime_env={} if crew.has_gpus else {"env_vars": HIDDEN_GPUS},
            ),
        )
        try:
            result = _fit(trainer, news, hear, shortage)
        finally:
            news.shutdown(force=True)  # Workers that can tell no one stop.
    with result.checkpoint.as_directory() as checkpoint:
        yield Path(checkpoint)
    filesystem.delete_dir(folder)


def _has_room(workers: int, each: dict[str, float]) -> bool:
    """Whether the nodes can hold so many workers, with some CPU left to read their frames."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    places = sum(min(node.get(kind, 0) // each[kind] for kind in each) for node in nodes)
    return places >= workers and count_of("CPU") > workers * WORKER_CPUS


def _ask_for_room(workers: int, each: dict[str, float], shortage: Shortage) -> None:
    """Wait for nodes before Ray Train starts, since its own request could not be taken back."""
    demand = ray.util.placement_group([each] * workers + [{"CPU": WORKER_CPUS}])
    try:
        while not _has_room(workers, each):
            shortage.check()
            time.sleep(0.5)
    finally:
        ray.util.remove_placement_group(demand)


def _fit(trainer: TorchTrainer, news: Queue, hear: Hear, shortage: Shortage) -> ray.train.Result:
    """On a thread of its own, where Ray cannot turn Ctrl-C into exit code 0."""
    outcome: Future[ray.train.Result] = Future()

    def fit() -> None:
        try:
            outcome.set_result(trainer.fit())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=fit, daemon=True).start()
    retried: WorkerError | None = None
    while not outcome.done() or not news.empty():
        try:
            item = news.get(timeout=0.5)
        except Empty:
            shortage.check()  # Ray Train would wait for ever for a lost node's successor.
            continue
        if isinstance(item, Exception):
            raise item
        if isinstance(item, Retried):
            log.debug("In training, %s", retried := item.error)
        else:
            hear(item)
    if error := outcome.exception():
        failures = getattr(error, "worker_failures", {}).values()
        if failures and not any(isinstance(failure, RayTrainError) for failure in failures):
            raise retried or WorkerError(str(error))  # No worker was lost, so it is a bug.
        cause = str(error).strip().splitlines()[-1]
        raise VadError(
            f"training failed; run it again to resume. The last error: {cause}"
        ) from error
    return outcome.result()


def _checkpoint_place(plan: TrainingPlan) -> tuple[pyarrow.fs.FileSystem, str]:
    uri = plan.job.store.uri(f"{paths.CHECKPOINTS}/{plan.job.recipe.name}")
    if not uri.startswith("s3://"):
        return pyarrow.fs.LocalFileSystem(), to_path(uri).as_posix()
    from vad.fs.s3 import filesystem

    # Arrow's own client would ask AWS for the region, whatever the endpoint.
    handler = pyarrow.fs.FSSpecHandler(filesystem(uri))
    return pyarrow.fs.PyFileSystem(handler), uri.removeprefix("s3://")
