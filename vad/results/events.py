"""Reads results for a selection of cameras and times."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from vad.archive.placement import Place
from vad.archive.selection import Selection
from vad.catalog.selection import Choice, choose
from vad.errors import InputError
from vad.results.problems import hours_of, skimmed
from vad.results.runs import last_run_began
from vad.results.verdicts import with_verdicts
from vad.store import paths, schemas
from vad.store.ledger import Ledger
from vad.store.sql import Scope, run_sql
from vad.store.store import Store


@dataclass(frozen=True)
class RankedEvents:
    events: pa.Table  # With times in the store's zone.
    remaining: int  # That match too, beyond the limit.
    undated: int  # Left out because a range of time cannot judge them.
    # What an empty list rests on:
    times: str | None
    new_since: datetime | None
    scored_hours: float
    unscored_videos: int
    skimmed: str | None
    outdated_videos: int  # Scored under the same name, but before its settings or past changed.
    thresholds: dict[str, float]  # By recipe.


def select_videos(store: Store, selection: Selection, ledger: Ledger | None = None) -> Choice:
    records = list(ledger or Ledger(store))
    cameras = selection.camera_names([record.place for record in records])
    return choose([record for record in records if record.is_wanted], selection, cameras)


def select_events(
    store: Store,
    selection: Selection,
    recipe: str | None = None,
    labels: Sequence[str] = (),
    min_score: float = 0.0,
    limit: int | None = None,
    only_new: bool = False,
    once: bool = True,
    ledger: Ledger | None = None,
) -> RankedEvents:
    table = read_events(store, recipe)
    ledger = ledger or Ledger(store)
    if once and not recipe:
        table = _without_triaged(_without_reranked(store, table), ledger)
    if labels:
        meant = spelt_right(labels, store, table["label"].to_pylist())
        table = table.filter(pc.field("label").isin(meant))
    table = table.filter(pc.field("score") >= pa.scalar(min_score, pa.float32()))
    choice = select_videos(store, selection, ledger)
    if began := last_run_began(store, recipe) if only_new else None:
        rows = table.select(["recipe", "spans"]).to_pylist()
        table = table.filter(pa.array([_is_new(r, ledger, began) for r in rows], pa.bool_()))
    unknown = {record.video_id for record in choice.undated}
    undated = sum(video_id in unknown for video_id in table["video_id"].to_pylist())
    if selection.cameras or selection.has_times:
        places = {record.video_id: record.place for record in choice.chosen}
        rows = table.select(["spans", "starts_at", "ends_at"]).to_pylist()
        matches = [is_selected(row, places, selection) for row in rows]
        table = table.filter(pa.array(matches, pa.bool_()))
    shown = table.slice(0, limit or None)
    names = [name for name in store.recipe_names() if recipe in (None, name)]
    readable = [record for record in choice.chosen if record.status != "unreadable"]
    scored = [r for r in readable if any(n in r.scorings and r.scorings[n].settings for n in names)]
    recipes = {name: store.read_json(paths.recipe(name)) for name in names}
    outdated = {
        record.video_id
        for record in scored
        for name, scoring in record.scorings.items()
        if name in recipes and scoring.settings
        if not record.is_scored_with(name, recipes[name]["keys"]["scores"])
    }
    return RankedEvents(
        events=with_verdicts(_in_zone(shown, store), store, ledger),
        remaining=len(table) - len(shown),
        undated=undated,
        times=selection.describe_times(),
        new_since=began and began.astimezone(store.zone).replace(microsecond=0),
        scored_hours=hours_of(scored),
        unscored_videos=len(readable) - len(scored),
        skimmed=skimmed(record.fullest_pass(names) for record in scored),
        outdated_videos=len(outdated),
        thresholds={name: its["threshold"] for name, its in recipes.items()},
    )


def select_rows(store: Store, selection: Selection, sql: str) -> pa.Table:
    if not selection.cameras and not selection.has_times:
        return run_sql(store, sql)
    video_ids = [record.video_id for record in select_videos(store, selection).chosen]
    event_ids = select_events(store, selection, once=False).events["event_id"].to_pylist()
    return run_sql(store, sql, Scope(video_ids, event_ids, selection.since, selection.until))


def _is_new(event: dict[str, Any], ledger: Ledger, since: datetime) -> bool:
    """Also if it has only grown."""
    return any(
        burst.found_at >= since.timestamp() and span["start_s"] <= burst.peak_s <= span["end_s"]
        for span in event["spans"]
        if (scoring := ledger[span["video_id"]].scorings.get(event["recipe"]))
        for burst in scoring.bursts
    )


def is_selected(event: dict[str, Any], places: dict[str, Place], selection: Selection) -> bool:
    touched = [places[span["video_id"]] for span in event["spans"] if span["video_id"] in places]
    if not touched or event["starts_at"] is None:
        return bool(touched)
    uncertainty_s = max(place.may_be_later_s for place in touched)
    return selection.overlaps(
        event["starts_at"].timestamp(), event["ends_at"].timestamp() + uncertainty_s
    )


def read_events(store: Store, recipe: str | None) -> pa.Table:
    """Ranked, best first; of one recipe, or else of all."""
    names = store.recipe_names()
    if recipe is not None and recipe not in names:
        known = f"it has {', '.join(names)}" if names else "it has not been scored"
        raise InputError(f"{store.root}: no results of a recipe named {recipe!r}; {known}")
    files = [paths.events(name) for name in names if recipe in (None, name)]
    tables = [store.read_table(path) for path in files if store.has(path)]
    table = pa.concat_tables(tables) if tables else schemas.EVENTS.empty_table()
    return table.take(pc.sort_indices(table, [("score", "descending")]))


def _without_reranked(store: Store, events: pa.Table) -> pa.Table:
    """A model that learnt from verdicts holds its base's events again, in a better order."""
    for name in store.recipe_names():
        if base := store.read_json(paths.recipe(name))["detector"].get("base"):
            rows = events.select(["recipe", "spans"]).to_pylist()
            own = {repr(row["spans"]) for row in rows if row["recipe"] == name}
            is_kept = [row["recipe"] != base or repr(row["spans"]) not in own for row in rows]
            events = events.filter(pa.array(is_kept, pa.bool_()))
    return events


def _without_triaged(events: pa.Table, ledger: Ledger) -> pa.Table:
    """Where `default` has since found the same, an event of `quick` adds nothing."""
    if "quick" not in events["recipe"].to_pylist():
        return events

    def is_found_again(span: dict[str, Any]) -> bool:
        full = ledger[span["video_id"]].scorings.get("default")
        bursts = full.bursts if full else []
        return any(b.start_s < span["end_s"] and span["start_s"] < b.end_s for b in bursts)

    rows = events.select(["recipe", "spans"]).to_pylist()
    is_kept = [r["recipe"] != "quick" or not any(map(is_found_again, r["spans"])) for r in rows]
    return events.filter(pa.array(is_kept, pa.bool_()))


def _in_zone(table: pa.Table, store: Store) -> pa.Table:
    local = pa.timestamp("us", store.zone.key)
    fields = [f.with_type(local) if f.type == schemas.INSTANT else f for f in table.schema]
    return table.cast(pa.schema(fields))


def spelt_right(wanted: Sequence[str], store: Store, in_use: Iterable[str]) -> list[str]:
    """A misspelt label is an error, since an empty list would read as a quiet night."""
    known = set(in_use)
    for name in store.recipe_names():
        known |= set(store.read_json(paths.recipe(name))["labels"])
    found = []
    for label in wanted:
        if not (matches := [other for other in known if other.casefold() == label.casefold()]):
            close = difflib.get_close_matches(label, known, n=1)
            hint = (
                f"did you mean {close[0]!r}?" if close else f"there are {', '.join(sorted(known))}"
            )
            raise InputError(f"no label named {label!r}; {hint}")
        found += matches
    return found
