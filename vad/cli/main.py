"""The `vad` command."""

from __future__ import annotations

import io
import logging
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer
from typer import Argument, Option
from typer.core import TyperGroup

from vad.api import scanning as api
from vad.api.arguments import open_part
from vad.cli import inputs, keeping, looking, options, train
from vad.cli.output import Format, note, print_rows
from vad.cli.progress import ShownProgress
from vad.cli.reports import print_events, print_outlook, print_status, print_summary
from vad.cli.verbose import show_log
from vad.errors import InputError, VadError

if TYPE_CHECKING:
    from vad.scan.summary import Summary

FORGIVING = "some files may be unreadable"


class _Commands(TyperGroup):
    """Takes --verbose after a command's name as well as before it."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for command in self.commands.values():
            command.params += [option for option in self.params if option.name == "verbose"]


app = typer.Typer(
    cls=_Commands, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"vad {version('vad')}")
        raise typer.Exit


@app.callback()
def _vad(
    _: Annotated[bool, Option("--version", callback=_show_version, help="Show it.")] = False,
    verbose: Annotated[
        bool,
        Option(
            "--verbose",
            callback=show_log,
            expose_value=False,
            help="Log each step, and every error's traceback.",
        ),
    ] = False,
) -> None:
    """Anomaly timelines and ranked events for CCTV archives."""


@app.command()
def demo(folder: Annotated[str, Argument(metavar="[DIR]")] = "vad-demo") -> None:
    """Render a small archive with one odd event, scan it and print what was found."""
    from vad.synthetic.demo import PLANTED

    with ShownProgress() as progress:
        summary = api.demo(folder, progress=progress)
    print_summary(summary, Format.table)
    print(f"\nPlanted: {PLANTED}\n")
    events(summary.store)
    raise typer.Exit(summary.exit_code)


@app.command("extract", help="The first half of a scan: store frames and motion.")
@app.command("scan", help="Find the events in an archive. A rerun does only what is missing.")
def scan_or_extract(
    context: typer.Context,
    source: options.Source,
    store: options.StoreAt,
    camera: options.Cameras = None,
    since: options.Since = None,
    until: options.Until = None,
    dry_run: options.DryRun = False,
    cameras_file: options.CamerasFile = None,
    timezone: options.Timezone = None,
    recipe: options.RecipeName = None,
    models: options.Models = None,
    settings: options.Sets = None,
    fps: options.Fps = None,
    settle: options.Settle = "0",
    retry_unreadable: options.Retry = False,
    rescore: options.Rescore = False,
    upgrade: options.Upgrade = False,
    cpus: options.Cpus = None,
    gpus: options.Gpus = None,
    form: options.Form = Format.table,
) -> None:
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
        print_outlook(api.dry_run(source, store, scores, **given), form)
        return
    with ShownProgress() as given["progress"]:
        summary = (api.scan if scores else api.extract)(source, store, **given)
    again = [f"--recipe={recipe}"] * bool(recipe) + [f"--model={model}" for model in models or ()]
    _finish(context, summary, form, again + [f"--set={setting}" for setting in settings or ()])


@app.command()
def score(
    context: typer.Context,
    store: options.StoreAt,
    camera: options.Cameras = None,
    since: options.Since = None,
    until: options.Until = None,
    cameras_file: options.CamerasFile = None,
    recipe: options.RecipeName = None,
    models: options.Models = None,
    settings: options.Sets = None,
    rescore: options.Rescore = False,
    upgrade: options.Upgrade = False,
    cpus: options.Cpus = None,
    gpus: options.Gpus = None,
    form: options.Form = Format.table,
) -> None:
    """The second half of a scan: make timelines and events. Needs no footage."""
    with ShownProgress() as progress:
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


for command in (looking.review, looking.search, looking.report, looking.export):
    app.command()(command)
app.command()(keeping.watch)
app.command()(keeping.prune)
app.command()(train.train)
app.command()(train.evaluate)
app.command("import")(inputs.import_features)
app.command()(inputs.copies)
app.command()(inputs.fetch)


@app.command()
def events(
    store: options.StoreAt,
    camera: options.Cameras = None,
    since: options.Since = None,
    until: options.Until = None,
    label: options.Labels = None,
    min_score: options.MinScore = 0.0,
    limit: Annotated[int, Option(min=0, help="How many to show; 0 for all.")] = 50,
    new: Annotated[bool, Option("--new", help="Only those that the last run found.")] = False,
    recipe: Annotated[str | None, Option(metavar="NAME", help="Only this recipe's.")] = None,
    models: options.Models = None,
    form: options.Form = Format.table,
) -> None:
    """List events, best first."""
    from vad.registry.recipes import results_name
    from vad.results.events import select_events

    part = open_part(store, camera or (), since, until)
    name = results_name(part[0], recipe, models or ())
    print_events(select_events(*part, name, label or (), min_score, limit, new), min_score, form)


@app.command()
def status(
    store: options.StoreAt,
    camera: options.Cameras = None,
    since: options.Since = None,
    until: options.Until = None,
    form: options.Form = Format.table,
) -> None:
    """Show each camera's coverage and gaps, and every file with a problem."""
    print_status(api.status(store, camera=camera or (), since=since, until=until), form)


@app.command()
def query(
    store: options.StoreAt,
    sql: Annotated[str, Argument(metavar="SQL")],
    camera: options.Cameras = None,
    since: options.Since = None,
    until: options.Until = None,
    form: options.Form = Format.table,
) -> None:
    """Run DuckDB SQL over the tables: videos, timelines, events, verdicts, frames and more."""
    from vad.results.events import select_rows

    result = select_rows(*open_part(store, camera or (), since, until), sql)
    print_rows(result.to_pylist(), result.column_names, form)


@app.command()
def recipe(
    name: Annotated[str, Argument(metavar="[NAME|FILE]")] = "default", settings: options.Sets = None
) -> None:
    """Print a whole recipe, prompts included, to save and edit."""
    import yaml

    from vad.recipe import load_recipe

    filled_by_training: Any = {"name": True, "detector": {"classes", "weights"}}
    loaded = load_recipe(name, settings or ())
    tree = loaded.model_dump(mode="json", exclude=filled_by_training)
    tree = {key: value for key, value in tree.items() if value is not None}
    print(yaml.safe_dump(tree, sort_keys=False, allow_unicode=True, width=100), end="")


def _finish(
    context: typer.Context, summary: Summary, form: Format, recipe_options: Sequence[str] = ()
) -> NoReturn:
    print_summary(summary, form, recipe_options)
    is_forgiven = context.obj == FORGIVING and summary.exit_code == 3 and not summary.read_nothing
    raise typer.Exit(0 if is_forgiven else summary.exit_code)


def main(arguments: Sequence[str] | None = None, mode: str | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # A pipe on Windows could not hold every name.
    try:
        app(arguments, prog_name="vad", obj=mode)
    except VadError as error:
        logging.getLogger("vad").debug("The command failed", exc_info=True)
        note(f"vad: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
    except SystemExit as stop:
        if stop.code == 128 + signal.SIGINT:
            note("vad: stopped. Finished work is kept, and the same command carries on from there.")
        raise


def run_as_job(command: str) -> None:
    """For `jobs/`. Ray calls a job failed on any exit code but 0, which unreadable files
    should cause only with --strict, or if no other could be read."""
    arguments = [argument for argument in sys.argv[1:] if argument != "--strict"]
    main([command, *arguments], None if "--strict" in sys.argv else FORGIVING)
