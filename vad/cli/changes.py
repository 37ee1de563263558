"""The command `changes`."""

from typing import Annotated, Any

from typer import Option

from vad import wording
from vad.api import changes as api
from vad.cli import options
from vad.cli.output import Format, note, print_rows, printable
from vad.cli.progress import ConsoleProgress


def changes(
    store: options.StoreLocation,
    camera: Annotated[
        str | None,
        Option(metavar="NAME", help="Search this camera. It is needed if the store has several."),
    ] = None,
    zone: Annotated[
        str | None, Option(metavar="NAME", help="Search this zone of the camera.")
    ] = None,
    area: Annotated[
        str | None,
        Option(
            metavar="X0,Y0,X1,Y1",
            help="Search this rectangle. Give two corners as shares of the picture, from its top "
            "left, as in 0.1,0.5,0.4,0.9.",
        ),
    ] = None,
    since: options.Since = None,
    until: options.Until = None,
    stay: Annotated[
        str | None,
        Option(
            metavar="LENGTH",
            help="List only the changes that last this long, as in 5m.",
            show_default="15s",
        ),
    ] = None,
    out: Annotated[
        str | None,
        Option(metavar="FOLDER", help="Write the before and after pictures to this new folder."),
    ] = None,
    form: options.OutputFormat = Format.table,
) -> None:
    """Find when something was left in an area, taken from it or changed in it."""
    with ConsoleProgress() as progress:
        found = api.find_changes(store, camera, zone, area, since, until, stay, out, progress)
    if form is not Format.table:
        rows = [{column: row[column] for column in api.COLUMNS} for row in found.rows]
        print_rows(rows, api.COLUMNS, form)
    elif found.rows:
        shown = [
            {
                "#": number,
                "last before": _when(row, "before"),
                "first after": _when(row, "after"),
                "box": ",".join(f"{edge:.2f}" for edge in row["box"].values()),
                "what": row["reason"],
            }
            for number, row in enumerate(found.rows, 1)
        ]
        print_rows(shown, list(shown[0]), form)
    count = wording.count(len(found.rows), "lasting change") if found.rows else "No lasting change"
    lines = [f"{count} in the {wording.duration(found.searched_s)} of footage searched."]
    if not found.rows:
        lines.append("A change in its first seconds, or too near its end to last, would not show.")
    if out and found.rows:
        lines.append(f"The pictures are in {out}.")
    for line in lines + found.notes:
        (print if form is Format.table else note)(printable(line))


def _when(row: dict[str, Any], side: str) -> Any:
    """The time of a row's frame, or its place in its file if that is undated."""
    return row[f"{side}_at"] or f"{row[f'{side}_path']} at {wording.offset(row[f'{side}_s'])}"
