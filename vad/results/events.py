"""Reads the ranked events, and runs SQL, for a selection of cameras and times."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from vad import wording
from vad.archive.selection import Selection
from vad.catalog.camera_timeline import dated_pieces
from vad.catalog.catalog import recording_order
from vad.errors import InputError
from vad.events.merge import Span
from vad.objects.labels import UNKNOWN
from vad.results.duplicates import without_duplicates
from vad.results.filter import (
    EventFilter,
    count_without_objects,
    filter_events,
    label_of,
    select_videos,
)
from vad.results.objects import describe_lacking
from vad.results.problems import describe_skipping, hours_of
from vad.results.runs import last_run_began
from vad.results.verdicts import VerdictMatcher, subject_of, verdicts_in_force
from vad.store import paths, schemas
from vad.store.events import stored_events
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.sql import Scope, run_sql
from vad.store.store import Store
from vad.store.verdicts import Verdict, VerdictLog


@dataclass(frozen=True)
class RankedEvents:
    """The events that were asked for, with what a reader needs to interpret a short list."""

    events: pa.Table  # In order, with times in the store's zone and a `verdict` column.
    classified: set[str]  # The ids of those whose label comes from a verdict.
    remaining: int  # How many more match, beyond the limit.
    undated: int  # How many were left out of a range of time because their time is not known.
    unnamed: int  # How many were left out of a choice of objects because theirs is unknown.
    videos_without_objects: int  # Counted only if the filter needs objects.
    times: str | None  # The range that was asked for, in words.
    new_since: datetime | None
    scored_hours: float
    unscored_videos: int
    skimmed: str | None  # How much footage was skipped, in words.
    outdated_videos: int  # Scored under the same name, but before its settings or past changed.
    thresholds: dict[str, float]  # By recipe.

    def object_notes(self) -> list[str]:
        """Sentences on what a choice of objects or zones may have missed."""
        notes = []
        if self.unnamed:
            events = wording.count(self.unnamed, "event")
            notes.append(
                f"Left out: {events} whose object could not be named; add --object unknown."
            )
        if self.videos_without_objects:
            notes.append(describe_lacking(self.videos_without_objects))
        return notes


@dataclass
class _EventRow:
    """A row of the `events` table, as the filter takes it."""

    position: int
    event_id: str
    recipe: str
    video_id: str
    spans: list[Span]
    score: float | None
    label: str | None
    verdict: Verdict | None
    unix_range: tuple[float, float] | None
    kind: str | None
    zone: str | None
    objects: Sequence[str]
    track_id: str | None


def select_events(
    store: Store,
    wanted: EventFilter | Selection,
    recipe: str | None = None,
    limit: int | None = None,
    only_new: bool = False,
    sort: str = "score",
    keeps_duplicates: bool = False,
    ledger: Ledger | None = None,
) -> RankedEvents:
    """The events of one recipe or, if none is named, of all, with each event listed once."""
    if (order := sort.strip().lower()) not in ("score", "time"):
        raise InputError(f"--sort: should be score or time, not {sort!r}")
    wanted = EventFilter(wanted) if isinstance(wanted, Selection) else wanted
    table, selection = read_events(store, recipe), wanted.selection
    ledger, verdicts = ledger or Ledger(store), VerdictLog(store)
    names = [name for name in store.recipe_names() if recipe in (None, name)]
    recipes = {name: store.read_json(paths.recipe(name)) for name in names}
    if not recipe and not keeps_duplicates:
        table = without_duplicates(table, recipes, ledger)
    every_row = _event_rows(table, VerdictMatcher(verdicts_in_force(verdicts, ledger)))
    began = last_run_began(store, recipe) if only_new else None

    def passing(test: EventFilter) -> list[_EventRow]:
        rows = filter_events(every_row, test, store, ledger, verdicts, recipe)
        return [row for row in rows if not began or _is_new(row, ledger, began)]

    rows, choice = passing(wanted), select_videos(ledger, selection)
    undated = unnamed = 0
    if undated_videos := {record.video_id for record in choice.undated}:
        anywhere = passing(replace(wanted, selection=Selection(selection.zone)))
        undated = sum(row.video_id in undated_videos for row in anywhere)
    if wanted.objects:
        unnamed = len(passing(replace(wanted, objects=[*wanted.objects, UNKNOWN]))) - len(rows)
    if order == "time":
        rows.sort(key=lambda row: _time_order(row, ledger))
    shown = rows[: limit or None]

    readable = [record for record in choice.chosen if record.status != "unreadable"]
    scored = [record for record in readable if any(map(record.has_results, names))]
    outdated = {
        record.video_id
        for record in scored
        for name in names
        if record.has_results(name)
        if not record.is_scored_with(name, recipes[name]["keys"]["scores"])
    }
    return RankedEvents(
        events=_as_listed(table, shown, store),
        classified={row.event_id for row in shown if row.verdict and row.verdict.label},
        remaining=len(rows) - len(shown),
        undated=undated,
        unnamed=unnamed,
        videos_without_objects=count_without_objects(wanted, store, ledger, recipe),
        times=selection.describe_times(),
        new_since=began and began.astimezone(store.zone).replace(microsecond=0),
        scored_hours=hours_of(scored),
        unscored_videos=len(readable) - len(scored),
        skimmed=describe_skipping(record.fullest_pass(names) for record in scored),
        outdated_videos=len(outdated),
        thresholds={name: stored["threshold"] for name, stored in recipes.items()},
    )


def select_rows(store: Store, selection: Selection, sql: str) -> pa.Table:
    """The result of a query that sees only the selected videos and events."""
    if not selection.cameras and not selection.has_times:
        return run_sql(store, sql)
    ledger = Ledger(store)
    chosen = select_videos(ledger, selection).chosen
    offsets_s = {record.video_id: _selected_offsets_s(record, selection) for record in chosen}
    events = select_events(store, selection, keeps_duplicates=True, ledger=ledger).events
    scope = Scope(offsets_s, events["event_id"].to_pylist(), selection.since, selection.until)
    return run_sql(store, sql, scope)


def _selected_offsets_s(record: VideoRecord, selection: Selection) -> tuple[float, float]:
    """The offsets between which a selected video lies in the range of time."""
    since, until = selection.unix_range
    pieces = [piece for piece in dated_pieces(record) if piece.overlaps(since, until)]
    if not pieces or record.place.may_be_later_s:
        return -math.inf, math.inf
    first, last = pieces[0].within(since, until), pieces[-1].within(since, until)
    is_to_its_end = until >= record.place.time_at(record.duration_s or 0.0)
    return first.start_s, math.inf if is_to_its_end else last.end_s


def read_events(store: Store, recipe: str | None) -> pa.Table:
    """The published events of one recipe, or else of all, best first."""
    names = store.recipe_names()
    if recipe is not None and recipe not in names:
        known = f"it has {', '.join(names)}" if names else "it has not been scored"
        raise InputError(f"{store.root}: no results of a recipe named {recipe!r}; {known}")
    table = stored_events(store, [recipe] if recipe else names)
    return table.take(pc.sort_indices(table, [("score", "descending")]))


def _event_rows(table: pa.Table, matcher: VerdictMatcher) -> list[_EventRow]:
    rows = []
    for position, row in enumerate(table.drop(["heat", "reason"]).to_pylist()):
        spans, starts_at = [Span(**span) for span in row["spans"]], row["starts_at"]
        rows.append(
            _EventRow(
                position=position,
                event_id=row["event_id"],
                recipe=row["recipe"],
                video_id=row["video_id"],
                spans=spans,
                score=row["score"],
                label=row["label"],
                verdict=matcher.deciding(spans, row["video_id"], row["peak_s"], subject_of(row)),
                unix_range=starts_at and (starts_at.timestamp(), row["ends_at"].timestamp()),
                kind=row["kind"],
                zone=row["zone"],
                objects=row["objects"],
                track_id=row["track_id"],
            )
        )
    return rows


def _time_order(event: _EventRow, ledger: Ledger) -> tuple[object, ...]:
    """A sort key that puts dated events first, and then the rest by camera and file."""
    if event.unix_range:
        return False, event.unix_range
    first = event.spans[0]
    record = ledger[first.video_id]
    return True, record.place.camera, recording_order(record), first.start_s


def _is_new(event: _EventRow, ledger: Ledger, since: datetime) -> bool:
    """Whether any part of the event was first found after that time."""
    return any(
        burst.found_at >= since.timestamp() and span.start_s <= burst.peak_s <= span.end_s
        for span in event.spans
        if (scoring := ledger[span.video_id].scorings.get(event.recipe))
        for burst in scoring.bursts
        if burst.zone_and_track == (event.zone, event.track_id)
    )


def _as_listed(table: pa.Table, rows: list[_EventRow], store: Store) -> pa.Table:
    """These rows of the table, with their verdicts, and with times in the store's zone."""
    table = table.take(pa.array([row.position for row in rows], pa.int64()))
    local = pa.timestamp("us", store.zone.key)
    fields = [f.with_type(local) if f.type == schemas.INSTANT else f for f in table.schema]
    table = table.cast(pa.schema(fields))
    labels = pa.array(map(label_of, rows), schemas.TEXT)
    table = table.set_column(table.schema.get_field_index("label"), "label", labels)
    decisions = [row.verdict.decision if row.verdict else None for row in rows]
    return table.append_column("verdict", pa.array(decisions, schemas.TEXT))
