"""Reads the ranked events, and runs SQL, for a selection of cameras and times."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from vad.archive.selection import Selection
from vad.errors import InputError
from vad.events.merge import Span
from vad.results.duplicates import without_duplicates
from vad.results.filter import EventFilter, filter_events, label_of, select_videos
from vad.results.problems import describe_skipping, hours_of
from vad.results.runs import last_run_began
from vad.results.verdicts import VerdictMatcher, verdicts_in_force
from vad.store import paths, schemas
from vad.store.ledger import Ledger
from vad.store.sql import Scope, run_sql
from vad.store.store import Store
from vad.store.verdicts import Verdict, VerdictLog


@dataclass(frozen=True)
class RankedEvents:
    """The events that were asked for, with what a reader needs to interpret a short list."""

    events: pa.Table  # Best first, with times in the store's zone and a `verdict` column.
    classified: set[str]  # The ids of those whose label comes from a verdict.
    remaining: int  # How many more match, beyond the limit.
    undated: int  # How many were left out of a range of time because their time is not known.
    times: str | None  # The range that was asked for, in words.
    new_since: datetime | None
    scored_hours: float
    unscored_videos: int
    skimmed: str | None  # How much footage was skipped, in words.
    outdated_videos: int  # Scored under the same name, but before its settings or past changed.
    thresholds: dict[str, float]  # By recipe.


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


def select_events(
    store: Store,
    selection: Selection,
    recipe: str | None = None,
    labels: Sequence[str] = (),
    min_score: float = 0.0,
    limit: int | None = None,
    only_new: bool = False,
    keeps_duplicates: bool = False,
    ledger: Ledger | None = None,
) -> RankedEvents:
    """The events of one recipe or, if none is named, of all, with each event listed once."""
    table = read_events(store, recipe)
    ledger, verdicts = ledger or Ledger(store), VerdictLog(store)
    names = [name for name in store.recipe_names() if recipe in (None, name)]
    recipes = {name: store.read_json(paths.recipe(name)) for name in names}
    if not recipe and not keeps_duplicates:
        table = without_duplicates(table, recipes, ledger)
    rows = _event_rows(table, VerdictMatcher(verdicts_in_force(verdicts, ledger)))

    # The selection is applied apart, to count the undated events that a range of time leaves out.
    anywhere = EventFilter(Selection(selection.zone), labels, min_score)
    rows = filter_events(rows, anywhere, store, ledger, verdicts)
    choice = select_videos(ledger, selection)
    began = last_run_began(store, recipe) if only_new else None
    if began:
        rows = [row for row in rows if _is_new(row, ledger, began)]
    undated_videos = {record.video_id for record in choice.undated}
    undated = sum(row.video_id in undated_videos for row in rows)
    rows = filter_events(rows, EventFilter(selection), store, ledger, verdicts)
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
    video_ids = [record.video_id for record in select_videos(ledger, selection).chosen]
    events = select_events(store, selection, keeps_duplicates=True, ledger=ledger).events
    scope = Scope(video_ids, events["event_id"].to_pylist(), selection.since, selection.until)
    return run_sql(store, sql, scope)


def read_events(store: Store, recipe: str | None) -> pa.Table:
    """The published events of one recipe, or else of all, best first."""
    names = store.recipe_names()
    if recipe is not None and recipe not in names:
        known = f"it has {', '.join(names)}" if names else "it has not been scored"
        raise InputError(f"{store.root}: no results of a recipe named {recipe!r}; {known}")
    files = [paths.events(name) for name in names if recipe in (None, name)]
    tables = [store.read_table(path) for path in files if store.has(path)]
    table = pa.concat_tables(tables) if tables else schemas.EVENTS.empty_table()
    return table.take(pc.sort_indices(table, [("score", "descending")]))


def _event_rows(table: pa.Table, matcher: VerdictMatcher) -> list[_EventRow]:
    rows = []
    for position, row in enumerate(table.drop(["heat", "box", "reason"]).to_pylist()):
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
                verdict=matcher.deciding(spans, row["video_id"], row["peak_s"]),
                unix_range=starts_at and (starts_at.timestamp(), row["ends_at"].timestamp()),
            )
        )
    return rows


def _is_new(event: _EventRow, ledger: Ledger, since: datetime) -> bool:
    """Whether any part of the event was first found after that time."""
    return any(
        burst.found_at >= since.timestamp() and span.start_s <= burst.peak_s <= span.end_s
        for span in event.spans
        if (scoring := ledger[span.video_id].scorings.get(event.recipe))
        for burst in scoring.bursts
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
