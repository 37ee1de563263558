"""The command `evaluate`."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from vad import wording
from vad.api import train as api
from vad.cli import options
from vad.cli.output import Format, note, print_json, print_rows, printable
from vad.cli.progress import ConsoleProgress
from vad.cli.train import LabelFiles, Normal, SkipUnknown

if TYPE_CHECKING:
    from vad.evaluation.metrics import EvaluationResult
    from vad.learn.evaluate import Evaluation
    from vad.learn.evaluate_tracks import TrackEvaluation

TITLES = {
    "video_auc": "video AUC",
    "video_eer": "video EER",
    "frame_auc": "frame AUC",
    "frame_ap": "frame AP",
    "anomaly_only_auc": "anomaly-only AUC",
    "frame_eer": "frame EER",
    "box_map": "box mAP@0.5",
    "pixel_auc": "pixel AUC",
    "pixel_eer": "pixel EER",
    "false_events_per_hour": "false events/hour",
    "macro_f1": "macro F1",
}
WIDEST_CONFUSION = 20
TRACKING_TITLES = {
    "ap": "AP",
    "mota": "MOTA",
    "idf1": "IDF1",
    "id_switches": "switches",
    "tracked_share": "tracked",
}


def evaluate(
    store: options.StoreLocation,
    labels: LabelFiles = None,
    recipe: Annotated[
        list[str] | None, Option(metavar="NAME|FILE", help="A recipe to measure. Repeatable.")
    ] = None,
    model: Annotated[
        list[str] | None, Option(metavar="NAME|URI", help="A model to measure. Repeatable.")
    ] = None,
    normal: Normal = None,
    skip_unknown: SkipUnknown = False,
    boxes: Annotated[
        str | None, Option(metavar="FILE", help="A CSV of where the incidents are in the picture.")
    ] = None,
    masks: Annotated[
        str | None,
        Option(
            metavar="FILE|DIR",
            help="Read the incidents' masks from an .npz or from UCSD's _gt folders.",
        ),
    ] = None,
    tracks: Annotated[
        list[str] | None,
        Option(
            metavar="FILE|DIR",
            help="Measure detection and tracking against these MOT or CVAT files. Repeatable.",
        ),
    ] = None,
    object: Annotated[
        list[str] | None,
        Option(metavar="KIND", help="With --tracks, measure only this kind of object. Repeatable."),
    ] = None,
    frames: Annotated[
        str | None,
        Option(metavar="FIRST-LAST", help="With --tracks, measure only these frames, from 1."),
    ] = None,
    out: Annotated[
        str | None,
        Option(
            metavar="DIR",
            help="Write the JSON and plots into this folder.",
            show_default="in STORE/evaluations",
        ),
    ] = None,
    cpus: options.Cpus = None,
    form: options.OutputFormat = Format.table,
) -> None:
    """Measure recipes and models against labels, side by side; by default, all in the store."""
    with ConsoleProgress() as progress:
        evaluation = api.evaluate(
            store,
            labels=labels or (),
            recipe=recipe or (),
            model=model or (),
            normal=normal or (),
            skip_unknown=skip_unknown,
            boxes=boxes,
            masks=masks,
            tracks=tracks or (),
            object=object or (),
            frames=frames,
            out=out,
            cpus=cpus,
            progress=progress,
        )
    from vad.learn.evaluate_tracks import TrackEvaluation

    if isinstance(evaluation, TrackEvaluation):
        _print_track_evaluation(evaluation, form)
    else:
        _print_evaluation(evaluation, form)


def _print_evaluation(evaluation: Evaluation, form: Format) -> None:
    if form is Format.json:
        print_json(asdict(evaluation))
        return
    results, say = evaluation.results, print if form is Format.table else note
    say(
        f"Measured on {wording.count(evaluation.videos, 'video')}, {evaluation.incident_videos:,} "
        f"with an incident, {wording.duration(evaluation.hours * 3600)} in all."
    )
    for line in evaluation.notes:
        say(printable(line))
    if form is Format.csv:
        rows = [
            {"name": result.name, "metric": metric, **asdict(figure)}
            for result in results
            for metric, figure in result.metrics.items()
        ]
        print_rows(rows, list(rows[0]), form)
    else:
        measured = [result for result in results if not result.is_baseline]
        _print_metrics("95% intervals", measured, with_intervals=True)
        _print_metrics("trivial baselines", results[len(measured) :], with_intervals=False)
        for result in measured:
            _print_confusion(result)
        print()
    say(printable(f"JSON and plots: {evaluation.folder}"))


def _print_metrics(corner: str, results: list[EvaluationResult], with_intervals: bool) -> None:
    def cell(result: EvaluationResult, metric: str) -> str:
        figure = result.metrics[metric]
        digits, bound_digits = (1, 1) if metric == "false_events_per_hour" else (3, 2)
        text = f"{figure.value:.{digits}f}"
        if with_intervals:
            text += f" [{figure.low:.{bound_digits}f}, {figure.high:.{bound_digits}f}]"
        return text

    rows = [
        {corner: TITLES.get(metric, metric.replace("_", " "))}
        | {result.name: cell(result, metric) for result in results}
        for metric in results[0].metrics
    ]
    if with_intervals:
        rows.append({corner: "threshold"} | {r.name: f"{r.threshold:.3g}" for r in results})
    print()
    print_rows(rows, list(rows[0]), Format.table)


def _print_confusion(result: EvaluationResult) -> None:
    """Print the confusion matrix, with columns numbered if their names would not fit."""
    if len(result.confusion) > WIDEST_CONFUSION:
        return
    predicted = list(next(iter(result.confusion.values())))
    heads = {name: name if len(predicted) <= 5 else str(n) for n, name in enumerate(predicted, 1)}
    heads |= {name: name for name in predicted if name not in result.confusion}
    corner = f"{result.name}: true \\ predicted"
    rows = [
        {corner: true if heads[true] == true else f"{heads[true]} {true}"}
        | {heads[name]: count for name, count in counts.items()}
        for true, counts in result.confusion.items()
    ]
    print()
    print_rows(rows, list(rows[0]), Format.table)


def _print_track_evaluation(evaluation: TrackEvaluation, form: Format) -> None:
    if form is Format.json:
        print_json(asdict(evaluation))
        return
    say = print if form is Format.table else note
    say(f"Measured on {wording.count(evaluation.videos, 'video')}, at an IoU of 0.5.")
    for line in evaluation.notes:
        say(printable(line))
    rows = [
        {"name": r.name, "video": r.video, "object": r.object, "truth": r.truth, **vars(r.metrics)}
        for r in evaluation.results
    ]
    if form is Format.table:
        rows = [_for_screen(row) for row in rows if row["video"] or evaluation.videos > 1]
    print_rows(rows, list(rows[0]), form)
    say(printable(f"JSON: {evaluation.folder}"))


def _for_screen(row: dict[str, Any]) -> dict[str, Any]:
    cells = row | {"video": row["video"] or "(all)"}
    return {
        TRACKING_TITLES.get(column, column.replace("_", " ")): (
            f"{value:.3f}" if isinstance(value, float) else value
        )
        for column, value in cells.items()
    }
