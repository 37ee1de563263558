"""Prints the summary of a run or a dry run, a store's status, and the list of events."""

from __future__ import annotations

import shlex
from collections.abc import Container, Sequence
from dataclasses import asdict, fields
from itertools import groupby
from typing import TYPE_CHECKING, Any

from vad import wording
from vad.cli.output import Format, note, print_json, print_record, print_rows, printable

if TYPE_CHECKING:
    from vad.results.events import RankedEvents
    from vad.results.problems import Problem
    from vad.results.status import Gap, Status
    from vad.scan.dry_run import DryRun
    from vad.scan.summary import Summary

MOST_MINOR_SHOWN = 100  # A recorder may keep a snapshot beside every clip.
MOST_GAPS_SHOWN = 5  # For each camera. One that records on motion has thousands.
PROBLEM_ORDER = [
    "not finished",
    "forbidden",
    "archived",
    "unreadable",
    "partial",
    "warning",
    "left out",
    "not video",
]


def print_summary(summary: Summary, form: Format, recipe_options: Sequence[str] = ()) -> None:
    """Print what a run did. `recipe_options` go into the command that it suggests next."""
    if form is not Format.table:
        print_record(asdict(summary), form)
        return
    store = printable(shlex.quote(summary.store))
    print(
        f"{wording.count(summary.videos, 'video')}, {_hours(summary.hours)} of footage. "
        f"This run decoded {_hours(summary.decoded_hours)} and scored "
        f"{wording.count(summary.scored_videos, 'video')} in {wording.duration(summary.elapsed_s)}."
    )
    if summary.longest_skip_s:
        print(
            f"In {_hours(summary.skipped_hours)} it looked only at keyframes. The longest stretch "
            f"that it did not look at is {summary.longest_skip_s:.3g} s; what came and went within "
            "one is missed."
        )
    _print_zone(summary.timezone, summary.times)
    _print_problems(summary.problems, f"vad status {store}")
    if summary.unfinished:
        print("Some footage was not scanned. Run again to finish it.")
    elif summary.read_nothing:
        print("No file that this run tried could be read.")
    if summary.events is None:
        command = "train" if summary.awaits_training else "score"
        print(printable(f"Next: vad {shlex.join([command, summary.store, *recipe_options])}"))
    else:
        option = "--model" if summary.is_trained else "--recipe"
        recipe = "" if summary.recipe == "default" else f" {option} {summary.recipe}"
        print(f"{wording.count(summary.events, 'event')} found: vad events {store}{recipe}")


def print_dry_run(dry_run: DryRun, form: Format) -> None:
    from vad.scan.dry_run import CameraDryRun

    if form is Format.json:
        print_json(asdict(dry_run))
        return
    columns = [field.name for field in fields(CameraDryRun)]
    if form is Format.table and all(c.camera == c.found_as for c in dry_run.cameras):
        columns.remove("found_as")
    print_rows([asdict(camera) for camera in dry_run.cameras], columns, form)
    if form is Format.csv:
        return
    _print_zone(dry_run.timezone, dry_run.times)
    _print_problems(dry_run.problems, "add --format json")
    if not dry_run.hours_to_do:
        print("Nothing is left to decode.")
        return
    times = " to ".join(dict.fromkeys(map(wording.duration, dry_run.expected_s)))
    sizes = " to ".join(map(wording.size, dry_run.expected_bytes))
    free = "" if dry_run.free_bytes is None else f" ({wording.size(dry_run.free_bytes)} free)"
    print(
        f"To do: {_hours(dry_run.hours_to_do)}. From still to always busy footage, expect {times} "
        f"on {wording.count(dry_run.cpus, 'CPU')} and {sizes} of disk{free}."
    )


def print_status(status: Status, form: Format) -> None:
    from vad.results.status import CameraStatus

    if form is Format.json:
        print_json(asdict(status))
        return
    columns = [field.name for field in fields(CameraStatus)]
    print_rows([asdict(camera) for camera in status.cameras], columns, form)
    if form is Format.table:
        _print_zone(status.timezone)
        _print_gaps(status.gaps)
        _print_problems(status.problems)


def print_events(ranked: RankedEvents, min_score: float, form: Format) -> None:
    """Print the events, and then any reason why the list may be incomplete."""
    events = ranked.events.to_pylist()
    if form is not Format.table:
        print_rows(events, ranked.events.column_names, form)
    elif events:
        _print_event_table(events, ranked.classified)
    say = print if form is Format.table else note
    if not events or ranked.times:
        none = "No new events" if ranked.new_since else "No events"
        found = wording.count(len(events) + ranked.remaining, "event") if events else none
        asked = f", selected {ranked.times}" if ranked.times else ""
        say(f"{found} in {_hours(ranked.scored_hours)} of scored footage{asked}.")
    if ranked.new_since:
        say(f"Only events first found since {ranked.new_since}, when the last run began.")
    if not events and not ranked.scored_hours and not ranked.unscored_videos:
        say("`vad status` shows gaps, silent cameras and unreadable files.")
    if ranked.remaining:
        say(f"{wording.count(ranked.remaining, 'more event')}; --limit 0 shows all.")
    if ranked.undated:
        say(f"Left out: {wording.count(ranked.undated, 'event')} with no known time.")
    for sentence in ranked.object_notes():
        say(sentence)
    if ranked.unscored_videos:
        say(f"Not scored yet: {wording.count(ranked.unscored_videos, 'video')}; see `vad status`.")
    if ranked.skimmed:
        say(f"{ranked.skimmed}; a scan with the default recipe sees the rest.")
    if ranked.outdated_videos:
        videos = wording.count(ranked.outdated_videos, "video")
        renewal = "`vad score` with the same --recipe or --model renews them"
        say(f"Scored with earlier settings: {videos}; {renewal}.")
    threshold = max(ranked.thresholds.values(), default=0)
    if 0 < min_score < threshold:
        say(f"Events start at {threshold:g}. For weaker ones, score with a higher sensitivity.")


def _print_event_table(events: Sequence[dict[str, Any]], classified: Container[str]) -> None:
    """Print the events, without the columns that would be empty or all the same."""
    rows = [_event_row(n, e, e["event_id"] in classified) for n, e in enumerate(events, 1)]
    columns = list(rows[0])
    if len({event["recipe"] for event in events}) == 1:
        columns.remove("recipe")
    if all(event["kind"] == "anomaly" for event in events):
        columns.remove("kind")
    for column in ("objects", "zone", "starts", "verdict"):
        if not any(row[column] for row in rows):
            columns.remove(column)
    print_rows(rows, columns, Format.table)


def _event_row(rank: int, event: dict[str, Any], is_classified: bool) -> dict[str, Any]:
    """A row of the table. A label that the detector gave is shown as a mere resemblance."""
    is_change = event["zone"] and not event["track_id"]
    label, length = event["label"], wording.duration(event["duration_s"])
    is_certain = is_classified or is_change or label == "unusual"
    if len(event["spans"]) > 1:
        length += f", {len(event['spans'])} files"
    return {
        "#": rank,
        "score": f"{event['score']:.2f}",
        "recipe": event["recipe"],
        "kind": event["kind"],
        "label": label if is_certain else f"resembles {label}",
        "objects": ", ".join(event["objects"]),
        "camera": event["camera"],
        "zone": event["zone"],
        "starts": event["starts_at"],
        "length": length,
        "file": event["path"].removeprefix(f"{event['camera']}/"),
        "peak": wording.offset(event["peak_s"]),
        "verdict": event["verdict"],
        "reason": event["reason"],
        "id": event["event_id"],
    }


def _print_zone(zone: str, times: str | None = None) -> None:
    print(f"Time zone: {zone}. Selected {times}." if times else f"Time zone: {zone}.")


def _print_gaps(gaps: Sequence[Gap]) -> None:
    """List each camera's silence and its longest gaps, in order of time."""
    for camera, group in groupby(gaps, lambda gap: gap.camera):
        its_gaps = sorted(group, key=lambda gap: (not gap.is_open, -gap.duration_s))
        for gap in sorted(its_gaps[:MOST_GAPS_SHOWN], key=lambda gap: gap.starts_at):
            length, start, end = wording.duration(gap.duration_s), gap.starts_at, gap.ends_at
            if gap.is_open:
                what = f"silent: nothing in the {length} from {start}, while others recorded"
            else:
                what = f"gap: {length}, from {start} to {end}"
            print(printable(f"  {camera}: {what}"))
        if rest := its_gaps[MOST_GAPS_SHOWN:]:
            print(f"  and {wording.count(len(rest), 'shorter gap')}: add --format json")


def _print_problems(problems: Sequence[Problem], for_the_rest: str | None = None) -> None:
    """List the problems by kind. Every file that lost footage is named.

    If `for_the_rest` says how to see them all, a long list of minor problems is cut short.
    """
    for kind in PROBLEM_ORDER:
        alike = [problem for problem in problems if problem.kind == kind]
        is_minor = for_the_rest and kind in ("warning", "not video")
        shown = alike[:MOST_MINOR_SHOWN] if is_minor else alike
        for problem in shown:
            heading = "skipped: not video" if kind == "not video" else kind
            words = (problem.path, heading, problem.cause)
            print(printable(f"  {': '.join(filter(None, words))}"))
        if len(alike) > len(shown):
            print(f"  and {len(alike) - len(shown):,} more like these: {for_the_rest}")


def _hours(hours: float) -> str:
    exact = f" ({wording.duration(hours * 3600)})" if 0 < hours < 0.1 else ""
    return f"{hours:,.2f} hours{exact}"
