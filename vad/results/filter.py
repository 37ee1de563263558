"""The one filter of events, which `vad events`, the review page, the report and export all use."""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from vad.archive.camera_names import normalise_name
from vad.archive.placement import Place
from vad.archive.selection import Selection
from vad.archive.zones import parse_objects
from vad.catalog.selection import SelectedVideos, choose
from vad.errors import InputError
from vad.events.kinds import KINDS
from vad.events.merge import Span
from vad.results.objects import videos_without_objects
from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.store import Store
from vad.store.verdicts import Verdict

# For each value of `EventFilter.verdict`, the decisions that it lets through.
DECISIONS: dict[str | None, tuple[str | None, ...]] = {
    None: ("real", "false", None),
    "real": ("real",),
    "false": ("false",),
    "unmarked": (None,),
    "not-false": ("real", None),
}


@dataclass(frozen=True)
class EventFilter:
    """Which events a user asks for."""

    selection: Selection
    labels: Sequence[str] = ()
    min_score: float = 0.0
    verdict: str | None = None  # A key of `DECISIONS`.
    # These three are as the user typed them. An event must match one entry of each.
    objects: Sequence[str] = ()
    zones: Sequence[str] = ()
    kinds: Sequence[str] = ()


class Filterable(Protocol):
    """What the filter needs to know of an event."""

    spans: list[Span]
    score: float | None
    label: str | None  # The detector's. See `label_of`.
    verdict: Verdict | None
    kind: str | None
    zone: str | None
    objects: Sequence[str]

    @property
    def unix_range(self) -> tuple[float, float] | None:
        """When it starts and ends, or None if its footage is undated."""


E = TypeVar("E", bound=Filterable)


def label_of(event: Filterable) -> str | None:
    """The class that the event's verdict gives it, or else the detector's label."""
    if event.verdict and event.verdict.label:
        return event.verdict.label
    return event.label


def select_videos(ledger: Ledger, selection: Selection) -> SelectedVideos:
    """The scanned videos, split by whether they lie in the selection."""
    cameras = selection.camera_names([record.place for record in ledger])
    return choose([record for record in ledger if record.is_wanted], selection, cameras)


def filter_events(
    events: Sequence[E],
    wanted: EventFilter,
    store: Store,
    ledger: Ledger,
    verdicts: Iterable[Verdict],
    recipe: str | None = None,
) -> list[E]:
    """The events that pass the filter, in the same order. They are of one `recipe`, or of all."""
    if wanted.labels:
        labels = _resolve("label", wanted.labels, _known_labels(store, verdicts, events))
        events = [event for event in events if label_of(event) in labels]
    if wanted.kinds:
        kinds = _resolve_kinds(wanted.kinds)
        events = [event for event in events if event.kind in kinds]
    if wanted.objects:
        objects = set(resolve_objects(wanted.objects))
        events = [event for event in events if objects.intersection(event.objects)]
    count_without_objects(wanted, store, ledger, recipe)
    if wanted.zones:
        zones = _resolve_zones(wanted.zones, ledger, events)
        events = [event for event in events if event.zone in zones]
    if wanted.selection.cameras or wanted.selection.has_times:
        places = {r.video_id: r.place for r in select_videos(ledger, wanted.selection).chosen}
        events = [event for event in events if _is_selected(event, places, wanted.selection)]
    # Scores are stored in float32, where a score of 0.9 is a little under the float64 0.9.
    min_score, decisions = np.float32(wanted.min_score), DECISIONS[wanted.verdict]
    return [
        event
        for event in events
        if np.float32(event.score or 0.0) >= min_score
        if (event.verdict.decision if event.verdict else None) in decisions
    ]


def count_without_objects(
    wanted: EventFilter, store: Store, ledger: Ledger, recipe: str | None
) -> int:
    """How many selected videos lack the objects that the filter needs. It raises if all do."""
    if not wanted.objects and not wanted.zones:
        return 0
    records = select_videos(ledger, wanted.selection).chosen
    recipes = [recipe] if recipe else store.recipe_names()
    return videos_without_objects(
        store, records, recipes, "--object" if wanted.objects else "--zone"
    )


def _is_selected(event: Filterable, places: Mapping[str, Place], selection: Selection) -> bool:
    """Whether an event is in one of the selected videos, and in the selected range of time."""
    touched = [places[span.video_id] for span in event.spans if span.video_id in places]
    if not touched or not event.unix_range:
        return bool(touched)
    # Unrounded, an event that ends just as the range starts could fall on either side of it.
    starts, ends = (round(unix, 3) for unix in event.unix_range)
    return selection.overlaps(starts, ends + max(place.may_be_later_s for place in touched))


def given_labels(verdicts: Iterable[Verdict]) -> set[str]:
    """The classes that reviewers have typed."""
    return {verdict.label for verdict in verdicts if verdict.decision and verdict.label}


def _known_labels(
    store: Store, verdicts: Iterable[Verdict], events: Iterable[Filterable]
) -> set[str]:
    known = given_labels(verdicts) | {event.label for event in events if event.label}
    for name in store.recipe_names():
        known.update(store.read_json(paths.recipe(name))["labels"])
    return known


def resolve_objects(typed: Sequence[str]) -> tuple[str, ...]:
    """The labels that the values of --object name. An unknown one raises InputError."""
    try:
        return parse_objects(typed)
    except ValueError as error:
        raise InputError(f"--object: {error}") from error


def resolve_verdict(typed: str | None) -> str | None:
    """The `EventFilter.verdict` for a value of --verdict, or None if it lets every event pass."""
    word = "any" if typed is None else typed.strip().lower()
    if word not in ("real", "false", "unmarked", "any"):
        raise InputError(f"--verdict: should be real, false, unmarked or any, not {typed!r}")
    return None if word == "any" else word


def _resolve_kinds(typed: Sequence[str]) -> set[str]:
    words = (word.strip().lower() for text in typed for word in text.split(","))
    singular = [re.sub("ies$", "y", word).removesuffix("s") for word in words]
    return _resolve("kind", singular, KINDS)


def _resolve_zones(typed: Sequence[str], ledger: Ledger, events: Iterable[Filterable]) -> set[str]:
    zones = {zone for record in ledger for zone in record.place.zones}
    with_events = {event.zone for event in events if event.zone}
    found = _resolve("zone", typed, with_events | {zone.name for zone in zones})
    with_events |= {zone.name for zone in zones if zone.alert or zone.use == "watch"}
    if silent := found - with_events:
        name = min(silent)
        is_line = any(zone.line for zone in zones if zone.name == name)
        hint = "; `vad query` counts its `crossings`" if is_line else ""
        raise InputError(f"--zone: {name!r} has no alert, so it gives no events{hint}")
    return found


def _resolve(noun: str, typed: Sequence[str], known: Collection[str]) -> set[str]:
    """The known names that the user means, in any case and spacing.

    A misspelt name raises InputError, since an empty list would read as a quiet night.
    """
    found = set()
    for name in typed:
        wanted = normalise_name(name).split()
        matches = {other for other in known if normalise_name(other).split() == wanted}
        if not matches:
            hint = f"there are {', '.join(sorted(known)) or 'none'}"
            if close := difflib.get_close_matches(name, known, n=1):
                hint = f"did you mean {close[0]!r}?"
            raise InputError(f"no {noun} named {name!r}; {hint}")
        found |= matches
    return found
