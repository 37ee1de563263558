"""Runs a function over work items with Ray Data, and yields the results as they come."""

import copy
import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import ray
import ray.data
from ray.exceptions import RayError

from vad.errors import VadError

T = TypeVar("T")
Step = Callable[[Any], Any]

MODEL_WORKER_BYTES = 10**9
BATCHES_PER_CPU = 8  # Enough that the cores finish together.


def count_of(resource: str) -> int:
    return int(ray.cluster_resources().get(resource, 0))


def in_batches(items: Sequence[T], cost: Callable[[T], float], most: float) -> list[list[T]]:
    """Group neighbours, since a Ray task has a fixed cost and a short clip is little work."""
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


def spread(
    batches: Sequence[Sequence[Any]], on_cpu: Step, then_on_gpu: Step | None = None
) -> Iterator[Any]:
    """With GPUs, the second step has a worker on each, fed while the first still runs. Without,
    a CPU worker does both, so that neither step can starve the other."""
    gpus = count_of("GPU") if then_on_gpu else 0
    cpu_steps = [on_cpu, then_on_gpu] if then_on_gpu and not gpus else [on_cpu]
    # A laptop can have more cores than it has memory for copies of the model.
    room = max(1, count_of("memory") // MODEL_WORKER_BYTES)
    is_cramped = len(cpu_steps) > 1 and room < count_of("CPU")
    tasks = ray.data.TaskPoolStrategy(size=room if is_cramped else None)
    rows = [{"items": pickle.dumps(batch)} for batch in batches]
    with ray.data.DataContext.current(quiet_context()):
        dataset = ray.data.from_items(rows, override_num_blocks=len(rows))
        dataset = dataset.map(_apply, fn_kwargs={"steps": cpu_steps}, compute=tasks, num_cpus=1)
        if gpus:
            pool = ray.data.ActorPoolStrategy(min_size=1, max_size=gpus)
            dataset = dataset.map(
                _Resident, fn_kwargs={"steps": [then_on_gpu]}, compute=pool, num_gpus=1, num_cpus=0
            )
    try:
        # Prefetching would hold finished rows back from the ledger.
        for batch in dataset.iter_batches(
            batch_size=None, batch_format="pyarrow", prefetch_batches=0
        ):
            for items in batch["items"].to_pylist():
                yield from pickle.loads(items)
    except RayError as error:
        raise VadError(f"a Ray worker failed: {str(error).strip().splitlines()[-1]}") from error


def _apply(row: dict[str, bytes], steps: Sequence[Step]) -> dict[str, bytes]:
    items = pickle.loads(row["items"])
    for step in steps:
        items = [step(item) for item in items]
    return {"items": pickle.dumps(items)}


class _Resident:
    """A class makes Ray Data use actors, which keep their GPU and their model."""

    def __call__(self, row: dict[str, bytes], steps: Sequence[Step]) -> dict[str, bytes]:
        return _apply(row, steps)


def quiet_context() -> ray.data.DataContext:
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    context = copy.copy(ray.data.DataContext.get_current())
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    context.execution_no_progress_timeout_s = -1  # The decoder has its own watchdog.
    return context
