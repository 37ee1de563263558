"""Draws an evaluation's plots."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from vad.evaluation.metrics import EvaluationResult

PANEL_INCHES = 4.6
MOST_CLASSES_DRAWN = 40
UNIT = (-0.02, 1.02)


def draw_plots(
    results: Sequence[EvaluationResult], histories: Mapping[str, Sequence[Mapping[str, Any]]]
) -> dict[str, bytes]:
    """The plots as PNG files, by name. `histories` has each model's metrics for each epoch."""
    measured = [result for result in results if not result.is_baseline]
    # A class name is text, whatever dollar signs it holds or glyphs the font lacks.
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        figures = {
            "roc": _curves(results, ("video", "frame"), "false_positive_rate", "recall"),
            "precision-recall": _curves(results, ("video", "frame"), "recall", "precision"),
            "events": _curves(results, ("events",), "false_events_per_hour", "event_recall"),
            "confusion": _confusion(measured),
            "learning": _learning(histories),
        }
        return {f"{name}.png": _png(figure) for name, figure in figures.items() if figure.axes}


def _panels(count: int, inches: float = PANEL_INCHES) -> tuple[Figure, list[Axes]]:
    columns, rows = max(1, min(count, 3)), max(1, -(-count // 3))
    figure = Figure((inches * columns, inches * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def _curves(results: Sequence[EvaluationResult], kinds: Sequence[str], x: str, y: str) -> Figure:
    kinds = [kind for kind in kinds if kind in results[0].curves]
    figure, panels = _panels(len(kinds))
    for kind, axes in zip(kinds, panels, strict=True):
        for place, result in enumerate(results):
            curve = result.curves[kind]
            # Each is thinner than the one before, so that equal curves can all be seen.
            style: dict[str, Any] = {"linewidth": max(1, 3 - 0.8 * place)}
            if result.is_baseline:
                style |= {"linestyle": ":", "linewidth": 1}
            if kind == "events":
                style |= {"marker": "o", "markevery": [curve["threshold"].index(result.threshold)]}
            if y == "precision":
                style["drawstyle"] = "steps-pre"
            axes.plot(curve[x], curve[y], label=result.name, **style)
        title = "Events; a dot marks the threshold in use" if kind == "events" else f"By {kind}"
        axes.set(title=title, xlabel=x.replace("_", " "), ylabel=y.replace("_", " "), ylim=UNIT)
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    return figure


def _confusion(results: Sequence[EvaluationResult]) -> Figure:
    results = [result for result in results if len(result.confusion) <= MOST_CLASSES_DRAWN]
    size = max((len(result.confusion) for result in results), default=0)
    figure, panels = _panels(len(results), max(PANEL_INCHES, 2 + 0.35 * size))
    for result, axes in zip(results, panels, strict=True):
        true, predicted = list(result.confusion), list(next(iter(result.confusion.values())))
        counts = np.array([list(row.values()) for row in result.confusion.values()])
        shares = counts / counts.sum(axis=1, keepdims=True)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour)
        axes.set_xticks(range(len(predicted)), predicted, rotation=45, ha="right")
        axes.set_yticks(range(len(true)), true)
        axes.set(title=result.name, xlabel="predicted", ylabel="true")
    return figure


def _learning(histories: Mapping[str, Sequence[Mapping[str, Any]]]) -> Figure:
    figure, panels = _panels(3 if histories else 0)
    for axes, key in zip(panels, ("loss", "validation_loss", "validation_auc"), strict=False):
        for name, epochs in histories.items():
            axes.plot(range(1, len(epochs) + 1), [e[key] for e in epochs], marker=".", label=name)
        axes.set(title="training loss" if key == "loss" else key.replace("_", " "), xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    return figure


def _png(figure: Figure) -> bytes:
    sink = io.BytesIO()
    figure.savefig(sink, format="png", dpi=110)
    return sink.getvalue()
