"""The commands `train` and `evaluate`."""

from __future__ import annotations

import shlex
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Option

from vad import wording
from vad.api import train as api
from vad.cli import options
from vad.cli.output import Format, note, print_json, print_rows, printable
from vad.cli.progress import ConsoleProgress

if TYPE_CHECKING:
    from vad.evaluation.metrics import EvaluationResult
    from vad.learn.evaluate import Evaluation
    from vad.learn.trained import Trained

LabelFiles = Annotated[
    list[str] | None,
    Option(
        "--labels",
        metavar="FILE",
        help="Read labels from this CSV or UCF-Crime file. Repeatable.",
        show_default="class folders",
    ),
]
Normal = Annotated[
    list[str] | None, Option(metavar="CLASS", help="The name of the normal class. Repeatable.")
]
SkipUnknown = Annotated[
    bool, Option("--skip-unknown", help="Skip labels of videos that the store lacks.")
]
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
TRAINABLE = (
    "probe, resnet50, vit-b16, vgg19, efficientnet-b7, bilstm, translownet, violence-svm, novelty"
)


def train(
    store: options.StoreLocation,
    recipe: Annotated[
        str,
        Option(metavar="NAME|FILE", help=f"The recipe to train: {TRAINABLE}, or a file."),
    ],
    name: Annotated[
        str | None, Option(help="The model's name.", show_default="the recipe's")
    ] = None,
    labels: LabelFiles = None,
    normal: Normal = None,
    skip_unknown: SkipUnknown = False,
    settings: options.Settings = None,
    workers: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Train in this many processes.",
            show_default="one for each GPU, or else 1",
        ),
    ] = None,
    gpus: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Train on this many GPUs, or on CPUs with 0.",
            show_default="all",
            callback=options.hide_gpus_if_zero,
        ),
    ] = None,
    cpus: options.Cpus = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a model of that name.")] = False,
    verdicts: Annotated[
        bool, Option(help="With no --labels, let probe learn from the store's verdicts.")
    ] = True,
    form: options.OutputFormat = Format.table,
) -> None:
    """Learn from labels or verdicts, and write STORE/models/NAME. An interrupted run resumes."""
    with ConsoleProgress() as progress:
        trained = api.train(
            store,
            recipe=recipe,
            name=name,
            labels=labels or (),
            normal=normal or (),
            skip_unknown=skip_unknown,
            settings=settings or (),
            workers=workers,
            gpus=gpus,
            cpus=cpus,
            overwrite=overwrite,
            verdicts=verdicts,
            progress=progress,
        )
    label_options = [f"--labels={file}" for file in labels or ()] + [
        f"--normal={n}" for n in normal or ()
    ]
    if skip_unknown:
        label_options.append("--skip-unknown")
    _print_trained(trained, store, label_options, form)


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
            out=out,
            cpus=cpus,
            progress=progress,
        )
    _print_evaluation(evaluation, form)


def _print_trained(trained: Trained, store: str, label_options: list[str], form: Format) -> None:
    if form is Format.json:
        print_json(asdict(trained))
        return
    rows = [{"class": label, **sides} for label, sides in trained.videos.items()]
    print_rows(rows, list(rows[0]), form)
    say = print if form is Format.table else note
    lines = [
        *trained.notes,
        _outcome(trained),
        f"{'Already trained' if trained.was_trained_before else 'Saved'}: {trained.folder}",
    ]
    commands = [["score", store, "--model", trained.name]]
    if len(trained.classes) > 1 and "verdicts" not in trained.metrics:
        commands.insert(0, ["evaluate", store, "--model", trained.name, *label_options])
    lines += [f"{'     ' if n else 'Next:'} vad {shlex.join(c)}" for n, c in enumerate(commands)]
    for line in lines:
        say(printable(line))


def _outcome(trained: Trained) -> str:
    """A sentence or two on how well the model did, and where its threshold comes from."""
    metrics, threshold = trained.metrics, f"{trained.threshold:.3g}"
    if validation := metrics.get("validation"):
        epoch = f", at epoch {metrics['best_epoch']}" if "best_epoch" in metrics else ""
        text = (
            f"Validation AUC {validation['auc']:.3f}{epoch}; threshold {threshold}. "
            "Both were chosen there, so quote the figures of `vad evaluate`."
        )
        if validation["auc"] <= 0.5:
            text += " It did no better than chance."
        return text
    if marked := metrics.get("verdicts"):
        return (
            f"Learnt from the verdicts: {marked['real']:,} real, {marked['false']:,} false. "
            f"It finds the events of {metrics['reranks']} and reorders them; none is dropped."
        )
    if "held_back_moments" not in metrics:
        return f"Threshold {threshold}."
    if metrics["held_back_moments"]:
        return f"Threshold {threshold}, from the validation videos, which were then learnt too."
    return (
        f"Threshold {threshold}, the recipe's own: no second video of a view could be held back "
        "to set it."
    )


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
