"""The commands `review`, `search`, `report` and `export` as functions, and `mark`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Unpack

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
    from vad.review.item import ReviewItem
    from vad.review.report import ReportResult
    from vad.review.search import SearchResult
    from vad.review.web.server import ReviewServer

HIT_COLUMNS = [
    *("score", "camera", "starts_at", "ends_at", "peak_at", "duration_s"),
    *("path", "video_id", "start_s", "end_s", "peak_s", "spans"),
    *("track_id", "label", "box"),
]
EVENT_FILTERS = ("label", "object", "zone", "kind", "min_score", "verdict")
EXPORTED_EVENTS, PAD_S, LONGEST_PAD_S = 20, 5.0, 3600.0


class EventOptions(SelectionArguments, total=False):
    """Which events a command is about; by default, all but those marked false."""

    recipe: str | None
    model: Locations
    label: str | Sequence[str]
    object: str | Sequence[str]
    zone: str | Sequence[str]
    kind: str | Sequence[str]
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
    track: str | None = None,
    object: str | Sequence[str] = (),
    limit: int = 20,
    **selected: Unpack[SelectionArguments],
) -> pd.DataFrame:
    """The footage that is most like a sentence, a picture, an event or a track, best first.

    `object` keeps only the visits of such objects, and alone it lists them in order of time. A
    visit's `crop` is its best picture, as a JPEG. Search compares clothes and shape, and does no
    face recognition.
    """
    import pandas as pd

    from vad.review.pictures import pictures_of
    from vad.threads import map_in_threads

    index, found = find(store, text, image, event, limit, track=track, objects=object, **selected)
    for line in found.notes:
        warnings.warn(line, stacklevel=2)

    def row(hit: ReviewItem) -> dict[str, Any]:
        return hit.row(index.store.zone) | {"crop": pictures_of(index, hit).get("crop")}

    return pd.DataFrame(map_in_threads(row, found.hits), columns=[*HIT_COLUMNS, "crop"])


def find(
    store: Location,
    text: str | None,
    image: Location | None,
    event: str | None,
    limit: int,
    camera: str | Sequence[str] = (),
    since: Bound = None,
    until: Bound = None,
    track: str | None = None,
    objects: str | Sequence[str] = (),
) -> tuple[ReviewIndex, SearchResult]:
    """The store's index, and the hits and notes of a search in it."""
    from vad.results.filter import resolve_objects
    from vad.review.index import ReviewIndex
    from vad.review.search import Searcher, SearchScope, read_picture
    from vad.review.tracks import find_track

    labels = resolve_objects(listed(objects)) if objects else ()
    queries = sum(query is not None for query in (text, image, event, track))
    if queries > 1 or not (queries or labels):
        raise InputError(
            'give one of a sentence, as in "a white van", --image FILE, --event ID or --track ID; '
            "--object NAME works with any of them, or alone"
        )
    if limit < 1:
        raise InputError(f"--limit: should be 1 or more, not {limit}")
    opened, selection = open_selection(store, camera, since, until)
    index = ReviewIndex(opened)
    index.selected_timelines(selection)  # A misspelt camera is reported before the model loads.
    searcher, scope = Searcher(index), SearchScope(selection, limit, labels)
    if event is not None:
        return index, searcher.like(index.event(event), scope)
    if track is not None:
        return index, searcher.like_track(*find_track(index, track), scope)
    if image is not None:
        name = os.fspath(image)
        return index, searcher.by_picture(read_picture(name), name, scope)
    return index, searcher.by_object(scope) if text is None else searcher.by_text(text, scope)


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
    track: str | Sequence[str] = (),
    limit: int | None = None,
    pad: str | float | timedelta | None = None,
    progress: Progress | None = None,
    **which: Unpack[EventOptions],
) -> ExportResult:
    """Cut clips of events or visits or, given only a camera and two times, of all that time."""
    from vad.fs import new_folder
    from vad.progress import Progress
    from vad.review.export import Exporter, footage_between
    from vad.review.media.decoder import MediaDecoder
    from vad.review.tracks import find_track, item_of_track

    index, results, wanted = _open_index(store, which)
    folder, selection, notes = new_folder(os.fspath(out)), wanted.selection, list[str]()
    pad_s = None if pad is None else length_s("--pad", pad, 0, LONGEST_PAD_S)
    chooses_events = limit is not None or any(map(which.get, EVENT_FILTERS))
    if event or track:
        chosen = [index.event(event_id) for event_id in dict.fromkeys(listed(event))]
        visits = [item_of_track(*find_track(index, i)) for i in dict.fromkeys(listed(track))]
        index.attach_verdicts(visits)
        chosen += visits
    elif selection.cameras and selection.since and selection.until and not chooses_events:
        chosen, pad_s = footage_between(index, selection, notes), pad_s or 0.0
    else:
        events = index.events(results, wanted)
        notes += index.object_notes(results, wanted)
        if limit is None and wanted.verdict != "real":
            limit = EXPORTED_EVENTS
        chosen = events[: limit or None]
        if not chosen:
            cause = "no events to export; for plain footage give --camera, --since and --until"
            raise InputError(f"{cause}. {' '.join(notes)}" if notes else cause)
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
    from vad.results.filter import EventFilter, resolve_verdict
    from vad.review.index import ReviewIndex

    if unknown := set(which) - set(EventOptions.__annotations__):
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    verdict = resolve_verdict(which["verdict"]) if which.get("verdict") else "not-false"
    opened, selection = open_selection(
        store, which.get("camera", ()), which.get("since"), which.get("until")
    )
    index = ReviewIndex(opened)
    named = results_name(opened, which.get("recipe"), listed(which.get("model", ())))
    wanted = EventFilter(
        selection,
        listed(which.get("label", ())),
        which.get("min_score", 0.0),
        verdict,
        objects=listed(which.get("object", ())),
        zones=listed(which.get("zone", ())),
        kinds=listed(which.get("kind", ())),
    )
    return index, index.choose_recipe(named), wanted
