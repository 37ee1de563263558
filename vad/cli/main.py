"""The `vad` program: it gathers the commands, and turns errors into messages and exit codes."""

import io
import logging
import signal
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer import Option

from vad.cli import (
    changes,
    copies,
    evaluate,
    import_features,
    models,
    prune,
    results,
    review,
    scan,
    train,
    watch,
)
from vad.cli.help import PlainHelpCommand, PlainHelpGroup
from vad.cli.output import note
from vad.cli.verbose import show_log
from vad.errors import InputError, VadError

# In the order in which `vad --help` lists them.
COMMANDS: dict[str, Callable[..., None]] = {
    "demo": scan.demo,
    "scan": scan.scan_or_extract,
    "extract": scan.scan_or_extract,
    "score": scan.score,
    "events": results.events,
    "status": results.status,
    "query": results.query,
    "review": review.review,
    "search": review.search,
    "changes": changes.changes,
    "report": review.report,
    "export": review.export,
    "watch": watch.watch,
    "prune": prune.prune,
    "train": train.train,
    "evaluate": evaluate.evaluate,
    "import": import_features.import_features,
    "copies": copies.copies,
    "recipe": models.recipe,
    "fetch": models.fetch,
}
# The help of the other commands is their function's docstring.
HELP = {
    "scan": "Find the events in an archive. A rerun does only what is missing.",
    "extract": "Decode footage into stored frames and motion. This is the first half of a scan.",
}


class _Commands(PlainHelpGroup):
    """The group of all commands. It takes --verbose after a command's name as well as before."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for command in self.commands.values():
            command.params += [option for option in self.params if option.name == "verbose"]


app = typer.Typer(
    cls=_Commands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"vad {version('vad')}")
        raise typer.Exit


@app.callback()
def _vad(
    _: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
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
    """Find anomalies in CCTV archives, as timelines and ranked events."""


for _name, _function in COMMANDS.items():
    app.command(_name, cls=PlainHelpCommand, help=HELP.get(_name))(_function)


def main(arguments: Sequence[str] | None = None, mode: str | None = None) -> None:
    """Run a command and exit. `mode` is passed to the command as its context's object."""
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
    """Run a command with this process's arguments, for a script in `jobs/`.

    Ray calls a job failed on any exit code but 0. So unreadable files give another code only
    with --strict, or if no file could be read.
    """
    arguments = [argument for argument in sys.argv[1:] if argument != "--strict"]
    main([command, *arguments], None if "--strict" in sys.argv else scan.ALLOW_UNREADABLE)
