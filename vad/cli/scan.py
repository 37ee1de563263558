"""The commands `scan`, `extract`, `score` and `demo`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer
from typer import Argument

from vad.api import scan as api
from vad.cli import options
from vad.cli.output import Format
from vad.cli.progress import ConsoleProgress
from vad.cli.results import events
from vad.cli.summaries import print_dry_run, print_summary

if TYPE_CHECKING:
    from vad.scan.summary import Summary

# As the context's object, it makes a run exit with 0 even if some of its files were unreadable.
ALLOW_UNREADABLE = "some files may be unreadable"
UNREADABLE_EXIT_CODE = 3


def demo(
    folder: Annotated[
        str, Argument(metavar="DIR", help="The folder to create the archive and the store in.")
    ] = "vad-demo",
) -> None:
    """Render a small archive with one unusual event, scan it and print what was found."""
    from vad.synthetic.demo import PLANTED

    with ConsoleProgress() as progress:
        summary = api.demo(folder, progress=progress)
    print_summary(summary, Format.table)
    print(f"\nPlanted: {PLANTED}\n")
    events(summary.store)
    raise typer.Exit(summary.exit_code)


def scan_or_extract(
    context: typer.Context,
    source: options.Source,
    store: options.StoreLocation,
    camera: options.Cameras = None,
    since: options.Since = None,
    until: options.Until = None,
    dry_run: options.DryRun = False,
    cameras_file: options.CamerasFile = None,
    timezone: options.Timezone = None,
    recipe: options.RecipeName = None,
    models: options.Models = None,
    settings: options.Settings = None,
    fps: options.Fps = None,
    settle: options.Settle = "0",
    retry_unreadable: options.Retry = False,
    rescore: options.Rescore = False,
    upgrade: options.Upgrade = False,
    cpus: options.Cpus = None,
    gpus: options.Gpus = None,
    form: options.OutputFormat = Format.table,
) -> None:
    """Run `scan` or `extract`, according to the name that the command was called by."""
    scores = context.info_name == "scan"
    given = api.RunOptions(
        camera=camera or (),
        since=since,
        until=until,
        cameras_file=cameras_file,
        timezone=timezone,
        recipe=recipe,
        model=models or (),
        settings=settings or (),
        fps=fps,
        retry_unreadable=retry_unreadable,
        rescore=rescore,
        settle=settle,
        upgrade=upgrade,
        cpus=cpus,
        gpus=gpus,
    )
    if dry_run:
        print_dry_run(api.dry_run(source, store, scores, **given), form)
        return
    with ConsoleProgress() as progress:
        given["progress"] = progress
        summary = (api.scan if scores else api.extract)(source, store, **given)
    recipe_options = [f"--recipe={recipe}"] if recipe else []
    recipe_options += [f"--model={model}" for model in models or ()]
    recipe_options += [f"--set={setting}" for setting in settings or ()]
    _finish(context, summary, form, recipe_options)


def score(
    context: typer.Context,
    store: options.StoreLocation,
    camera: options.Cameras = None,
    since: options.Since = None,
    until: options.Until = None,
    cameras_file: options.CamerasFile = None,
    recipe: options.RecipeName = None,
    models: options.Models = None,
    settings: options.Settings = None,
    rescore: options.Rescore = False,
    upgrade: options.Upgrade = False,
    cpus: options.Cpus = None,
    gpus: options.Gpus = None,
    form: options.OutputFormat = Format.table,
) -> None:
    """Make timelines and events from stored frames. This is the second half of a scan."""
    with ConsoleProgress() as progress:
        summary = api.score(
            store,
            camera=camera or (),
            since=since,
            until=until,
            cameras_file=cameras_file,
            recipe=recipe,
            model=models or (),
            settings=settings or (),
            rescore=rescore,
            upgrade=upgrade,
            cpus=cpus,
            gpus=gpus,
            progress=progress,
        )
    _finish(context, summary, form)


def _finish(
    context: typer.Context, summary: "Summary", form: Format, recipe_options: Sequence[str] = ()
) -> NoReturn:
    """Print the summary and exit. `recipe_options` go into the command that it suggests next."""
    print_summary(summary, form, recipe_options)
    is_partly_read = summary.exit_code == UNREADABLE_EXIT_CODE and not summary.read_nothing
    raise typer.Exit(0 if is_partly_read and context.obj == ALLOW_UNREADABLE else summary.exit_code)
