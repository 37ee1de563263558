"""The arguments and options that commands share."""

import os
from typing import Annotated

from typer import Argument, Option

from vad.cli.output import Format
from vad.encoders.gpu_use import HIDDEN_GPUS

WHEN = "A date, a time, 'tuesday 22:00', or how long ago, as in 24h."


def heed_no_gpus(gpus: int | None) -> int | None:
    """With 0, hide the GPUs from this process too. The API leaves its caller's process alone."""
    if gpus == 0:
        os.environ.update(HIDDEN_GPUS)
    return gpus


Source = Annotated[str, Argument(metavar="SOURCE", help="A file, folder, glob or s3:// prefix.")]
StoreAt = Annotated[str, Argument(metavar="STORE", help="A folder or s3:// prefix for results.")]
Cameras = Annotated[
    list[str] | None, Option("--camera", metavar="NAME", help="Only this camera; repeatable.")
]
Since = Annotated[str | None, Option(metavar="WHEN", help=f"From then. {WHEN}")]
Until = Annotated[str | None, Option(metavar="WHEN", help="Up to then; a date includes its day.")]
CamerasFile = Annotated[
    str | None,
    Option(
        "--cameras", metavar="FILE", help="Names, clocks, zones and alerts; the store keeps it."
    ),
]
Timezone = Annotated[
    str | None,
    Option(
        metavar="ZONE", help="Of a new store, as in Europe/London.", show_default="this machine's"
    ),
]
DryRun = Annotated[bool, Option("--dry-run", help="Show what was found and what it would cost.")]
RecipeName = Annotated[
    str | None,
    Option(metavar="NAME|FILE", help="The parts to use and their options.", show_default="default"),
]
Models = Annotated[
    list[str] | None,
    Option("--model", metavar="NAME|URI", help="A trained model; several make an ensemble."),
]
Results = Annotated[str | None, Option("--recipe", metavar="NAME", help="Whose events to take.")]
Labels = Annotated[list[str] | None, Option("--label", help="Only this label; repeatable.")]
MinScore = Annotated[float, Option(min=0, max=1, help="Only scores from this up.")]
Sets = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a recipe key; repeatable.")
]
Form = Annotated[Format, Option("--format", help="How to print the result.")]
Fps = Annotated[
    float | None, Option(help="Of folders of pictures, and of raw streams that record none.")
]
Retry = Annotated[
    bool, Option("--retry-unreadable", help="Read partial and unreadable files again.")
]
Rescore = Annotated[bool, Option("--rescore", help="Score finished videos again.")]
Cpus = Annotated[int | None, Option(help="Cores to use on this machine.", show_default="all")]
Gpus = Annotated[
    int | None,
    Option(
        help="GPUs to encode on; a cluster is asked for them.",
        show_default="all",
        callback=heed_no_gpus,
    ),
]
Settle = Annotated[
    str, Option(metavar="LENGTH", help="Leave files that were written within this, as in 10m.")
]
Upgrade = Annotated[
    bool, Option("--upgrade", help="Take this version's settings, even if footage is redone.")
]
