"""Every metric, each with a confidence interval. docs/evaluation.md defines them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vad.detectors.fitting.roc import RankedScores, RocCurve
from vad.evaluation.localisation import LocalisationMetrics
from vad.evaluation.predictions import OTHER, Predictions
from vad.labels.groups import group_numbers
from vad.labels.records import LabelledVideo

DRAWS = 1000
Z = 1.96  # Standard deviations that hold 95%.
RESAMPLED_LEVELS = 1024
CURVE_POINTS, EVENT_THRESHOLDS = 300, 24


@dataclass(frozen=True)
class MetricValue:
    value: float
    low: float  # The bounds of the 95% confidence interval.
    high: float


@dataclass(frozen=True)
class EvaluationResult:
    """The measurements of one recipe, model or trivial baseline."""

    name: str
    is_baseline: bool
    threshold: float
    metrics: dict[str, MetricValue]  # Without those that the labels leave undefined.
    per_class: dict[str, dict[str, float]]
    confusion: dict[str, dict[str, int]]  # By true class, then by predicted class.
    curves: dict[str, dict[str, list[float]]]
    peaks: dict[str, float]  # Each video's highest score, by path.


class _PerVideoCounts:
    """Counts for each video, from which every metric follows for any bootstrap sample.

    In its methods, `counts` says how often each video was drawn.
    """

    def __init__(self, predictions: Predictions, localisation: LocalisationMetrics | None) -> None:
        self._localisation = localisation
        self.rankings = {
            "video": predictions.by_video(),
            "frame": predictions.by_frame(),
            "anomaly_only": predictions.by_frame(with_normal_videos=False),
        }
        self.columns = [*predictions.classes, OTHER]
        places = {name: place for place, name in enumerate(self.columns)}
        pairs = zip(predictions.videos, predictions.predicted_labels(), strict=True)
        self._cells = np.array(
            [places[v.label] * len(places) + places[predicted] for v, predicted in pairs]
        )
        self._events = predictions.event_counts()

    def confusion(self, counts: np.ndarray) -> np.ndarray:
        size = len(self.columns)
        return np.bincount(self._cells, counts, size * size).reshape(size, size)

    def counting_bounds(self) -> dict[str, tuple[float, float]]:
        """Wilson and Poisson intervals for the metrics that are plain counts.

        The bootstrap alone would give 0 of 4, or 4 of 4, an interval of no width.
        """
        incidents, found, false, normal_s, _ = self._events.sum(axis=0)
        confusion = self.confusion(np.ones(len(self._cells)))
        poisson = np.maximum(0, np.sqrt([false, false + 1]) + np.array([-Z, Z]) / 2) ** 2
        return {
            "event_recall": _wilson(found, max(1, incidents)),
            "false_events_per_hour": tuple(poisson * 3600 / max(normal_s, 1e-9)),
            "accuracy": _wilson(confusion.trace(), confusion.sum()),
        }

    def metrics(self, counts: np.ndarray, rankings: dict[str, RankedScores]) -> dict[str, float]:
        video, frame, anomaly_only = (ranking.curve(counts) for ranking in rankings.values())
        confusion = self.confusion(counts)
        precision, recall, f1 = _class_metrics(confusion)[:, confusion.any(axis=1)].mean(axis=1)
        return {
            "video_auc": video.auc,
            "video_eer": video.equal_error_rate,
            "frame_auc": frame.auc,
            "frame_ap": frame.average_precision,
            "anomaly_only_auc": anomaly_only.auc,
            "frame_eer": frame.equal_error_rate,
            **(self._localisation.metrics(counts) if self._localisation else {}),
            **_event_metrics(counts @ self._events),
            "accuracy": confusion.trace() / confusion.sum(),
            "macro_f1": f1,
            "precision": precision,
            "recall": recall,
        }


def measure(
    name: str,
    predictions: Predictions,
    is_baseline: bool = False,
    localisation: LocalisationMetrics | None = None,
) -> EvaluationResult:
    tables, once = _PerVideoCounts(predictions, localisation), np.ones(len(predictions.videos))
    values = tables.metrics(once, tables.rankings)
    coarse = {kind: ranking.coarse(RESAMPLED_LEVELS) for kind, ranking in tables.rankings.items()}
    samples = [
        np.array([list(tables.metrics(counts, coarse).values()) for counts in draws])
        for draws in _bootstraps(predictions.videos)
    ]
    metrics, counted = {}, tables.counting_bounds()
    for column, (metric, value) in enumerate(values.items()):
        if not np.isnan(value):
            bounds = [np.nanquantile([*s[:, column], value], [0.025, 0.975]) for s in samples]
            bounds.append(np.array(counted.get(metric, (value, value))))
            metrics[metric] = MetricValue(
                float(value), float(np.min(bounds)), float(np.max(bounds))
            )
    confusion = tables.confusion(once)
    rows = np.flatnonzero(confusion.any(axis=1))
    shown = [
        column
        for column, label in enumerate(tables.columns)
        if label != OTHER or confusion[:, column].any()
    ]
    by_class = _class_metrics(confusion).T.tolist()
    return EvaluationResult(
        name,
        is_baseline,
        predictions.rules.threshold,
        metrics,
        per_class={
            tables.columns[row]: dict(
                zip(("precision", "recall", "f1"), by_class[row], strict=True)
            )
            for row in rows
        },
        confusion={
            tables.columns[row]: {tables.columns[c]: int(confusion[row, c]) for c in shown}
            for row in rows
        },
        curves=_curves(predictions, tables),
        peaks={
            v.video.path: float(p)
            for v, p in zip(predictions.videos, predictions.peaks, strict=True)
        },
    )


def _bootstraps(videos: Sequence[LabelledVideo]) -> Iterator[Iterator[np.ndarray]]:
    """Bootstrap samples of the videos and, if any share a group, samples of the groups too.

    Videos from one source are alike, so they tell less than their number suggests. The wider of
    the two intervals is reported.
    """
    rng = np.random.default_rng(0)
    ways, groups = [np.arange(len(videos))], group_numbers(videos)
    if len(set(groups.values())) < len(videos):
        ways.append(np.array([groups[video.video.video_id] for video in videos]))

    def draws(owners: np.ndarray) -> Iterator[np.ndarray]:
        size = owners.max() + 1
        for _ in range(DRAWS):
            yield np.bincount(rng.integers(size, size=size), minlength=size)[owners]

    return map(draws, ways)


def _wilson(hits: float, tries: float) -> tuple[float, float]:
    middle, half_width = hits + Z**2 / 2, Z * np.sqrt(hits * (tries - hits) / tries + Z**2 / 4)
    return max(0.0, middle - half_width) / (tries + Z**2), min(
        1.0, (middle + half_width) / (tries + Z**2)
    )


def _class_metrics(confusion: np.ndarray) -> np.ndarray:
    """Precision, recall and F1, of shape (3, classes). A class never predicted scores 0."""
    right, predicted, true = confusion.diagonal(), confusion.sum(axis=0), confusion.sum(axis=1)
    return right / np.maximum([predicted, true, (predicted + true) / 2], 0.5)


def _event_metrics(sums: np.ndarray) -> dict[str, float]:
    incidents, found, false, normal_s, flagged_s = sums.tolist()
    return {
        "event_recall": found / incidents if incidents else np.nan,
        "false_events_per_hour": false / normal_s * 3600 if normal_s else np.nan,
        "normal_time_flagged": flagged_s / normal_s if normal_s else np.nan,
    }


def _curves(predictions: Predictions, tables: _PerVideoCounts) -> dict[str, dict[str, list[float]]]:
    curves = {
        kind: _points(curve)
        for kind in ("video", "frame")
        if (curve := tables.rankings[kind].curve()).is_defined
    }
    levels = np.quantile(predictions.peaks, np.linspace(0, 1, EVENT_THRESHOLDS), method="lower")
    thresholds = sorted({*levels[levels > 0].tolist(), predictions.rules.threshold}, reverse=True)
    points = [_event_metrics(predictions.event_counts(level).sum(axis=0)) for level in thresholds]
    events = {name: [point[name] for point in points] for name in points[0]}
    if not np.isnan(list(events.values())).any():
        curves["events"] = {"threshold": thresholds} | events
    return curves


def _points(curve: RocCurve) -> dict[str, list[float]]:
    """At most `CURVE_POINTS` evenly spaced points of the curve, for the JSON and the plots."""
    along = curve.recall + curve.false_positive_rate
    kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], CURVE_POINTS)))
    columns = {
        "false_positive_rate": curve.false_positive_rate,
        "recall": curve.recall,
        "precision": curve.precision,
    }
    return {name: values[kept].round(5).tolist() for name, values in columns.items()}
