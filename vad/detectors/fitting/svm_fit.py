"""Fits the support vector machines, and turns their margins into probabilities."""

from collections import Counter
from collections.abc import Callable

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from vad.detectors.fitting.dataset import (
    FitResult,
    Segment,
    TrainingSet,
    mean_and_scale,
    subsampled,
)
from vad.detectors.fitting.options import Training

MOST_ROWS = 6000  # The Gram matrix grows with its square, so long videos are subsampled.
COSTS = (0.1, 1.0, 10.0)
FOLDS = 5
LEAST_SLOPE = 0.5  # A few misleading groups must not flatten the ranking, or turn it over.


def fit_svm(
    kernel: Callable[[np.ndarray, np.ndarray], np.ndarray],
    class_count: int,
    dataset: TrainingSet,
    options: Training,
) -> FitResult:
    """Fit one machine for incident or normal, then one for each class of incident.

    Every frame takes its segment's label, as in the paper. Cross-validation chooses the cost.
    """
    rng = np.random.default_rng(options.seed)
    segments = subsampled(_at_most(dataset.train, rng), MOST_ROWS)
    rows = np.concatenate([inputs[:] for inputs in dataset.read(segments)])
    sizes = [len(segment.frames) for segment in segments]
    labels = np.repeat([segment.label for segment in segments], sizes)
    groups = np.repeat([dataset.groups[segment.video_id] for segment in segments], sizes)
    mean, spread = mean_and_scale(rows)
    points = (rows - mean) / spread
    gram, is_incident = kernel(points, points).astype(np.float64), labels > 0
    weighting = "balanced" if options.balance else None

    def machine(cost: float, among: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Fit to the points in `among`, and return each point's coefficient, then the bias."""
        state, chosen = np.zeros(len(points) + 1), np.flatnonzero(among)
        if len(set(targets[chosen])) > 1:
            fit = SVC(C=cost, kernel="precomputed", class_weight=weighting)
            fit.fit(gram[np.ix_(chosen, chosen)], targets[chosen])
            state[chosen[fit.support_]], state[-1] = fit.dual_coef_[0], fit.intercept_[0]
        return state

    def unseen_margins(cost: float) -> np.ndarray:
        """Each point's margin, from a machine that saw nothing of its group."""
        margins = np.zeros(len(points))
        for fold in range(FOLDS):
            state = machine(cost, folds != fold, is_incident)
            margins[folds == fold] = gram[folds == fold] @ state[:-1] + state[-1]
        return margins

    numbers = np.unique(groups, return_inverse=True)[1]
    folds = rng.permutation(numbers.max() + 1)[numbers] % FOLDS
    margins = {cost: unseen_margins(cost) for cost in COSTS}
    cost = max(COSTS, key=lambda cost: roc_auc_score(is_incident, margins[cost]))
    platt = LogisticRegression(class_weight=weighting).fit(margins[cost][:, None], is_incident)
    machines = [machine(cost, labels >= 0, is_incident)]
    machines += [machine(cost, is_incident, labels == n) for n in range(1, class_count)]
    states = np.array(machines, np.float32).T
    is_support = states[:-1].any(axis=1)
    arrays = {
        "mean": mean,
        "spread": spread,
        "support": points[is_support],
        "dual": states[:-1][is_support],
        "bias": states[-1],
        "calibration": np.array([max(platt.coef_[0, 0], LEAST_SLOPE), platt.intercept_[0]]),
    }
    return FitResult(arrays, {"cost": cost, "support_vectors": int(is_support.sum())})


def _at_most(segments: list[Segment], rng: np.random.Generator) -> list[Segment]:
    """At most `MOST_ROWS` segments, drawn from each class in turn."""
    seen: Counter[int] = Counter()
    turns = {}
    for number in rng.permutation(len(segments)).tolist():
        seen[segments[number].label] += 1
        turns[number] = seen[segments[number].label]
    return [segments[number] for number in sorted(sorted(turns, key=turns.__getitem__)[:MOST_ROWS])]
