"""Runs a function over work items with Ray Data, and yields the results as they come."""

import copy
import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import ray
import ray.data
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from vad.errors import InputError, VadError

T = TypeVar("T")
Step = Callable[[Any], Any]
Row = dict[str, bytes]

MODEL_WORKER_BYTES = 10**9
BATCHES_PER_CPU = 8  # Enough that the cores finish together.
WORKERS_PER_SHARED_GPU = 8


def count_of(resource: str) -> int:
    return int(ray.cluster_resources().get(resource, 0))


def on_every_node(check: Callable[[], None]) -> None:
    """Raise the first VadError that it raises on any node that can be given work."""
    row, task = {"items": pickle.dumps([])}, ray.remote(num_cpus=0, max_retries=0)(_apply)
    nodes = [n for n in ray.nodes() if n["Alive"] and {"CPU", "GPU"} & set(n["Resources"])]
    places = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in nodes]
    for answer in [task.options(scheduling_strategy=p).remote(row, check, []) for p in places]:
        try:
            result = pickle.loads(ray.get(answer)["items"])
        except RayTaskError as error:
            cause = str(error).strip().splitlines()[-1]
            raise InputError(f"a Ray node cannot run vad, which each needs: {cause}") from error
        except RayError:  # The node has gone.
            continue
        if isinstance(result, VadError):
            raise result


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
    batches: Sequence[Sequence[Any]],
    first: Callable[[], None],
    on_cpu: Step,
    then_on_gpu: Step | None,
    gpus: int,
    shares_gpu: bool = False,
) -> Iterator[Any]:
    """With GPUs, the second step has a worker on each, fed while the first still runs. Without,
    a CPU worker does both, so that neither can starve the other. So does one that `shares_gpu`,
    for a first step that needs it too. Every worker calls `first`."""
    steps = [on_cpu, then_on_gpu] if then_on_gpu else [on_cpu]
    rows = [{"items": pickle.dumps(batch)} for batch in batches]
    with ray.data.DataContext.current(quiet_context()):
        dataset = ray.data.from_items(rows, override_num_blocks=len(rows))
        if gpus and shares_gpu:
            dataset = _on_gpus(dataset, first, steps, gpus, WORKERS_PER_SHARED_GPU, cpus=1)
        elif gpus and then_on_gpu:
            dataset = dataset.map(_apply, fn_args=[first, steps[:1]], num_cpus=1)
            dataset = _on_gpus(dataset, first, steps[1:], gpus, 1, cpus=0)
        else:
            # A laptop can have more cores than it has memory for copies of the model.
            room = max(1, count_of("memory") // MODEL_WORKER_BYTES)
            is_cramped = then_on_gpu and room < count_of("CPU")
            tasks = ray.data.TaskPoolStrategy(size=room if is_cramped else None)
            dataset = dataset.map(_apply, fn_args=[first, steps], compute=tasks, num_cpus=1)
    try:
        # Prefetching would hold finished rows back from the ledger.
        for batch in dataset.iter_batches(
            batch_size=None, batch_format="pyarrow", prefetch_batches=0
        ):
            for items in batch["items"].to_pylist():
                if isinstance(results := pickle.loads(items), VadError):
                    raise results
                yield from results
    except RayError as error:
        raise VadError(f"a Ray worker failed: {str(error).strip().splitlines()[-1]}") from error


def _on_gpus(
    dataset: Any, first: Callable[[], None], steps: Sequence[Step], gpus: int, each: int, cpus: int
) -> Any:
    pool = ray.data.ActorPoolStrategy(min_size=1, max_size=gpus * each)
    return dataset.map(
        _Resident, fn_args=[first, steps], compute=pool, num_gpus=1 / each, num_cpus=cpus
    )


def _apply(row: Row, first: Callable[[], None], steps: Sequence[Step]) -> Row:
    """An error travels as a result, so that it reaches the user as it was raised."""
    if isinstance(items := pickle.loads(row["items"]), VadError):
        return row
    try:
        first()
        for step in steps:
            items = [step(item) for item in items]
    except VadError as error:
        items = error
    return {"items": pickle.dumps(items)}


class _Resident:
    """A class makes Ray Data use actors, which keep their GPU and their model."""

    def __call__(self, row: Row, first: Callable[[], None], steps: Sequence[Step]) -> Row:
        return _apply(row, first, steps)


def quiet_context() -> ray.data.DataContext:
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    context = copy.copy(ray.data.DataContext.get_current())
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    context.execution_no_progress_timeout_s = -1  # The decoder has its own watchdog.
    return context
