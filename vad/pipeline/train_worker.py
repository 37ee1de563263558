"""One Ray Train worker: runs the fine-tuning loop, and sends its reports to the driver."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
import ray.train
import ray.train.torch
import torch
from ray.exceptions import RayError, RayTaskError
from ray.util.queue import Queue

from vad.encoders.devices import check_cuda
from vad.errors import VadError, first_line
from vad.learn.frame_index import FrameIndex
from vad.pipeline.frame_loader import stream_frames
from vad.pipeline.worker_errors import WorkerError
from vad.training.batches import TrainingSample
from vad.training.fine_tuning import FineTuner
from vad.training.task import FineTuningTask, LoopMetrics, LoopStarted

MOST_READERS = 4


@dataclass(frozen=True)
class RetriedFailure:
    """A failure that may come from a lost peer or node, so Ray is left to restart the workers."""

    error: WorkerError


def train_worker(config: dict[str, Any]) -> None:
    task: FineTuningTask = config["task"]
    context = RayTrainContext(config["frame_index"], config["reports"])
    checkpoint = ray.train.get_checkpoint()
    try:
        if config["has_gpus"]:
            check_cuda(context.device)
        with checkpoint.as_directory() if checkpoint else nullcontext() as folder:
            tuner = FineTuner(task, context, Path(folder) if folder else None)
        tuner.run()
    except torch.OutOfMemoryError as error:
        config["reports"].put(VadError(f"{first_line(error)[:80]}; lower training.batch_size"))
        raise
    except VadError as error:  # Another try would end the same way.
        fatal = VadError(str(error.cause if isinstance(error, RayTaskError) else error))
        fatal.add_note(str(WorkerError.of(error)))  # For --verbose.
        config["reports"].put(fatal)
        raise
    except (RuntimeError, OSError, RayError) as error:
        config["reports"].put(RetriedFailure(WorkerError.of(error)))
        raise
    except Exception as error:
        config["reports"].put(WorkerError.of(error))
        raise


class RayTrainContext:
    """The `TrainContext` of a Ray Train worker."""

    def __init__(self, frame_index: FrameIndex, reports: Queue) -> None:
        context, node = ray.train.get_context(), ray.get_runtime_context().get_node_id()
        self.rank, self.world_size = context.get_world_rank(), context.get_world_size()
        self.device = ray.train.torch.get_device()
        self._frame_index, self._reports = frame_index, reports
        cpus = next(n["Resources"].get("CPU", 1) for n in ray.nodes() if n["NodeID"] == node)
        threads = max(1, int(cpus) // context.get_local_world_size())
        torch.set_num_threads(threads)
        self._readers = min(MOST_READERS, threads)

    def read_frames(self, samples: Sequence[TrainingSample]) -> Iterator[list[bytes]]:
        return stream_frames(self._frame_index, samples, self._readers)

    def report(self, metrics: LoopStarted | LoopMetrics) -> None:
        if self.rank == 0:
            self._reports.put(metrics)

    def save_checkpoint(self, write: Callable[[Path], None]) -> None:
        with tempfile.TemporaryDirectory(prefix="vad-checkpoint-") as folder:
            if self.rank == 0:
                write(Path(folder))
            checkpoint = ray.train.Checkpoint.from_directory(folder) if self.rank == 0 else None
            ray.train.report({}, checkpoint)
        # Until Ray has registered a checkpoint, a worker's death would lose it.
        ray.train.get_all_reported_checkpoints()
