"""The commands `review`, `search`, `report` and `export`."""

from contextlib import suppress
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from vad import wording
from vad.api import review as api
from vad.cli import options
from vad.cli.output import Format, note, print_rows, printable
from vad.cli.progress import ConsoleProgress

if TYPE_CHECKING:
    from vad.review.search import SearchResult


class VerdictChoice(StrEnum):
    real = "real"
    false = "false"
    unmarked = "unmarked"
    any = "any"


VerdictOption = Annotated[
    VerdictChoice | None,
    Option(
        metavar="real|false|unmarked|any",
        help="Select only events with this verdict.",
        show_default="all but those marked false",
    ),
]


def review(
    store: options.StoreLocation,
    recipe: options.EventsRecipe = None,
    models: options.Models = None,
    port: Annotated[
        int,
        Option(
            min=0, max=65535, help="Serve the page on this port. With 0, any free port is taken."
        ),
    ] = 0,
    open_it: Annotated[bool, Option("--open", help="Open the page in your browser.")] = False,
) -> None:
    """Watch, judge, search and export events in a page that only this machine can reach."""
    with api.review(store, recipe=recipe, model=models or (), port=port) as page:
        print(page.url, flush=True)
        note("Open that address in a browser, and keep it to yourself. Ctrl-C stops it.")
        if open_it:
            typer.launch(page.url)
        with suppress(KeyboardInterrupt):
            page.wait()


def search(
    store: options.StoreLocation,
    text: Annotated[
        str | None,
        Argument(metavar="[TEXT]", help='The sentence to search for, as in "a white van".'),
    ] = None,
    image: Annotated[
        str | None, Option(metavar="FILE", help="Search for footage that is like this image.")
    ] = None,
    event: Annotated[
        str | None, Option(metavar="ID", help="Search for footage that is like this event.")
    ] = None,
    track: Annotated[
        str | None,
        Option(metavar="ID", help="Search every camera for visits that are like this track."),
    ] = None,
    objects: Annotated[
        list[str] | None,
        Option(
            "--object",
            metavar="NAME",
            help="Find only the visits of this object: person, vehicle, animal, item or unknown. "
            "Alone, it lists them in order of time. Repeatable.",
        ),
    ] = None,
    camera: options.Cameras = None,
    since: options.Since = None,
    until: options.Until = None,
    limit: Annotated[int, Option(min=1, max=10_000, metavar="N", help="Show this many hits.")] = 20,
    form: options.OutputFormat = Format.table,
) -> None:
    """Find the footage that is most like a sentence, a picture, an event or a visit.

    It compares clothes and shape, and does no face recognition.
    """
    index, found = api.find(
        store, text, image, event, limit, camera or (), since, until, track, objects or ()
    )
    rows = [hit.row(index.store.zone) for hit in found.hits]
    is_listing = [text, image, event, track] == [None] * 4
    if form is not Format.table:
        print_rows(rows, api.HIT_COLUMNS, form)
    elif rows:
        _print_hits(rows)
    for line in [_describe_hits(found, is_listing, bool(objects or track)), *found.notes]:
        (print if form is Format.table else note)(printable(line))


def _print_hits(rows: list[dict[str, Any]]) -> None:
    """Print the hits as a table, without the columns that are empty."""
    shown = [
        {
            "#": rank,
            "likeness": None if row["score"] is None else f"{row['score']:.3f}",
            "camera": row["camera"],
            "starts": row["starts_at"],
            "length": wording.duration(row["duration_s"]),
            "file": row["path"].removeprefix(f"{row['camera']}/"),
            "peak": wording.offset(row["peak_s"]),
            "object": row["label"],
            "track": row["track_id"],
        }
        for rank, row in enumerate(rows, 1)
    ]
    print_rows(shown, [name for name in shown[0] if any(row[name] for row in shown)], Format.table)


def _describe_hits(found: "SearchResult", is_listing: bool, is_of_visits: bool) -> str:
    """A sentence that says what the hits were chosen from."""
    if not found.hits:
        return f"No {'such visits' if is_of_visits else 'stored frames'} in that selection."
    if is_listing and found.visits > len(found.hits):
        return f"These are the first of {found.visits:,} visits; --limit shows more."
    if is_listing:
        return f"{wording.count(found.visits, 'visit')}."
    counts = {"stored frame": found.frames, "visit": found.visits}
    compared = " and ".join(wording.count(n, noun) for noun, n in counts.items() if n)
    return f"These are the nearest of {compared}, whether or not any shows it."


def report(
    store: options.StoreLocation,
    out: Annotated[str, Argument(metavar="OUT.html", help="The file to write, on disk or in S3.")],
    camera: options.Cameras = None,
    since: options.Since = None,
    until: options.Until = None,
    label: options.Labels = None,
    objects: options.Objects = None,
    zone: options.Zones = None,
    kind: options.Kinds = None,
    min_score: options.MinScore = 0.0,
    verdict: VerdictOption = None,
    limit: Annotated[
        int, Option(min=0, metavar="N", help="Take this many events, or all with 0.")
    ] = 30,
    recipe: options.EventsRecipe = None,
    models: options.Models = None,
) -> None:
    """Write one HTML file with the coverage and the top events, to send on."""
    done = api.report(
        store,
        out,
        limit=limit,
        camera=camera or (),
        since=since,
        until=until,
        label=label or (),
        object=objects or (),
        zone=zone or (),
        kind=kind or (),
        min_score=min_score,
        verdict=verdict,
        recipe=recipe,
        model=models or (),
    )
    print(
        printable(
            f"{done.file}: {wording.count(done.events, 'event')}, {wording.size(done.size_bytes)}."
        )
    )
    if done.remaining:
        print(f"{wording.count(done.remaining, 'more event')}; --limit 0 takes all.")
    for line in done.notes:
        print(printable(line))


def export(
    store: options.StoreLocation,
    out: Annotated[
        str, Argument(metavar="OUT", help="A new folder or s3:// prefix for the clips.")
    ],
    event: Annotated[
        list[str] | None, Option(metavar="ID", help="Export this event. Repeatable.")
    ] = None,
    track: Annotated[
        list[str] | None,
        Option(metavar="ID", help="Export this track's whole visit. Repeatable."),
    ] = None,
    camera: options.Cameras = None,
    since: options.Since = None,
    until: options.Until = None,
    label: options.Labels = None,
    objects: options.Objects = None,
    zone: options.Zones = None,
    kind: options.Kinds = None,
    min_score: options.MinScore = 0.0,
    verdict: VerdictOption = None,
    limit: Annotated[
        int | None,
        Option(
            min=0,
            metavar="N",
            help="Take this many events, or all with 0.",
            show_default="20, or all with --verdict real",
        ),
    ] = None,
    pad: Annotated[
        str | None,
        Option(
            metavar="LENGTH",
            help="Add this much before and after, as in 30s.",
            show_default="5s for events",
        ),
    ] = None,
    recipe: options.EventsRecipe = None,
    models: options.Models = None,
    form: options.OutputFormat = Format.table,
) -> None:
    """Cut clips of events or, given only --camera, --since and --until, of all that time."""
    with ConsoleProgress() as progress:
        done = api.export(
            store,
            out,
            event=event or (),
            track=track or (),
            limit=limit,
            pad=pad,
            progress=progress,
            camera=camera or (),
            since=since,
            until=until,
            label=label or (),
            object=objects or (),
            zone=zone or (),
            kind=kind or (),
            min_score=min_score,
            verdict=verdict,
            recipe=recipe,
            model=models or (),
        )
    say = print if form is Format.table else note
    if done.rows and form is not Format.table:
        print_rows(done.rows, list(done.rows[0]), form)
    if clips := {row["clip"]: row["playable"] for row in done.rows}:
        say(
            printable(f"{wording.count(len(clips), 'clip')} in {done.folder}, listed in clips.csv:")
        )
    for clip, playable in clips.items():
        say(f"  {clip}, and {playable} for any player" if playable else f"  {clip}")
    for line in [*done.notes, *(f"Not exported: {failure}" for failure in done.failures)]:
        say(printable(line))
    raise typer.Exit(1 if done.failures else 0)
