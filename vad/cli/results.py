"""The commands `events`, `status` and `query`."""

from typing import Annotated

from typer import Argument, Option

from vad.api import results as api
from vad.api.arguments import open_selection
from vad.cli import options
from vad.cli.output import Format, print_rows
from vad.cli.summaries import print_events, print_status


def events(
    store: options.StoreLocation,
    camera: options.Cameras = None,
    since: options.Since = None,
    until: options.Until = None,
    label: options.Labels = None,
    objects: options.Objects = None,
    zones: options.Zones = None,
    kinds: options.Kinds = None,
    verdict: Annotated[
        str, Option(metavar="real|false|unmarked|any", help="Select only events with this verdict.")
    ] = "any",
    min_score: options.MinScore = 0.0,
    sort: Annotated[
        str, Option(metavar="score|time", help="Put the highest score or the earliest event first.")
    ] = "score",
    limit: Annotated[
        int, Option(min=0, metavar="N", help="Show this many events, or all with 0.")
    ] = 50,
    new: Annotated[
        bool, Option("--new", help="Show only the events that the last run found.")
    ] = False,
    recipe: Annotated[
        str | None, Option(metavar="NAME", help="Show only this recipe's events.")
    ] = None,
    models: options.Models = None,
    form: options.OutputFormat = Format.table,
) -> None:
    """List the events, with the highest score first."""
    from vad.registry.recipes import results_name
    from vad.results.events import select_events
    from vad.results.filter import EventFilter, resolve_verdict

    opened, selection = open_selection(store, camera or (), since, until)
    name = results_name(opened, recipe, models or ())
    wanted = EventFilter(
        selection,
        label or (),
        min_score,
        resolve_verdict(verdict),
        objects=objects or (),
        zones=zones or (),
        kinds=kinds or (),
    )
    print_events(select_events(opened, wanted, name, limit, new, sort), min_score, form)


def status(
    store: options.StoreLocation,
    camera: options.Cameras = None,
    since: options.Since = None,
    until: options.Until = None,
    form: options.OutputFormat = Format.table,
) -> None:
    """Show each camera's coverage and gaps, and every file with a problem."""
    print_status(api.status(store, camera=camera or (), since=since, until=until), form)


def query(
    store: options.StoreLocation,
    sql: Annotated[str, Argument(metavar="SQL", help="The query, as in 'FROM events LIMIT 5'.")],
    camera: options.Cameras = None,
    since: options.Since = None,
    until: options.Until = None,
    form: options.OutputFormat = Format.table,
) -> None:
    """Run a DuckDB query over the tables, such as videos, timelines, events and verdicts."""
    from vad.results.events import select_rows

    result = select_rows(*open_selection(store, camera or (), since, until), sql)
    print_rows(result.to_pylist(), result.column_names, form)
