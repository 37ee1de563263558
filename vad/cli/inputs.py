"""The commands that bring in features and models, and take the small copies out."""

import shlex
import sys
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from vad import wording
from vad.api import scanning as api
from vad.cli import options
from vad.cli.output import Format, print_json, print_rows, printable
from vad.cli.progress import ShownProgress


def import_features(
    features: Annotated[
        str, Argument(metavar="FEATURES", help="A folder with a .npy for each video, or one .npz.")
    ],
    store: options.StoreAt,
    name: Annotated[str, Option(help="Of this set of features.")] = "features",
    frames_per_vector: Annotated[
        int | None, Option(help="Frames from one vector to the next.", show_default="the file's")
    ] = None,
    fps: Annotated[float, Option(help="The videos' frame rate.")] = 30.0,
    drop_suffix: Annotated[str, Option(metavar="TEXT", help="From each name, as in _i3d.")] = "",
    form: options.Form = Format.table,
) -> None:
    """Bring ready-made features into a store, to train and score on."""
    done = api.import_features(
        features,
        store,
        name=name,
        frames_per_vector=frames_per_vector,
        fps=fps,
        drop_suffix=drop_suffix,
    )
    if form is Format.json:
        print_json(asdict(done))
    elif form is Format.csv:
        print_rows([asdict(done)], list(asdict(done)), form)
    else:
        print(
            f"{wording.count(done.videos, 'video')} ({done.new_videos:,} new), "
            f"{wording.duration(done.hours * 3600)} at {fps:g} frames a second, "
            f"{done.width:,} values a vector."
        )
        sets = ["encoder.name=imported"] + [f"encoder.model={name}"] * (name != "features")
        words = ["train", store, "--recipe", "bilstm", *(f"--set={setting}" for setting in sets)]
        print(printable(f"Next: vad {shlex.join(words)} --labels FILE"))


def fetch(
    folder: Annotated[str, Argument(metavar="FOLDER", help="It may hold other recipes' already.")],
    recipe: options.RecipeName = None,
    models: Annotated[
        list[str] | None,
        Option("--model", metavar="URI", help="A trained model's folder; repeatable."),
    ] = None,
    settings: options.Sets = None,
    form: options.Form = Format.table,
) -> None:
    """Download a recipe's models into a folder, for machines with no network."""
    with ShownProgress() as progress:
        done = api.fetch(
            folder, recipe=recipe, model=models or (), settings=settings or (), progress=progress
        )
    if form is Format.json:
        print_json(asdict(done))
    elif form is Format.csv:
        print_rows([asdict(done)], list(asdict(done)), form)
    elif not done.models:
        print("There is nothing to fetch: the encoder downloads no weights.")
    else:
        print(printable(f"{done.folder} holds {', '.join(done.models)}."))
        print("Copy it to the other machine, and set these there, with the path that it then has:")
        for name, value in done.environment.items():
            if sys.platform == "win32":
                print(printable(f"  $env:{name} = '{value}'"))
            else:
                print(printable(f"  export {name}={shlex.quote(value)}"))


def copies(
    store: options.StoreAt,
    out: Annotated[str, Argument(metavar="OUT", help="A new folder or s3:// prefix.")],
    camera: options.Cameras = None,
    since: options.Since = None,
    until: options.Until = None,
    recipe: Annotated[
        str | None, Option(metavar="NAME|FILE", help="That made them.", show_default="bilstm")
    ] = None,
    model: Annotated[str | None, Option(metavar="NAME|URI", help="Or this model's.")] = None,
    settings: options.Sets = None,
    form: options.Form = Format.table,
) -> None:
    """Write the small copies that a recipe such as bilstm has made, as MP4 files."""
    written = api.copies(
        store,
        out,
        recipe=recipe,
        model=model,
        settings=settings or (),
        camera=camera or (),
        since=since,
        until=until,
    )
    if form is not Format.table:
        print_rows([asdict(copy) for copy in written], list(asdict(written[0])), form)
        return
    small, source = sum(c.copy_bytes for c in written), sum(c.source_bytes for c in written)
    print(
        f"{wording.count(len(written), 'file')} in {printable(out)}: {wording.size(small)}, "
        f"{small / source:.0%} of the sources' {wording.size(source)}."
    )
