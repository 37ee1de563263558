"""The command `import`."""

import shlex
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from vad import wording
from vad.api import import_features as api
from vad.cli import options
from vad.cli.output import Format, print_record, printable


def import_features(
    features: Annotated[
        str,
        Argument(
            metavar="FEATURES", help="A folder with a .npy file for each video, or one .npz file."
        ),
    ],
    store: options.StoreLocation,
    name: Annotated[str, Option(help="The name to give this set of features.")] = "features",
    frames_per_vector: Annotated[
        int | None,
        Option(
            metavar="N",
            help="The number of video frames from one vector to the next.",
            show_default="as the file says",
        ),
    ] = None,
    fps: Annotated[float, Option(metavar="N", help="The frame rate of the videos.")] = 30.0,
    drop_suffix: Annotated[
        str, Option(metavar="TEXT", help="Remove this ending, such as _i3d, from each name.")
    ] = "",
    form: options.OutputFormat = Format.table,
) -> None:
    """Import precomputed features into a store, to train and score on."""
    done = api.import_features(
        features,
        store,
        name=name,
        frames_per_vector=frames_per_vector,
        fps=fps,
        drop_suffix=drop_suffix,
    )
    if form is not Format.table:
        print_record(asdict(done), form)
    else:
        print(
            f"{wording.count(done.videos, 'video')} ({done.new_videos:,} new), "
            f"{wording.duration(done.hours * 3600)} at {fps:g} frames a second, "
            f"{done.width:,} values a vector."
        )
        words = ["train", store, "--recipe", "bilstm", "--set=encoder.name=imported"]
        if name != "features":
            words.append(f"--set=encoder.model={name}")
        print(printable(f"Next: vad {shlex.join(words)} --labels FILE"))
