"""Learns from a few marked events how far to shift the default detector's logits."""

from dataclasses import dataclass

import numpy as np
import torch

# The prior variance of the shift that each kind of input causes, in squared logits.
VECTOR_VARIANCE, MARGIN_VARIANCE = 4.0, 4.0
QUIET_SHARE = 0.3  # The quiet frames' weight beside the events'. Nobody has checked them.
INTERCEPT_PENALTY = 0.01
ITERATIONS = 200


@dataclass(frozen=True)
class MarkedEvent:
    """The highest-scoring frames of an event that has a verdict."""

    inputs: np.ndarray
    logits: np.ndarray  # The default detector's.
    is_real: bool


def fit_shift(
    events: list[MarkedEvent], quiet: np.ndarray, typical: np.ndarray, vector_width: int
) -> dict[str, np.ndarray]:
    """Fit a linear shift of the default detector's logits, and return its weight and bias.

    It is a logistic regression with those logits as offsets, so it learns only where they were
    wrong. The `quiet` frames count as normal, so that it can learn even if every verdict is
    "real". The bias is set so that an average frame, of `typical` and the events, is not shifted.
    """
    counts = [len(event.logits) for event in events]
    inputs = np.concatenate([*(event.inputs for event in events), quiet])
    logits = np.concatenate([*(event.logits for event in events), np.zeros(len(quiet))])
    is_real = np.repeat([*(event.is_real for event in events), False], [*counts, len(quiet)])
    shares = np.append(1 / np.array(counts), QUIET_SHARE * len(events) / max(1, len(quiet)))
    weights = np.repeat(shares, [*counts, len(quiet)])
    weights *= len(events) / 2 / np.where(is_real, weights[is_real].sum(), weights[~is_real].sum())

    widths = [vector_width, inputs.shape[1] - vector_width]
    variances = np.repeat(np.array([VECTOR_VARIANCE, MARGIN_VARIANCE]) / widths, widths)
    pool = np.concatenate([typical, *(event.inputs for event in events)])
    mean, std = pool.mean(axis=0), pool.std(axis=0)
    scale = np.sqrt(variances) / np.where(std < 1e-6, np.inf, std)
    weight = scale * _minimise((inputs - mean) * scale, logits, is_real, weights)
    return {"weight": weight.astype(np.float32), "bias": np.array([-weight @ mean], np.float32)}


def _minimise(
    inputs: np.ndarray, logits: np.ndarray, is_real: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The regression's weights, without its intercept.

    The intercept reflects the share of real events, which says nothing of their order.
    """
    rows, offsets, signs, parts = (
        torch.from_numpy(array.astype(np.float64))
        for array in (inputs, logits, np.where(is_real, 1, -1), weights)
    )
    free = torch.zeros(inputs.shape[1] + 1, dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.LBFGS([free], max_iter=ITERATIONS, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        weight, intercept = free[:-1], free[-1]
        errors = torch.nn.functional.softplus(-signs * (offsets + rows @ weight + intercept))
        total = errors @ parts + (weight @ weight + INTERCEPT_PENALTY * intercept**2) / 2
        total.backward()
        return total

    optimiser.step(loss)
    return free.detach().numpy()[:-1]
