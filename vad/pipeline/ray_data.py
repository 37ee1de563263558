"""Runs a function over work items with Ray Data, and yields the results as they come."""

import copy
import logging
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import pyarrow as pa
import ray
import ray.data
from ray.data._internal.execution.execution_callback import ExecutionCallback
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from vad.encoders.gpu_use import HIDDEN_GPUS, using_gpu
from vad.errors import InputError, VadError
from vad.pipeline.shortage import Shortage
from vad.pipeline.worker_errors import WorkerError, collecting_log, log
from vad.scan.executor import Operator

T = TypeVar("T")
Step = Callable[[Sequence[Any]], list[Any]]
Row = dict[str, bytes]

BATCHES_PER_CPU = 8  # Enough that the cores finish together.
WORKERS_PER_SHARED_GPU = 8
# A batch holds about one chunk of footage, whose pictures alone may not fill a GPU.
MOST_BATCHES_PER_GPU_CALL = 4


@dataclass(frozen=True)
class _Task:
    """What a worker does with each batch of items."""

    first: Callable[[], None]
    steps: Sequence[Step]
    uses_gpu: bool = False
    log_level: int = field(default_factory=log.getEffectiveLevel)  # The driver's.


def count_of(resource: str) -> int:
    return int(ray.cluster_resources().get(resource, 0))


def on_every_node(check: Callable[[], None]) -> None:
    """Run a check on every node that can be given work, and raise its first VadError."""
    row, task = _packed([], []), _Task(check, [])
    remote = ray.remote(num_cpus=0, max_retries=0)(_apply)
    nodes = [n for n in ray.nodes() if n["Alive"] and {"CPU", "GPU"} & set(n["Resources"])]
    places = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in nodes]
    for answer in [remote.options(scheduling_strategy=p).remote(row, task) for p in places]:
        try:
            _results(ray.get(answer)["items"])
        except RayTaskError as error:
            cause = str(error).strip().splitlines()[-1]
            raise InputError(f"a Ray node cannot run vad, which each needs: {cause}") from error
        except RayError:  # The node has gone.
            continue


def in_batches(items: Sequence[T], cost: Callable[[T], float], most: float) -> list[list[T]]:
    """The items in batches, since a Ray task has a fixed cost and a short clip is little work."""
    cpus = max(1, count_of("CPU"))
    limit = min(most, sum(map(cost, items)) / (cpus * BATCHES_PER_CPU))
    batches: list[list[T]] = []
    room = 0.0
    for item in items:
        if not batches or cost(item) > room:
            batches.append([])
            room = limit
        batches[-1].append(item)
        room -= cost(item)
    return batches


def map_batches(
    batches: Sequence[Sequence[Any]],
    first: Callable[[], None],
    operators: Sequence[Operator],
    gpus: int,
    uses_mps: bool = False,
) -> Iterator[Any]:
    """Yield each item's result after the operators. Every worker calls `first` before them.

    With GPUs, the second operator has an actor on each, fed while the first still runs. If the
    first needs a GPU too, several actors share each GPU and run both. Without GPUs, one CPU worker
    runs both, so that neither starves the other; with `uses_mps` they all share Apple's GPU.
    """
    steps = [operator.apply for operator in operators]
    rows = [_packed(batch, []) for batch in batches]
    context = quiet_context()
    if gpus:
        context.custom_execution_callback_classes = [_GpuWait]
    with ray.data.DataContext.current(context):
        dataset = ray.data.from_items(rows, override_num_blocks=len(rows))
        if gpus and operators[0].resources.uses_gpu:
            dataset = _on_gpus(dataset, first, steps, gpus, WORKERS_PER_SHARED_GPU, cpus=1)
        elif gpus:
            joined = min(MOST_BATCHES_PER_GPU_CALL, 1 + len(rows) // (gpus * BATCHES_PER_CPU))
            dataset = dataset.map(_apply, fn_args=[_Task(first, steps[:1])], num_cpus=1)
            dataset = _on_gpus(dataset, first, steps[1:], gpus, 1, cpus=0, joined=joined)
        else:
            # A laptop can have more cores than it has memory for copies of the model.
            needed_bytes = sum(operator.resources.memory_bytes for operator in operators)
            room = max(1, count_of("memory") // max(1, needed_bytes))
            is_cramped = needed_bytes and room < count_of("CPU")
            tasks = ray.data.TaskPoolStrategy(size=room if is_cramped else None)
            task = _Task(first, steps, uses_mps)
            dataset = dataset.map(_apply, fn_args=[task], compute=tasks, num_cpus=1)
    try:
        # Prefetching would hold finished rows back from the ledger.
        for batch in dataset.iter_batches(
            batch_size=None, batch_format="pyarrow", prefetch_batches=0
        ):
            for items in batch["items"].to_pylist():
                yield from _results(items)
    except RayTaskError as error:  # Its text is the worker's traceback.
        raise WorkerError(f"a worker could not take up its task\n\n{error}") from None
    except RayError as error:
        raise VadError(f"a Ray worker failed: {str(error).strip().splitlines()[-1]}") from error


def gpu_shortage(say: Callable[[str], None]) -> Shortage:
    return Shortage("a GPU", lambda: count_of("GPU") > 0, say)


class _GpuWait(ExecutionCallback):
    """Fails a dataset that has long been without any GPU. Ray itself would wait for ever."""

    def __init__(self) -> None:
        self._shortage = gpu_shortage(log.info)

    def on_execution_step(self, executor: Any) -> None:
        self._shortage.check()


def _on_gpus(
    dataset: Any,
    first: Callable[[], None],
    steps: Sequence[Step],
    gpus: int,
    each: int,
    cpus: int,
    joined: int = 1,
) -> Any:
    """Run the steps in `each` actors for every GPU, on `joined` batches at a time."""
    pool = ray.data.ActorPoolStrategy(min_size=1, max_size=gpus * each)
    task = _Task(first, steps, uses_gpu=True)
    return dataset.map_batches(
        _Resident,
        fn_args=[task],
        batch_size=joined,
        batch_format="pyarrow",
        compute=pool,
        num_gpus=1 / each,
        num_cpus=cpus,
    )


def _apply(row: Row, task: _Task) -> Row:
    """Run a task on one batch. An error travels as a result, to reach the user as it was raised."""
    items, records = pickle.loads(row["items"])
    if isinstance(items, Exception):
        return row
    if not task.uses_gpu:  # Ray shows every GPU to a task that was given none.
        os.environ.update(HIDDEN_GPUS)
    with collecting_log(records, task.log_level), using_gpu(task.uses_gpu):
        try:
            task.first()
            for step in task.steps:
                items = step(items)
        except VadError as error:
            log.debug("A worker failed", exc_info=True)
            items = error
        except Exception as error:
            items = WorkerError.of(error)
    return _packed(items, records)


def _packed(items: Sequence[Any] | Exception, records: list[logging.LogRecord]) -> Row:
    return {"items": pickle.dumps((items, records))}


def _results(packed: bytes) -> list[Any]:
    """A worker's results. What it logged is logged here, and what it raised is raised."""
    items, records = pickle.loads(packed)
    for record in records:
        log.handle(record)
    if isinstance(items, Exception):
        raise items
    return items


class _Resident:
    """`_apply` as a class, for which Ray Data uses actors. They keep their GPU and their model."""

    def __call__(self, rows: pa.Table, task: _Task) -> pa.Table:
        items, records, failed = [], [], []
        for row in rows.to_pylist():
            its_items, its_records = pickle.loads(row["items"])
            if isinstance(its_items, Exception):
                failed.append(row)
            else:
                items += its_items
                records += its_records
        return pa.Table.from_pylist([_apply(_packed(items, records), task), *failed])


def quiet_context() -> ray.data.DataContext:
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    context = copy.copy(ray.data.DataContext.get_current())
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    context.execution_no_progress_timeout_s = -1  # The decoder has its own watchdog.
    return context
