"""Runs the fine-tuning workers with Ray Train, and passes their reports to a callback."""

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
from vad.pipeline.process_group import torch_config
from vad.pipeline.ray_data import count_of
from vad.pipeline.scaling import ScalingConfig
from vad.pipeline.shortage import Shortage
from vad.pipeline.train_worker import RetriedFailure, train_worker
from vad.pipeline.worker_errors import WorkerError, log
from vad.store import paths
from vad.training.task import FineTuningTask, LoopMetrics, LoopStarted

Callback = Callable[[LoopStarted | LoopMetrics | str], None]  # A string is a line for the user.

RESTARTS = 3
# Half a core, so that on a small machine the readers of frames are not starved.
WORKER_CPUS = 0.5


@contextmanager
def last_checkpoint(
    plan: TrainingPlan, task: FineTuningTask, scaling: ScalingConfig, callback: Callback
) -> Iterator[Path]:
    """Train to the end, and yield the folder of the last checkpoint.

    It resumes from any checkpoint of the same run. The checkpoints are deleted after the block.
    """
    logging.getLogger("ray.train").setLevel(logging.CRITICAL)
    per_worker = {"CPU": WORKER_CPUS, "GPU": 1} if scaling.has_gpus else {"CPU": WORKER_CPUS}
    need = f"nodes for {scaling}"
    if scaling.has_gpus:
        need += ", with cores beside their GPUs"
    shortage = Shortage(need, lambda: _has_room(scaling.workers, per_worker), callback)
    if not _has_room(scaling.workers, per_worker):
        _ask_for_room(scaling.workers, per_worker, shortage)
    filesystem, folder = _checkpoint_place(plan)
    # The queue lives on the driver's node, since any other node may be lost.
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    reports = Queue(actor_options={"num_cpus": 0, "scheduling_strategy": here})
    config = {
        "task": task,
        "frame_index": plan.frame_index,
        "reports": reports,
        "has_gpus": scaling.has_gpus,
    }
    with tempfile.TemporaryDirectory(prefix="vad-train-") as scratch:
        trainer = TorchTrainer(
            train_worker,
            train_loop_config=config,
            torch_config=torch_config(scratch, scaling.has_gpus),
            scaling_config=ray.train.ScalingConfig(
                num_workers=scaling.workers,
                use_gpu=scaling.has_gpus,
                resources_per_worker=per_worker,
                placement_strategy="PACK" if scaling.has_gpus else "SPREAD",
            ),
            run_config=ray.train.RunConfig(
                name=plan.run,  # Ray resumes any run of the same name.
                storage_path=folder,
                storage_filesystem=filesystem,
                failure_config=ray.train.FailureConfig(max_failures=RESTARTS),
                checkpoint_config=ray.train.CheckpointConfig(num_to_keep=1),
                # torch's optimisers open any GPU that they see, even for weights on a CPU.
                worker_runtime_env={} if scaling.has_gpus else {"env_vars": HIDDEN_GPUS},
            ),
        )
        try:
            result = _fit(trainer, reports, callback, shortage)
        finally:
            reports.shutdown(force=True)  # Any worker still running stops at its next report.
    with result.checkpoint.as_directory() as checkpoint:
        yield Path(checkpoint)
    filesystem.delete_dir(folder)


def _has_room(workers: int, per_worker: dict[str, float]) -> bool:
    """Whether the nodes can hold so many workers, with some CPU left to read their frames."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    places = sum(
        min(node.get(kind, 0) // per_worker[kind] for kind in per_worker) for node in nodes
    )
    return places >= workers and count_of("CPU") > workers * WORKER_CPUS


def _ask_for_room(workers: int, per_worker: dict[str, float], shortage: Shortage) -> None:
    """Wait for nodes before Ray Train starts, since its own request could not be taken back."""
    demand = ray.util.placement_group([per_worker] * workers + [{"CPU": WORKER_CPUS}])
    try:
        while not _has_room(workers, per_worker):
            shortage.check()
            time.sleep(0.5)
    finally:
        ray.util.remove_placement_group(demand)


def _fit(
    trainer: TorchTrainer, reports: Queue, callback: Callback, shortage: Shortage
) -> ray.train.Result:
    """Run the trainer, and pass the workers' reports to the callback until it ends."""
    outcome: Future[ray.train.Result] = Future()

    def fit() -> None:
        try:
            outcome.set_result(trainer.fit())
        except BaseException as error:
            outcome.set_exception(error)

    # On the main thread, Ray would turn Ctrl-C into exit code 0.
    threading.Thread(target=fit, daemon=True).start()
    retried: WorkerError | None = None
    while not outcome.done() or not reports.empty():
        try:
            item = reports.get(timeout=0.5)
        except Empty:
            shortage.check()  # Ray Train would wait for ever for a lost node's replacement.
            continue
        if isinstance(item, Exception):
            raise item
        if isinstance(item, RetriedFailure):
            retried = item.error
            log.debug("In training, %s", retried)
        else:
            callback(item)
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
