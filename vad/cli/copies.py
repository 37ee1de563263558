"""The command `copies`."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from vad import wording
from vad.api import copies as api
from vad.cli import options
from vad.cli.output import Format, print_rows, printable


def copies(
    store: options.StoreLocation,
    out: Annotated[
        str, Argument(metavar="OUT", help="A new folder or s3:// prefix for the files.")
    ],
    camera: options.Cameras = None,
    since: options.Since = None,
    until: options.Until = None,
    recipe: Annotated[
        str | None,
        Option(metavar="NAME|FILE", help="The recipe that made the copies.", show_default="bilstm"),
    ] = None,
    model: Annotated[
        str | None, Option(metavar="NAME|URI", help="Write this trained model's copies instead.")
    ] = None,
    settings: options.Settings = None,
    form: options.OutputFormat = Format.table,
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
