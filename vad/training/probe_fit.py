"""Fits linear heads to stored vectors, one for each setting worth trying."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from vad.detectors.probe import Probe
from vad.training.examples import Examples, Fitted, thinned
from vad.training.options import Training
from vad.training.segments import Segment, balancing_weights
from vad.training.validation import Validation, most_anomalous, validate

# Penalties on the squared weights: of the few prompt and motion inputs, and of the vector. Its
# hundreds of values can tell each place from every other, so they are held back more.
PENALTIES = [(few, few * times) for few in (0.1, 0.01, 0.001) for times in (1000, 100, 10)]
SELECTION_ROUNDS = 3
ITERATIONS = 60
MOST_ROWS = 100_000  # Held in memory, at 3 kB each. Beyond them the longest videos are thinned.


@dataclass(frozen=True)
class LinearHead:
    pooling: str
    penalties: tuple[float, float]
    weight: np.ndarray
    bias: np.ndarray

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.weight.T + self.bias


def fit_probe(probe: Probe, examples: Examples, options: Training) -> Fitted:
    train = thinned(examples.train, MOST_ROWS)
    inputs = [rows[:] for rows in examples.read(train)]
    heads = list(fit_heads(train, inputs, examples.vector_width, len(probe.classes), options))
    labels = [segment.label for segment in examples.validation]
    held_out = (rows[:] for rows in examples.read(examples.validation))
    head, _, by_pooling = choose_head(heads, labels, held_out, options.top_k)
    metrics = {
        "pooling": head.pooling,
        "penalties": head.penalties,
        "validation_auc_by_pooling": by_pooling,
    }
    return Fitted({"weight": head.weight, "bias": head.bias}, metrics)


def fit_heads(
    segments: Sequence[Segment],
    inputs: Sequence[np.ndarray],
    vector_width: int,
    class_count: int,
    options: Training,
) -> Iterator[LinearHead]:
    """`inputs` holds each segment's rows, which open with a vector."""
    rows = np.concatenate(inputs)
    mean, spread = rows.mean(axis=0), rows.std(axis=0)
    spread[spread < 1e-6] = 1
    rows -= mean
    rows /= spread
    ends = np.cumsum([len(its) for its in inputs])
    members = np.split(np.arange(len(rows)), ends[:-1])
    labels = np.repeat([segment.label for segment in segments], np.diff(ends, prepend=0))
    is_vector = np.arange(rows.shape[1]) < vector_width
    for pooling in ["top-k", "frames"] if options.pooling == "auto" else [options.pooling]:
        state = np.zeros((class_count, rows.shape[1] + 1), np.float32)
        for penalties in PENALTIES:
            penalty = np.where(is_vector, penalties[1], penalties[0]).astype(np.float32)
            for _ in range(SELECTION_ROUNDS if pooling == "top-k" else 1):
                bags = _bags(segments, members, rows, state, pooling, options.top_k)
                chosen = np.concatenate(bags)
                shares = _shares(bags, labels, pooling, options.balance)
                state = _descend(rows[chosen], labels[chosen], shares, penalty, state)
            weight = state[:, :-1] / spread
            yield LinearHead(pooling, penalties, weight, state[:, -1] - weight @ mean)


def choose_head(
    heads: Sequence[LinearHead], labels: Sequence[int], inputs: Iterable[np.ndarray], top_k: int
) -> tuple[LinearHead, Validation, dict[str, float]]:
    """On validation: the penalties by loss, which is the steadier, then the pooling by AUC.
    Also returns the AUC of each pooling."""
    tops: list[list[np.ndarray]] = [[] for _ in heads]
    frames = 0
    for rows in inputs:
        frames += len(rows)
        for head, its_tops in zip(heads, tops, strict=True):
            logits = head.logits(rows)
            its_tops.append(logits[most_anomalous(logits, top_k)])
    results = [validate(labels, its_tops, frames) for its_tops in tops]
    worst_first = sorted(zip(heads, results, strict=True), key=lambda pair: -pair[1].loss)
    finalists = {head.pooling: (head, result) for head, result in worst_first}
    head, result = max(finalists.values(), key=lambda pair: pair[1].merit)
    return head, result, {pooling: pair[1].auc for pooling, pair in finalists.items()}


def _bags(
    segments: Sequence[Segment],
    members: list[np.ndarray],
    rows: np.ndarray,
    state: np.ndarray,
    pooling: str,
    top_k: int,
) -> list[np.ndarray]:
    """The rows that count for each segment. An untrained head cannot choose, and takes all."""
    if pooling == "frames" or not state.any():
        return members
    logits = rows @ state[:, :-1].T + state[:, -1]
    return [
        its if segment.label and not segment.is_weak else its[most_anomalous(logits[its], top_k)]
        for segment, its in zip(segments, members, strict=True)
    ]


def _shares(bags: list[np.ndarray], labels: np.ndarray, pooling: str, balance: bool) -> np.ndarray:
    """Each row's part of the loss. Under top-k each bag counts the same, else each frame."""
    sizes = np.array([len(bag) for bag in bags])
    counted = labels[np.concatenate(bags) if pooling == "frames" else [bag[0] for bag in bags]]
    weights = balancing_weights(counted) if balance else np.ones(len(counted))
    shares = weights if pooling == "frames" else np.repeat(weights / sizes, sizes)
    return (shares / shares.sum()).astype(np.float32)


def _descend(
    rows: np.ndarray, labels: np.ndarray, shares: np.ndarray, penalty: np.ndarray, start: np.ndarray
) -> np.ndarray:
    inputs, targets, parts = map(torch.from_numpy, (rows, labels, shares))
    # In these units every direction is about as steep, which L-BFGS needs to converge quickly.
    scale = torch.from_numpy(np.append(1 / np.sqrt(1 + penalty), np.float32(1)))
    free = (torch.from_numpy(start) / scale).requires_grad_()
    optimiser = torch.optim.LBFGS([free], max_iter=ITERATIONS, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        state = free * scale
        logits = inputs @ state[:, :-1].T + state[:, -1]
        errors = torch.nn.functional.cross_entropy(logits, targets, reduction="none")
        total = errors @ parts + (torch.from_numpy(penalty) * state[:, :-1] ** 2).sum()
        total.backward()
        return total

    optimiser.step(loss)
    return (free * scale).detach().numpy()
