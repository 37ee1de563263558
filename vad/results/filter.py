"""The one filter of events, which `vad events`, the review page, the report and export all use."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from vad.archive.placement import Place
from vad.archive.selection import Selection
from vad.catalog.selection import SelectedVideos, choose
from vad.errors import InputError
from vad.events.merge import Span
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


class Filterable(Protocol):
    """What the filter needs to know of an event."""

    spans: list[Span]
    score: float | None
    label: str | None  # The detector's. See `label_of`.
    verdict: Verdict | None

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
) -> list[E]:
    """The events that pass the filter, in the same order."""
    if wanted.labels:
        labels = _resolve_labels(wanted.labels, _known_labels(store, verdicts, events))
        events = [event for event in events if label_of(event) in labels]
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


def _resolve_labels(typed: Sequence[str], known: set[str]) -> set[str]:
    """The known labels that the user means, in any case.

    A misspelt label raises InputError, since an empty list would read as a quiet night.
    """
    found = set()
    for label in typed:
        matches = {other for other in known if other.casefold() == label.casefold()}
        if not matches:
            hint = f"there are {', '.join(sorted(known))}"
            if close := difflib.get_close_matches(label, known, n=1):
                hint = f"did you mean {close[0]!r}?"
            raise InputError(f"no label named {label!r}; {hint}")
        found |= matches
    return found
