"""The command `prune`."""

import sys
from collections.abc import Callable
from dataclasses import asdict, fields
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from vad import wording
from vad.api import prune as api
from vad.cli import options
from vad.cli.output import Format, note, print_json, print_rows, printable

if TYPE_CHECKING:
    from vad.maintenance.prune import Spared

MOST_SPARED_SHOWN = 10  # For each camera.
NOT_FREED = "nothing is really freed or erased until a lifecycle rule expires the old versions"


def prune(
    store: options.StoreLocation,
    older_than: Annotated[
        str,
        Option(
            metavar="AGE", help="Prune footage that was recorded longer ago than this, as in 30d."
        ),
    ],
    everything: Annotated[
        bool,
        Option(
            "--everything", help="Also delete its scores, events, tracks, motion and embeddings."
        ),
    ] = False,
    camera: options.Cameras = None,
    trust_clocks: Annotated[
        bool,
        Option(
            "--trust-clocks",
            help="Go by the recording date alone, even for footage scanned recently.",
        ),
    ] = False,
    yes: Annotated[bool, Option("--yes", help="Delete without asking.")] = False,
    form: options.OutputFormat = Format.table,
) -> None:
    """Delete the stored pictures of old footage. It shows what it will delete, and asks first."""
    from vad.maintenance.prune import CameraPruning

    plan = api.plan_pruning(store, older_than, everything, camera or (), trust_clocks)
    summary = plan.summary
    say = print if form is Format.table else note
    rows = [asdict(camera) for camera in summary.cameras]
    if form is Format.csv or (rows and form is Format.table):
        print_rows(rows, [field.name for field in fields(CameraPruning)], form)
    total = {
        name: sum(row[name] for row in rows)
        for name in ("videos", "bytes", "recordings", "kept_videos")
    }
    if rows:
        what = "everything stored" if everything else "the stored pictures"
        say(
            f"To delete: {what} of {wording.count(total['videos'], 'video')} that ended before "
            f"{summary.before}: {wording.size(total['bytes'])}. Source archives are not touched."
        )
    else:
        say(f"Nothing to delete from before {summary.before}.")
    if count := total["recordings"]:
        say(f"That includes the only copy of {wording.count(count, 'recording')} of `vad watch`.")
    if count := total["kept_videos"]:
        say(f"Kept: the events marked real in {wording.count(count, 'video')}, with pictures.")
    if summary.undated:
        say(f"Kept: {wording.count(summary.undated, 'video')} of unknown age.")
    _say_spared(summary.spared, say)
    if rows and summary.keeps_deleted:
        say(f"The bucket is versioned, so {NOT_FREED}.")
    elif rows and summary.keeps_deleted is None:
        say(f"These credentials may not ask if the bucket is versioned. If it is, {NOT_FREED}.")
    sys.stdout.flush()
    if yes or (rows and sys.stdin.isatty() and typer.confirm("Delete it?", err=True)):
        plan.carry_out(note)
    if rows:
        say("Deleted." if summary.is_done else "Nothing was deleted; add --yes to delete it.")
    if form is Format.json:
        print_json(asdict(summary))


def _say_spared(spared: list["Spared"], say: Callable[[str], None]) -> None:
    """List the videos that are kept because their dates may be wrong."""
    if spared:
        say(
            f"Kept: {wording.count(len(spared), 'video')} dated before then but scanned since, as "
            "when a recorder's clock is reset. If the dates are right, add --trust-clocks."
        )
    for _, group in groupby(spared, lambda video: video.camera):
        videos = list(group)
        for video in videos[:MOST_SPARED_SHOWN]:
            say(printable(f"  {video.path}: ends {video.ends_at}, scanned {video.arrived_at}"))
        if rest := videos[MOST_SPARED_SHOWN:]:
            say(f"  and {len(rest):,} more of this camera: add --format json")
