"""How summaries, status and events read on the screen."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import TYPE_CHECKING

from vad import wording
from vad.cli.output import Format, note, print_json, print_rows, printable

if TYPE_CHECKING:
    from vad.stages.select import Selection
    from vad.stages.summary import Problem, Status, Summary

MOST_SKIPPED_SHOWN = 100  # A recorder may keep a snapshot beside every clip.
ORDER = ["not finished", "unreadable", "partial", "warning", "not video"]


def print_summary(summary: Summary, form: Format) -> None:
    if form is Format.json:
        print_json(asdict(summary))
        return
    if form is Format.csv:
        row = asdict(summary)
        print_rows([row], list(row), form)
        return
    store = printable(shlex.quote(summary.store))
    print(
        f"{wording.count(summary.videos, 'video')}, {_hours(summary.hours)} of footage. "
        f"This run decoded {_hours(summary.decoded_hours)} and scored "
        f"{wording.count(summary.scored_videos, 'video')} in {wording.duration(summary.elapsed_s)}."
    )
    skipped = [problem for problem in summary.problems if problem.kind == "not video"]
    others = [problem for problem in summary.problems if problem.kind != "not video"]
    _print_problems(others + skipped[:MOST_SKIPPED_SHOWN])
    if (hidden := len(skipped) - MOST_SKIPPED_SHOWN) > 0:
        print(f"  and {hidden:,} more that are not video: vad status {store}")
    if summary.exit_code == 1:
        print("Some footage was not scanned. Run again to finish it.")
    if summary.events is None:
        print(f"Next: vad score {store}")
    else:
        print(f"{wording.count(summary.events, 'event')} found: vad events {store}")


def print_status(status: Status, form: Format) -> None:
    from vad.stages.summary import CameraStatus

    if form is Format.json:
        print_json(asdict(status))
        return
    columns = [field.name for field in fields(CameraStatus)]
    print_rows([asdict(camera) for camera in status.cameras], columns, form)
    if form is Format.table:
        _print_problems(status.problems)


def print_events(selection: Selection, form: Format) -> None:
    events = selection.events.to_pylist()
    if form is not Format.table:
        print_rows(events, selection.events.column_names, form)
    elif events:
        several_recipes = len({event["recipe"] for event in events}) > 1
        rows = [
            {
                "#": rank,
                "score": f"{event['score']:.2f}",
                **({"recipe": event["recipe"]} if several_recipes else {}),
                "label": event["label"],
                "camera": event["camera"],
                "file": event["path"].removeprefix(f"{event['camera']}/"),
                "from": wording.offset(event["start_s"]),
                "peak": wording.offset(event["peak_s"]),
                "length": wording.duration(event["duration_s"])
                + (f", {len(event['spans'])} files" if len(event["spans"]) > 1 else ""),
                "reason": event["reason"],
            }
            for rank, event in enumerate(events, 1)
        ]
        print_rows(rows, list(rows[0]), form)
    else:
        print("No events. `vad status` shows what has been scanned and scored.")
    if selection.remaining:
        say = print if form is Format.table else note
        say(f"{wording.count(selection.remaining, 'more event')}; --limit 0 shows all.")


def _print_problems(problems: Sequence[Problem]) -> None:
    for problem in sorted(problems, key=lambda problem: ORDER.index(problem.kind)):
        cause = f"{problem.kind}: {problem.cause}" if problem.cause else f"skipped: {problem.kind}"
        print(printable(f"  {problem.path}: {cause}"))


def _hours(hours: float) -> str:
    exact = f" ({wording.duration(hours * 3600)})" if 0 < hours < 0.1 else ""
    return f"{hours:,.2f} hours{exact}"
