"""Every figure of a trial, each with an interval. docs/evaluation.md defines them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vad.evaluation.placing import Placing
from vad.evaluation.trial import OTHER, Trial
from vad.labels.records import Labelled
from vad.training.ranking import Curve, Ranking
from vad.training.splits import units_of

DRAWS = 1000
Z = 1.96  # Standard deviations that hold 95%.
RESAMPLED_LEVELS = 1024
CURVE_POINTS, EVENT_THRESHOLDS = 300, 24


@dataclass(frozen=True)
class Figure:
    value: float
    low: float  # Of the 95% interval.
    high: float


@dataclass(frozen=True)
class Result:
    name: str
    is_baseline: bool
    threshold: float
    metrics: dict[str, Figure]  # Without those that the labels leave undefined.
    per_class: dict[str, dict[str, float]]
    confusion: dict[str, dict[str, int]]  # By true class, then by predicted class.
    curves: dict[str, dict[str, list[float]]]
    peaks: dict[str, float]  # By path.


class _Tables:
    """A trial by video, from which each figure follows for any draw of the videos."""

    def __init__(self, trial: Trial, placing: Placing | None) -> None:
        self._placing = placing
        self.rankings = {
            "video": trial.by_video(),
            "frame": trial.by_frame(),
            "anomaly_only": trial.by_frame(with_normal_videos=False),
        }
        self.columns = [*trial.classes, OTHER]
        places = {name: place for place, name in enumerate(self.columns)}
        pairs = zip(trial.videos, trial.predictions(), strict=True)
        self._cells = np.array([places[v.label] * len(places) + places[said] for v, said in pairs])
        self._events = trial.event_counts()

    def confusion(self, counts: np.ndarray) -> np.ndarray:
        size = len(self.columns)
        return np.bincount(self._cells, counts, size * size).reshape(size, size)

    def counting_bounds(self) -> dict[str, tuple[float, float]]:
        """Resampling sees no doubt in 0 of 4 or in 4 of 4, so counts get their own intervals."""
        incidents, found, false, normal_s, _ = self._events.sum(axis=0)
        confusion = self.confusion(np.ones(len(self._cells)))
        poisson = np.maximum(0, np.sqrt([false, false + 1]) + np.array([-Z, Z]) / 2) ** 2
        return {
            "event_recall": _wilson(found, max(1, incidents)),
            "false_events_per_hour": tuple(poisson * 3600 / max(normal_s, 1e-9)),
            "accuracy": _wilson(confusion.trace(), confusion.sum()),
        }

    def figures(self, counts: np.ndarray, rankings: dict[str, Ranking]) -> dict[str, float]:
        video, frame, anomaly_only = (ranking.curve(counts) for ranking in rankings.values())
        confusion = self.confusion(counts)
        precision, recall, f1 = _class_figures(confusion)[:, confusion.any(axis=1)].mean(axis=1)
        return {
            "video_auc": video.auc,
            "video_eer": video.equal_error_rate,
            "frame_auc": frame.auc,
            "frame_ap": frame.average_precision,
            "anomaly_only_auc": anomaly_only.auc,
            "frame_eer": frame.equal_error_rate,
            **(self._placing.figures(counts) if self._placing else {}),
            **_event_figures(counts @ self._events),
            "accuracy": confusion.trace() / confusion.sum(),
            "macro_f1": f1,
            "precision": precision,
            "recall": recall,
        }


def measure(
    name: str, trial: Trial, is_baseline: bool = False, placing: Placing | None = None
) -> Result:
    tables, once = _Tables(trial, placing), np.ones(len(trial.videos))
    values = tables.figures(once, tables.rankings)
    coarse = {kind: ranking.coarse(RESAMPLED_LEVELS) for kind, ranking in tables.rankings.items()}
    samples = [
        np.array([list(tables.figures(counts, coarse).values()) for counts in draws])
        for draws in _resamplings(trial.videos)
    ]
    metrics, counted = {}, tables.counting_bounds()
    for column, (metric, value) in enumerate(values.items()):
        if not np.isnan(value):
            bounds = [np.nanquantile([*s[:, column], value], [0.025, 0.975]) for s in samples]
            bounds.append(np.array(counted.get(metric, (value, value))))
            metrics[metric] = Figure(float(value), float(np.min(bounds)), float(np.max(bounds)))
    confusion = tables.confusion(once)
    rows = np.flatnonzero(confusion.any(axis=1))
    shown = [
        column
        for column, label in enumerate(tables.columns)
        if label != OTHER or confusion[:, column].any()
    ]
    by_class = _class_figures(confusion).T.tolist()
    return Result(
        name,
        is_baseline,
        trial.rules.threshold,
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
        curves=_curves(trial, tables),
        peaks={v.video.path: float(p) for v, p in zip(trial.videos, trial.peaks, strict=True)},
    )


def _resamplings(videos: Sequence[Labelled]) -> Iterator[Iterator[np.ndarray]]:
    """By video, and by group too: videos of one source are alike, and tell less than as many
    that are not. The wider interval stands."""
    rng = np.random.default_rng(0)
    units = units_of(videos)
    unit_of = {video.video.video_id: n for n, unit in enumerate(units) for video in unit}
    ways = [np.arange(len(videos)), np.array([unit_of[video.video.video_id] for video in videos])]

    def draws(owners: np.ndarray) -> Iterator[np.ndarray]:
        size = owners.max() + 1
        for _ in range(DRAWS):
            yield np.bincount(rng.integers(size, size=size), minlength=size)[owners]

    return map(draws, ways[: 1 + (len(units) < len(videos))])


def _wilson(hits: float, tries: float) -> tuple[float, float]:
    middle, reach = hits + Z**2 / 2, Z * np.sqrt(hits * (tries - hits) / tries + Z**2 / 4)
    return max(0.0, middle - reach) / (tries + Z**2), min(1.0, (middle + reach) / (tries + Z**2))


def _class_figures(confusion: np.ndarray) -> np.ndarray:
    """Rows of precision, recall and F1. A class that was never predicted has no precision."""
    right, said, true = confusion.diagonal(), confusion.sum(axis=0), confusion.sum(axis=1)
    return right / np.maximum([said, true, (said + true) / 2], 0.5)


def _event_figures(sums: np.ndarray) -> dict[str, float]:
    incidents, found, false, normal_s, flagged_s = sums.tolist()
    return {
        "event_recall": found / incidents if incidents else np.nan,
        "false_events_per_hour": false / normal_s * 3600 if normal_s else np.nan,
        "normal_time_flagged": flagged_s / normal_s if normal_s else np.nan,
    }


def _curves(trial: Trial, tables: _Tables) -> dict[str, dict[str, list[float]]]:
    curves = {
        kind: _points(curve)
        for kind in ("video", "frame")
        if (curve := tables.rankings[kind].curve()).is_defined
    }
    levels = np.quantile(trial.peaks, np.linspace(0, 1, EVENT_THRESHOLDS), method="lower")
    thresholds = sorted({*levels[levels > 0].tolist(), trial.rules.threshold}, reverse=True)
    points = [_event_figures(trial.event_counts(level).sum(axis=0)) for level in thresholds]
    events = {name: [point[name] for point in points] for name in points[0]}
    if not np.isnan(list(events.values())).any():
        curves["events"] = {"threshold": thresholds} | events
    return curves


def _points(curve: Curve) -> dict[str, list[float]]:
    along = curve.recall + curve.false_positive_rate
    kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], CURVE_POINTS)))
    names = ("false_positive_rate", "recall", "precision")
    return {name: getattr(curve, name)[kept].round(5).tolist() for name in names}
