"""Learns how far the default detector's odds should move, from a few marked events."""

from dataclasses import dataclass

import numpy as np
import torch

# How far, in squared log odds, each kind of input is expected to move a picture.
VECTOR_VARIANCE, MARGIN_VARIANCE = 4.0, 4.0
QUIET_SHARE = 0.3  # Of the events' weight. Nobody has looked at those pictures.
LEVEL_PENALTY = 0.01
ITERATIONS = 200


@dataclass(frozen=True)
class Marked:
    """The strongest pictures of one event."""

    inputs: np.ndarray
    odds: np.ndarray  # The default detector's, as logarithms.
    is_real: bool


def fit_shift(
    events: list[Marked], quiet: np.ndarray, typical: np.ndarray, vector_width: int
) -> dict[str, np.ndarray]:
    """A logistic regression on top of the default's odds, so it learns only where they were
    wrong. `quiet` pictures count as ordinary, which lets real verdicts teach something on their
    own. The mean of the `typical` pictures is not moved."""
    counts = [len(event.odds) for event in events]
    inputs = np.concatenate([*(event.inputs for event in events), quiet])
    odds = np.concatenate([*(event.odds for event in events), np.zeros(len(quiet))])
    is_real = np.repeat([*(event.is_real for event in events), False], [*counts, len(quiet)])
    shares = np.append(1 / np.array(counts), QUIET_SHARE * len(events) / max(1, len(quiet)))
    weights = np.repeat(shares, [*counts, len(quiet)])
    weights *= len(events) / 2 / np.where(is_real, weights[is_real].sum(), weights[~is_real].sum())

    widths = [vector_width, inputs.shape[1] - vector_width]
    variances = np.repeat(np.array([VECTOR_VARIANCE, MARGIN_VARIANCE]) / widths, widths)
    pool = np.concatenate([typical, *(event.inputs for event in events)])
    mean, spread = pool.mean(axis=0), pool.std(axis=0)
    scale = np.sqrt(variances) / np.where(spread < 1e-6, np.inf, spread)
    weight = scale * _descend((inputs - mean) * scale, odds, is_real, weights)
    return {"weight": weight.astype(np.float32), "bias": np.array([-weight @ mean], np.float32)}


def _descend(
    inputs: np.ndarray, odds: np.ndarray, is_real: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The level is fitted, then dropped: the share of real events says nothing of their order."""
    rows, offsets, signs, parts = (
        torch.from_numpy(array.astype(np.float64))
        for array in (inputs, odds, np.where(is_real, 1, -1), weights)
    )
    free = torch.zeros(inputs.shape[1] + 1, dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.LBFGS([free], max_iter=ITERATIONS, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        weight, level = free[:-1], free[-1]
        errors = torch.nn.functional.softplus(-signs * (offsets + rows @ weight + level))
        total = errors @ parts + (weight @ weight + LEVEL_PENALTY * level**2) / 2
        total.backward()
        return total

    optimiser.step(loss)
    return free.detach().numpy()[:-1]
