"""Fits the probe: a linear head for each pooling and penalty, of which validation picks one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from vad.detectors.fitting.dataset import (
    FitResult,
    Segment,
    TrainingSet,
    balancing_weights,
    subsampled,
)
from vad.detectors.fitting.options import Training
from vad.detectors.fitting.validation import ValidationResult, validate
from vad.detectors.logits import most_anomalous

# Pairs of L2 penalties: for the few prompt and motion inputs, and for the vector. The vector's is
# stronger, since its hundreds of values could tell every scene from every other.
PENALTIES = [(few, few * times) for few in (0.1, 0.01, 0.001) for times in (1000, 100, 10)]
SELECTION_ROUNDS = 3
ITERATIONS = 60
MOST_ROWS = 100_000  # Held in memory, at 3 kB each. Beyond that, long videos are subsampled.


@dataclass(frozen=True)
class LinearHead:
    pooling: str
    penalties: tuple[float, float]
    weight: np.ndarray
    bias: np.ndarray

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.weight.T + self.bias


def fit_probe(class_count: int, dataset: TrainingSet, options: Training) -> FitResult:
    train = subsampled(dataset.train, MOST_ROWS)
    inputs = [rows[:] for rows in dataset.read(train)]
    heads = list(fit_heads(train, inputs, dataset.vector_width, class_count, options))
    labels = [segment.label for segment in dataset.validation]
    held_out = (rows[:] for rows in dataset.read(dataset.validation))
    head, _, by_pooling = choose_head(heads, labels, held_out, options.top_k)
    metrics = {
        "pooling": head.pooling,
        "penalties": head.penalties,
        "validation_auc_by_pooling": by_pooling,
    }
    return FitResult({"weight": head.weight, "bias": head.bias}, metrics)


def fit_heads(
    segments: Sequence[Segment],
    inputs: Sequence[np.ndarray],
    vector_width: int,
    class_count: int,
    options: Training,
) -> Iterator[LinearHead]:
    """Fit a head for each pooling and pair of penalties, each starting from the one before.

    `inputs` holds each segment's rows, whose first `vector_width` columns are the embedding.
    """
    rows = np.concatenate(inputs)
    mean, std = rows.mean(axis=0), rows.std(axis=0)
    std[std < 1e-6] = 1
    rows -= mean
    rows /= std
    ends = np.cumsum([len(own) for own in inputs])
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
                state = _minimise(rows[chosen], labels[chosen], shares, penalty, state)
            weight = state[:, :-1] / std
            yield LinearHead(pooling, penalties, weight, state[:, -1] - weight @ mean)


def choose_head(
    heads: Sequence[LinearHead], labels: Sequence[int], inputs: Iterable[np.ndarray], top_k: int
) -> tuple[LinearHead, ValidationResult, dict[str, float]]:
    """The best head on the validation segments, its result, and the AUC of each pooling.

    The penalties are chosen by loss, which is steadier than AUC, and then the pooling by AUC.
    """
    tops: list[list[np.ndarray]] = [[] for _ in heads]
    frames = 0
    for rows in inputs:
        frames += len(rows)
        for head, head_tops in zip(heads, tops, strict=True):
            logits = head.logits(rows)
            head_tops.append(logits[most_anomalous(logits, top_k)])
    results = [validate(labels, head_tops, frames) for head_tops in tops]
    worst_first = sorted(zip(heads, results, strict=True), key=lambda pair: -pair[1].loss)
    finalists = {head.pooling: (head, result) for head, result in worst_first}
    head, result = max(finalists.values(), key=lambda pair: pair[1].sort_key)
    return head, result, {pooling: pair[1].auc for pooling, pair in finalists.items()}


def _bags(
    segments: Sequence[Segment],
    members: list[np.ndarray],
    rows: np.ndarray,
    state: np.ndarray,
    pooling: str,
    top_k: int,
) -> list[np.ndarray]:
    """The rows of each segment that enter the loss. An untrained head takes them all."""
    if pooling == "frames" or not state.any():
        return members
    logits = rows @ state[:, :-1].T + state[:, -1]
    return [
        own if segment.label and not segment.is_weak else own[most_anomalous(logits[own], top_k)]
        for segment, own in zip(segments, members, strict=True)
    ]


def _shares(bags: list[np.ndarray], labels: np.ndarray, pooling: str, balance: bool) -> np.ndarray:
    """Each row's weight in the loss. With top-k pooling bags count alike, and otherwise frames."""
    sizes = np.array([len(bag) for bag in bags])
    counted = labels[np.concatenate(bags) if pooling == "frames" else [bag[0] for bag in bags]]
    weights = balancing_weights(counted) if balance else np.ones(len(counted))
    shares = weights if pooling == "frames" else np.repeat(weights / sizes, sizes)
    return (shares / shares.sum()).astype(np.float32)


def _minimise(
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
