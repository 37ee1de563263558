"""The arguments and options that commands share."""

import os
from typing import Annotated

from typer import Argument, Option

from vad.cli.output import Format
from vad.encoders.gpu_use import HIDDEN_GPUS


def hide_gpus_if_zero(gpus: int | None) -> int | None:
    """Hide the GPUs from this process if --gpus is 0, and return the option unchanged."""
    # The Python functions do not do this, because the process belongs to their caller.
    if gpus == 0:
        os.environ.update(HIDDEN_GPUS)
    return gpus


Source = Annotated[
    str, Argument(metavar="SOURCE", help="The footage: a file, folder, glob or s3:// prefix.")
]
StoreLocation = Annotated[
    str, Argument(metavar="STORE", help="The folder or s3:// prefix that holds the results.")
]
Cameras = Annotated[
    list[str] | None,
    Option("--camera", metavar="NAME", help="Select only this camera. Repeatable."),
]
Since = Annotated[
    str | None,
    Option(
        metavar="WHEN",
        help="Select footage from this time on. Give a date, a time, 'tuesday 22:00', "
        "or how long ago, as in 24h.",
    ),
]
Until = Annotated[
    str | None,
    Option(metavar="WHEN", help="Select footage up to this time. A date includes that whole day."),
]
CamerasFile = Annotated[
    str | None,
    Option(
        "--cameras",
        metavar="FILE",
        help="Read the cameras' names, clocks, zones and alerts from this file. "
        "The store keeps a copy for later runs.",
    ),
]
Timezone = Annotated[
    str | None,
    Option(
        metavar="ZONE",
        help="The time zone of a new store, as in Europe/London.",
        show_default="this machine's",
    ),
]
DryRun = Annotated[
    bool, Option("--dry-run", help="Only show the footage found, and the time and disk it needs.")
]
RecipeName = Annotated[
    str | None,
    Option(
        metavar="NAME|FILE",
        help="Use this built-in recipe or recipe file instead of the default one.",
    ),
]
Models = Annotated[
    list[str] | None,
    Option(
        "--model", metavar="NAME|URI", help="Use this trained model. Repeat it to make an ensemble."
    ),
]
EventsRecipe = Annotated[
    str | None, Option("--recipe", metavar="NAME", help="Take the events of this recipe.")
]
Labels = Annotated[
    list[str] | None,
    Option("--label", metavar="LABEL", help="Select only events with this label. Repeatable."),
]
Objects = Annotated[
    list[str] | None,
    Option(
        "--object",
        metavar="NAME",
        help="Select only this object: person, vehicle, animal, item or unknown. Repeatable.",
    ),
]
Zones = Annotated[
    list[str] | None,
    Option("--zone", metavar="NAME", help="Select only the events of this zone. Repeatable."),
]
Kinds = Annotated[
    list[str] | None,
    Option(
        "--kind",
        metavar="KIND",
        help="Select only events of this kind: anomaly, rule or camera. Repeatable.",
    ),
]
MinScore = Annotated[
    float,
    Option(
        min=0,
        max=1,
        metavar="SCORE",
        help="Select only events with at least this score, from 0 to 1.",
    ),
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change one setting of the recipe. Repeatable."),
]
OutputFormat = Annotated[
    Format, Option("--format", metavar="|".join(Format), help="Print the result in this format.")
]
Fps = Annotated[
    float | None,
    Option(
        metavar="N", help="The frame rate of folders of images, and of raw streams that state none."
    ),
]
Retry = Annotated[
    bool, Option("--retry-unreadable", help="Read partial and unreadable files again.")
]
Rescore = Annotated[bool, Option("--rescore", help="Score videos again even if they are finished.")]
Cpus = Annotated[
    int | None,
    Option(
        metavar="N",
        help="Use this many cores of this machine.",
        show_default="all, or one for each GB of memory",
    ),
]
Gpus = Annotated[
    int | None,
    Option(
        metavar="N",
        help="Run the encoder on this many GPUs, or on CPUs with 0. A cluster adds them.",
        show_default="all",
        callback=hide_gpus_if_zero,
    ),
]
Settle = Annotated[
    str,
    Option(
        metavar="LENGTH",
        help="Leave a file for the next run if it was modified within this time, as in 10m.",
    ),
]
Upgrade = Annotated[
    bool,
    Option(
        "--upgrade",
        help="Move the store to this release's settings, and redo the results that change.",
    ),
]
