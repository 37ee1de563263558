"""The commands `review`, `search`, `report` and `export`."""

from contextlib import suppress
from enum import StrEnum
from typing import Annotated

import typer
from typer import Argument, Option

from vad import wording
from vad.api import looking as api
from vad.cli import options
from vad.cli.output import Format, note, print_rows, printable
from vad.cli.progress import ShownProgress


class VerdictChoice(StrEnum):
    real = "real"
    false = "false"
    unmarked = "unmarked"
    any = "any"


VerdictOption = Annotated[
    VerdictChoice | None, Option(help="Only events so marked.", show_default="all but the false")
]


def review(
    store: options.StoreAt,
    recipe: options.Results = None,
    models: options.Models = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any that is free.")] = 0,
    open_it: Annotated[bool, Option("--open", help="Open it in your browser.")] = False,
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
    store: options.StoreAt,
    text: Annotated[str | None, Argument(metavar="[TEXT]", help='As in "a white van".')] = None,
    image: Annotated[str | None, Option(metavar="FILE", help="Or what is like a picture.")] = None,
    event: Annotated[str | None, Option(metavar="ID", help="Or what is like an event.")] = None,
    camera: options.Cameras = None,
    since: options.Since = None,
    until: options.Until = None,
    limit: Annotated[int, Option(min=1, max=10_000, help="How many hits.")] = 20,
    form: options.Form = Format.table,
) -> None:
    """Find the footage that is most like a sentence, a picture or an event."""
    opened, found = api.find(store, text, image, event, limit, camera or (), since, until)
    rows = [hit.row(opened.zone) for hit in found.hits]
    if form is not Format.table:
        print_rows(rows, api.HIT_COLUMNS, form)
    elif rows:
        any_dated = any(row["starts_at"] for row in rows)
        shown = [
            {
                "#": rank,
                "likeness": f"{row['score']:.3f}",
                "camera": row["camera"],
                **({"starts": row["starts_at"]} if any_dated else {}),
                "length": wording.duration(row["duration_s"]),
                "file": row["path"].removeprefix(f"{row['camera']}/"),
                "peak": wording.offset(row["peak_s"]),
            }
            for rank, row in enumerate(rows, 1)
        ]
        print_rows(shown, list(shown[0]), form)
    frames = wording.count(found.frames, "stored frame")
    nearest = f"These are the nearest of {frames}, whether or not any shows it."
    for line in [nearest if rows else "No stored frames in that selection.", *found.notes]:
        (print if form is Format.table else note)(printable(line))


def report(
    store: options.StoreAt,
    out: Annotated[str, Argument(metavar="OUT.html", help="A file, on disk or in S3.")],
    camera: options.Cameras = None,
    since: options.Since = None,
    until: options.Until = None,
    label: options.Labels = None,
    min_score: options.MinScore = 0.0,
    verdict: VerdictOption = None,
    limit: Annotated[int, Option(min=0, help="How many events; 0 for all.")] = 30,
    recipe: options.Results = None,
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


def export(
    store: options.StoreAt,
    out: Annotated[str, Argument(metavar="OUT", help="A new folder or s3:// prefix.")],
    event: Annotated[list[str] | None, Option(metavar="ID", help="This event; repeatable.")] = None,
    camera: options.Cameras = None,
    since: options.Since = None,
    until: options.Until = None,
    label: options.Labels = None,
    min_score: options.MinScore = 0.0,
    verdict: VerdictOption = None,
    limit: Annotated[
        int | None,
        Option(min=0, help="How many events; 0 for all.", show_default="20, or all the real"),
    ] = None,
    pad: Annotated[
        str | None,
        Option(metavar="LENGTH", help="Before and after, as in 30s.", show_default="5s for events"),
    ] = None,
    recipe: options.Results = None,
    models: options.Models = None,
    form: options.Form = Format.table,
) -> None:
    """Cut clips of events or, given only --camera, --since and --until, of all that time."""
    with ShownProgress() as progress:
        done = api.export(
            store,
            out,
            event=event or (),
            limit=limit,
            pad=pad,
            progress=progress,
            camera=camera or (),
            since=since,
            until=until,
            label=label or (),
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
