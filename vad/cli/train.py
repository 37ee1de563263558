"""The command `train`."""

from __future__ import annotations

import shlex
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Option

from vad.api import train as api
from vad.cli import options
from vad.cli.output import Format, note, print_json, print_rows, printable
from vad.cli.progress import ConsoleProgress

if TYPE_CHECKING:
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
