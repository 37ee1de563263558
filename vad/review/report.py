"""One HTML file to send on, which needs nothing else."""

import base64
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePosixPath

import jinja2

from vad import wording
from vad.errors import InputError, VadError
from vad.fs import storage_for
from vad.results.status import store_status
from vad.review.library import Filter, Library
from vad.review.overview import caveats, title_of
from vad.review.pictures import Pictures
from vad.review.sighting import Sighting
from vad.review.strips import Strips
from vad.threads import map_in_threads

PAGE = Path(__file__).with_name("page")
MOST_LISTED = 200  # Of gaps, and of files with a problem.


@dataclass(frozen=True)
class Reported:
    file: str
    events: int
    remaining: int
    size_bytes: int


def write_report(
    library: Library, results: str | None, wanted: Filter, limit: int | None, out: str
) -> Reported:
    store, storage = library.store, storage_for(out)
    uri = storage.resolve(out)
    if PurePosixPath(uri).suffix.lower() not in (".html", ".htm"):  # So no source is written over.
        raise InputError(f"{out}: give the report a name that ends in .html")
    events, status = library.events(results, wanted), store_status(store, wanted.selection)
    shown = events[: limit or None]
    with Pictures(store) as pictures:
        thumbnails = list(map_in_threads(lambda e: _thumbnail(library, pictures, e), shown))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PAGE), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {
        "duration": wording.duration,
        "offset": wording.offset,
        "count": wording.count,
        "clock": _clock,
    }
    false = Filter(wanted.selection, wanted.labels, wanted.min_score, "false")
    text = environment.get_template("report.html").render(
        title=title_of(store),
        made_at=datetime.now(store.zone),
        results=results,
        wanted=wanted,
        status=status,
        hours=sum(camera.hours for camera in status.cameras),
        problems=[problem for problem in status.problems if problem.kind != "not video"],
        most_listed=MOST_LISTED,
        glance=Strips(library).draw(results, wanted.selection),
        caveats=caveats(library.videos(wanted.selection), results)
        + [
            f"{gap.camera} silent for {wording.duration(gap.duration_s)}"
            for gap in status.gaps
            if gap.is_open
        ],
        events=[(e, e.row(store.zone), t) for e, t in zip(shown, thumbnails, strict=True)],
        total=len(events),
        hidden=len(library.events(results, false)) if wanted.verdict == "not-false" else 0,
    )
    storage.write(uri, data := text.encode(), scratch=uri.rpartition("/")[0])
    return Reported(uri, len(shown), len(events) - len(shown), len(data))


def _clock(time: datetime | None) -> str:
    """With its offset around a change of the clocks, when it could be either of two."""
    if not time:
        return ""
    near = (datetime.fromtimestamp(time.timestamp() + s, time.tzinfo) for s in (-7200, 7200))
    is_plain = len({other.utcoffset() for other in near}) == 1
    return (time.replace(tzinfo=None) if is_plain else time).isoformat(" ", "seconds")


def _thumbnail(library: Library, pictures: Pictures, event: Sighting) -> str | None:
    try:
        jpeg = pictures.thumbnail(library.record(event.video_id), event.peak_s, event.box)
    except VadError:
        return None
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
