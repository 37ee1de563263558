"""Writes the report: one self-contained HTML file with the coverage and the top events."""

import base64
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path, PurePosixPath

import jinja2

from vad import wording
from vad.errors import InputError, VadError
from vad.fs import storage_for
from vad.objects.labels import LABELS
from vad.results.filter import EventFilter
from vad.results.status import store_status
from vad.review.counts import count_objects
from vad.review.index import ReviewIndex
from vad.review.item import ReviewItem
from vad.review.media.decoder import MediaDecoder
from vad.review.overview import caveats, title_of
from vad.review.pictures import pictures_of
from vad.review.strips import StripRenderer
from vad.threads import map_in_threads

PAGE = Path(__file__).with_name("page")
MOST_LISTED = 200  # The limit on the lists of gaps and of files with a problem.


@dataclass(frozen=True)
class ReportResult:
    """The report that was written, and how many events it shows."""

    file: str
    events: int
    remaining: int  # How many more events match, beyond the limit.
    size_bytes: int
    notes: list[str]  # On what a choice of objects or zones may have missed.


def write_report(
    index: ReviewIndex, recipe: str | None, wanted: EventFilter, limit: int | None, out: str
) -> ReportResult:
    store, storage = index.store, storage_for(out)
    uri = storage.resolve(out)
    # The suffix keeps a slip of the hand from overwriting a source file.
    if PurePosixPath(uri).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: give the report a name that ends in .html")
    events, status = index.events(recipe, wanted), store_status(store, wanted.selection)
    shown, notes = events[: limit or None], index.object_notes(recipe, wanted)
    with MediaDecoder(store) as decoder:
        pictures = list(map_in_threads(lambda event: _pictures(index, decoder, event), shown))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PAGE), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {
        "duration": wording.duration,
        "offset": wording.offset,
        "count": wording.count,
        "clock": _clock,
    }
    hidden = []
    if wanted.verdict == "not-false":
        hidden = index.events(recipe, replace(wanted, verdict="false"))
    silences = [
        f"{gap.camera} silent for {wording.duration(gap.duration_s)}"
        for gap in status.gaps
        if gap.is_open
    ]
    text = environment.get_template("report.html").render(
        title=title_of(store),
        made_at=datetime.now(store.zone),
        recipe=recipe,
        wanted=wanted,
        status=status,
        hours=sum(camera.hours for camera in status.cameras),
        problems=[problem for problem in status.problems if problem.kind != "not video"],
        most_listed=MOST_LISTED,
        chart=StripRenderer(index).draw(recipe, wanted.selection),
        caveats=caveats(index.videos(wanted.selection), recipe) + silences,
        events=[(e, e.row(store.zone), p) for e, p in zip(shown, pictures, strict=True)],
        counts=count_objects(index, recipe, wanted.selection),
        object_labels=LABELS,
        notes=notes,
        total=len(events),
        hidden=len(hidden),
    )
    data = text.encode()
    storage.write(uri, data, scratch=uri.rpartition("/")[0])
    return ReportResult(uri, len(shown), len(events) - len(shown), len(data), notes)


def _clock(time: datetime | None) -> str:
    """A time as text. Near a change of the clocks, where it may be ambiguous, it has its offset."""
    if not time:
        return ""
    near = (datetime.fromtimestamp(time.timestamp() + s, time.tzinfo) for s in (-7200, 7200))
    is_plain = len({other.utcoffset() for other in near}) == 1
    return (time.replace(tzinfo=None) if is_plain else time).isoformat(" ", "seconds")


def _pictures(index: ReviewIndex, decoder: MediaDecoder, event: ReviewItem) -> dict[str, str]:
    """The event's `pictures_of` and, unless they show a change, its "thumbnail", as data URIs."""
    jpegs = pictures_of(index, event)
    if "after" not in jpegs:
        draw = decoder.boxed_still if event.track_id else decoder.thumbnail
        with suppress(VadError):
            jpegs["thumbnail"] = draw(event.record, event.peak_s, event.box)
    return {
        name: f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
        for name, jpeg in jpegs.items()
    }
