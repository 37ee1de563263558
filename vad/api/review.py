"""The commands `review`, `search`, `report` and `export` as functions, and `mark`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Unpack

from vad import wording
from vad.api.arguments import (
    Location,
    Locations,
    SelectionArguments,
    length_s,
    listed,
    open_selection,
)
from vad.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from vad.archive.selection import Bound
    from vad.progress import Progress
    from vad.results.filter import EventFilter
    from vad.review.export import ExportResult
    from vad.review.index import ReviewIndex
    from vad.review.report import ReportResult
    from vad.review.search import SearchResult
    from vad.review.web.server import ReviewServer
    from vad.store.store import Store

HIT_COLUMNS = [
    *("score", "camera", "starts_at", "ends_at", "peak_at", "duration_s"),
    *("path", "video_id", "start_s", "end_s", "peak_s", "spans"),
]
EXPORTED_EVENTS, PAD_S, LONGEST_PAD_S = 20, 5.0, 3600.0


class EventOptions(SelectionArguments, total=False):
    """Which events a command is about; by default, all but those marked false."""

    recipe: str | None
    model: Locations
    label: str | Sequence[str]
    min_score: float
    verdict: str | None


def review(
    store: Location, *, recipe: str | None = None, model: Locations = (), port: int = 0
) -> ReviewServer:
    """Serve the review page at the result's `url`, until it is closed."""
    from vad.review.web.server import ReviewServer

    index, results, _ = _open_index(store, {"recipe": recipe, "model": model})
    return ReviewServer(index, results if recipe or model else None, port)


def search(
    store: Location,
    text: str | None = None,
    *,
    image: Location | None = None,
    event: str | None = None,
    limit: int = 20,
    **selected: Unpack[SelectionArguments],
) -> pd.DataFrame:
    """The footage that is most like a sentence, a picture or an event, best first."""
    import pandas as pd

    opened, found = find(store, text, image, event, limit, **selected)
    for line in found.notes:
        warnings.warn(line, stacklevel=2)
    return pd.DataFrame([hit.row(opened.zone) for hit in found.hits], columns=HIT_COLUMNS)


def find(
    store: Location,
    text: str | None,
    image: Location | None,
    event: str | None,
    limit: int,
    camera: str | Sequence[str] = (),
    since: Bound = None,
    until: Bound = None,
) -> tuple[Store, SearchResult]:
    """The opened store, and the hits and notes of a search in it."""
    from vad.review.index import ReviewIndex
    from vad.review.search import Searcher, read_picture

    if [text, image, event].count(None) != 2:
        raise InputError('give one of a sentence, as in "a white van", --image FILE or --event ID')
    if limit < 1:
        raise InputError(f"--limit: should be 1 or more, not {limit}")
    opened, selection = open_selection(store, camera, since, until)
    index = ReviewIndex(opened)
    index.selected_timelines(selection)  # A misspelt camera is reported before the model loads.
    searcher = Searcher(index)
    if event is not None:
        return opened, searcher.like(index.event(event), selection, limit)
    if image is not None:
        name = os.fspath(image)
        return opened, searcher.by_picture(read_picture(name), name, selection, limit)
    return opened, searcher.by_text(text or "", selection, limit)


def mark(
    store: Location, event: str, verdict: str | None, *, label: str | None = None, note: str = ""
) -> None:
    """Mark an event "real" or "false", as the page does. None withdraws the verdict."""
    if verdict not in ("real", "false", None):
        raise InputError(f'a verdict is "real", "false" or None, not {verdict!r}')
    index = _open_index(store, {})[0]
    index.mark(index.event(event), verdict, label, note)  # type: ignore[arg-type]


def report(
    store: Location, out: Location, *, limit: int | None = 30, **which: Unpack[EventOptions]
) -> ReportResult:
    """Write one self-contained HTML file."""
    from vad.review.report import write_report

    return write_report(*_open_index(store, which), limit, os.fspath(out))


def export(
    store: Location,
    out: Location,
    *,
    event: str | Sequence[str] = (),
    limit: int | None = None,
    pad: str | float | timedelta | None = None,
    progress: Progress | None = None,
    **which: Unpack[EventOptions],
) -> ExportResult:
    """Cut clips of events or, given only a camera and two times, of all that time."""
    from vad.fs import new_folder
    from vad.progress import Progress
    from vad.review.export import Exporter, footage_between
    from vad.review.media.decoder import MediaDecoder

    index, results, wanted = _open_index(store, which)
    folder, selection, notes = new_folder(os.fspath(out)), wanted.selection, list[str]()
    pad_s = None if pad is None else length_s("--pad", pad, 0, LONGEST_PAD_S)
    chooses_events = limit is not None or any(map(which.get, ("label", "min_score", "verdict")))
    if event:
        chosen = [index.event(event_id) for event_id in dict.fromkeys(listed(event))]
    elif selection.cameras and selection.since and selection.until and not chooses_events:
        chosen, pad_s = footage_between(index, selection, notes), pad_s or 0.0
    else:
        events = index.events(results, wanted)
        if limit is None and wanted.verdict != "real":
            limit = EXPORTED_EVENTS
        chosen = events[: limit or None]
        if not chosen:
            raise InputError(
                "no events to export; for plain footage give --camera, --since and --until"
            )
        if selection.cameras and selection.has_times and not chooses_events:
            notes.append(
                "These are events. For all of a camera's footage, give --since and --until."
            )
        if rest := len(events) - len(chosen):
            notes.append(f"{wording.count(rest, 'more event')}; --limit 0 exports all.")
    progress = progress or Progress()
    progress.begin("Cutting", len(chosen), "clips")
    with MediaDecoder(index.store) as decoder:
        exporter = Exporter(index, decoder, folder, PAD_S if pad_s is None else pad_s)
        done = exporter.export(chosen, lambda: progress.advance(1))
    done.notes += notes
    return done


def _open_index(
    store: Location, which: EventOptions
) -> tuple[ReviewIndex, str | None, EventFilter]:
    """The store's index, the name of the results to use, and the filter of their events."""
    from vad.registry.recipes import results_name
    from vad.results.filter import EventFilter
    from vad.review.index import ReviewIndex

    if unknown := set(which) - set(EventOptions.__annotations__):
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if (verdict := which.get("verdict")) not in ("real", "false", "unmarked", "any", None):
        raise InputError(f"--verdict: should be real, false, unmarked or any, not {verdict!r}")
    opened, selection = open_selection(
        store, which.get("camera", ()), which.get("since"), which.get("until")
    )
    index = ReviewIndex(opened)
    named = results_name(opened, which.get("recipe"), listed(which.get("model", ())))
    labels, min_score = listed(which.get("label", ())), which.get("min_score", 0.0)
    verdict = None if verdict == "any" else verdict or "not-false"
    return index, index.choose_recipe(named), EventFilter(selection, labels, min_score, verdict)
