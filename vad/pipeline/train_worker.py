"""One Ray Train worker: the loop, joined to its feed, its checkpoints and the driver."""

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
from vad.learn.labelled import FrameShelf
from vad.pipeline.feed import stream_frames
from vad.pipeline.worker_errors import WorkerError
from vad.training.batches import Sample
from vad.training.fine_tuning import FineTuning
from vad.training.task import Measured, Started, Task

MOST_READERS = 4


@dataclass(frozen=True)
class Retried:
    """A failure after which Ray restarts the workers, since a lost peer or node looks the same."""

    error: WorkerError


def train_worker(config: dict[str, Any]) -> None:
    task: Task = config["task"]
    team = RayTeam(config["shelf"], config["news"])
    checkpoint = ray.train.get_checkpoint()
    try:
        if config["has_gpus"]:
            check_cuda(team.device)
        with checkpoint.as_directory() if checkpoint else nullcontext() as folder:
            tuning = FineTuning(task, team, Path(folder) if folder else None)
        tuning.run()
    except torch.OutOfMemoryError as error:
        config["news"].put(VadError(f"{first_line(error)[:80]}; lower training.batch_size"))
        raise
    except VadError as error:  # Another try would end the same way.
        told = VadError(str(error.cause if isinstance(error, RayTaskError) else error))
        told.add_note(str(WorkerError.of(error)))  # For --verbose.
        config["news"].put(told)
        raise
    except (RuntimeError, OSError, RayError) as error:
        config["news"].put(Retried(WorkerError.of(error)))
        raise
    except Exception as error:
        config["news"].put(WorkerError.of(error))
        raise


class RayTeam:
    def __init__(self, shelf: FrameShelf, news: Queue) -> None:
        context, node = ray.train.get_context(), ray.get_runtime_context().get_node_id()
        self.rank, self.size = context.get_world_rank(), context.get_world_size()
        self.device = ray.train.torch.get_device()
        self._shelf, self._news = shelf, news
        cpus = next(n["Resources"].get("CPU", 1) for n in ray.nodes() if n["NodeID"] == node)
        threads = max(1, int(cpus) // context.get_local_world_size())
        torch.set_num_threads(threads)
        self._readers = min(MOST_READERS, threads)

    def feed(self, samples: Sequence[Sample]) -> Iterator[list[bytes]]:
        return stream_frames(self._shelf, samples, self._readers)

    def tell(self, news: Started | Measured) -> None:
        if self.rank == 0:
            self._news.put(news)

    def keep(self, write: Callable[[Path], None]) -> None:
        with tempfile.TemporaryDirectory(prefix="vad-checkpoint-") as folder:
            if self.rank == 0:
                write(Path(folder))
            checkpoint = ray.train.Checkpoint.from_directory(folder) if self.rank == 0 else None
            ray.train.report({}, checkpoint)
        # Until Ray has registered a checkpoint, a worker's death would lose it.
        ray.train.get_all_reported_checkpoints()
