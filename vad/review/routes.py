"""Answers the review page's questions."""

import shutil
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache, partial
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import quote
from zipfile import ZipFile

from vad.archive.selection import Selection
from vad.archive.zones import parse_polygon
from vad.errors import InputError, VadError
from vad.results.problems import problems_of
from vad.review import questions as ask
from vad.review.export import Exporter
from vad.review.library import Filter, Library
from vad.review.overview import caveats, title_of
from vad.review.pictures import Pictures
from vad.review.reels import Piece
from vad.review.search import Found, Searcher
from vad.review.sighting import Sighting, sighting_between
from vad.review.source import source_of
from vad.review.streaming import BLOCK_BYTES, Streams
from vad.review.strips import Strips
from vad.review.zones import draw_zone, movement_in, zones_of
from vad.threads import map_in_threads

PAGE_EVENTS, SEARCH_HITS, MOST_PROBLEMS = 50, 50, 200
CONTEXT_S, ONWARD_S, MOMENT_S, EXPORT_PAD_S = 10.0, 120.0, 5.0, 5.0
MOST_CURVE_FILES = 500


@dataclass(frozen=True)
class Reply:
    blocks: Iterable[bytes]
    media_type: str
    headers: dict[str, str] = field(default_factory=dict)
    status: HTTPStatus = HTTPStatus.OK


class Routes:
    def __init__(self, library: Library, results: str | None) -> None:
        self._library, self._store, self._results = library, library.store, results
        self._closing = ExitStack()
        self._pictures = self._closing.enter_context(Pictures(library.store))
        self._streams, self._strips, self._searcher = Streams(), Strips(library), Searcher(library)
        self._closing.callback(self._streams.close)
        self._coverage = lru_cache(8)(self._find_coverage)  # An open page keeps asking.

    def close(self) -> None:
        self._closing.close()

    def find(self, method: str, name: str) -> Callable[[Any, ExitStack], Any] | None:
        """An answer that is streamed leaves what must be closed afterwards on the stack."""
        routes: dict[tuple[str, str], tuple[type[ask.Question], Callable[..., Any]]] = {
            ("GET", "overview"): (ask.Filters, self._overview),
            ("GET", "events"): (ask.Listing, self._events),
            ("GET", "moment"): (ask.Moment, self._moment),
            ("GET", "window"): (ask.Window, self._window),
            ("GET", "others"): (ask.Place, self._others),
            ("GET", "thumbnail"): (ask.Thumbnail, self._thumbnail),
            ("GET", "still"): (ask.Place, self._still),
            ("GET", "play"): (ask.Play, self._play),
            ("GET", "zones"): (ask.Place, self._zones),
            ("POST", "zones"): (ask.Drawing, self._draw),
            ("POST", "movement"): (ask.Movement, self._movement),
            ("POST", "verdict"): (ask.Mark, self._mark),
            ("POST", "search"): (ask.Search, self._search),
            ("POST", "export"): (ask.Seen, self._export),
        }
        if (method, name) not in routes:
            return None
        kind, answer = routes[method, name]
        if name in ("play", "export"):
            return lambda given, closing: answer(kind.model_validate(given), closing)
        return lambda given, _: answer(kind.model_validate(given))

    def _selection(self, given: ask.Filters) -> Selection:
        return Selection.parse(
            self._store.zone, given.camera or (), given.since or None, given.until or None
        )

    def _results_of(self, given: ask.Filters | ask.Window) -> str | None:
        return self._library.results(given.results or self._results)

    def _overview(self, given: ask.Filters) -> dict[str, Any]:
        library, selection = self._library, self._selection(given)
        library.refresh()
        results = self._results_of(given)
        scope = replace(selection, cameras=tuple(selection.cameras))
        return self._coverage(results, scope, library.revision) | {
            "title": title_of(self._store),
            "zone": self._store.zone.key,
            "results": results,
            "all_events": len(library.all_events(results)),
            "all_results": self._store.recipe_names(),
            "cameras": sorted({reel.camera for reel in library.reels}),
            "labels": library.labels(results),
        }

    def _find_coverage(self, results: str | None, selection: Selection, _: int) -> dict[str, Any]:
        choice = self._library.videos(selection)
        problems = sorted(problems_of(choice.chosen), key=lambda problem: problem.kind == "warning")
        return asdict(self._strips.draw(results, selection)) | {
            "caveats": caveats(choice, results),
            "problems": [asdict(problem) for problem in problems[:MOST_PROBLEMS]],
            "more_problems": len(problems[MOST_PROBLEMS:]),
        }

    def _events(self, given: ask.Listing) -> dict[str, Any]:
        labels = [given.label] if given.label else []
        wanted = Filter(self._selection(given), labels, given.min_score, given.verdict)
        events = self._library.events(results := self._results_of(given), wanted)
        return {
            "total": len(events),
            "all": len(self._library.all_events(results)),
            "items": [_described(event) for event in events[given.offset :][:PAGE_EVENTS]],
        }

    def _moment(self, given: ask.Moment) -> dict[str, Any]:
        """Or, in a gap, the first after it."""
        reel = next((reel for reel in self._library.reels if reel.reel_id == given.reel), None)
        if not reel or not (piece := reel.next_footage(given.at)):
            raise InputError("this camera has no readable footage from then on")
        video_id, file = piece.record.video_id, reel.by_video[piece.record.video_id][0]
        since, until = piece.at - MOMENT_S * given.around, piece.at + MOMENT_S
        if not reel.is_dated:
            since, until = max(since, file.at), min(until, file.until)
        moment = sighting_between(reel, since, until, video_id, piece.start_s)
        self._library.judge([moment])
        context = (
            (piece.at - CONTEXT_S, piece.at + ONWARD_S) if reel.is_dated else (file.at, file.until)
        )
        return _described(moment) | {"context": context}

    def _window(self, given: ask.Window) -> dict[str, Any]:
        results = self._results_of(given)
        pieces = self._library.reel_of(given.video_id).footage(
            given.since, given.until, given.video_id
        )
        steps = list(map_in_threads(partial(self._steps, results), pieces[:MOST_CURVE_FILES]))
        return {
            "pieces": [
                vars(piece.span) | {"at": piece.at, "until": piece.until, "path": piece.record.path}
                for piece in pieces
            ],
            "steps": [step for its in steps for step in its],
            "threshold": self._library.threshold(results),
        }

    def _steps(self, results: str | None, piece: Piece) -> list[list[Any]]:
        """Each step's start and end on the reel, its score and its box."""
        rows, shift = [], piece.at - piece.start_s
        if scoring := piece.record.scorings.get(results or ""):
            with suppress(FileNotFoundError):
                table = self._store.read_columns(scoring.path, ["start_s", "end_s", "score", "box"])
                starts_s, ends_s = table["start_s"].to_numpy(), table["end_s"].to_numpy()
                rows = table.filter((ends_s > piece.start_s) & (starts_s < piece.end_s)).to_pylist()
        return [
            [
                row["start_s"] + shift,
                row["end_s"] + shift,
                row["score"],
                row["box"] and [*row["box"].values()],
            ]
            for row in rows
        ]

    def _others(self, given: ask.Place) -> list[dict[str, Any]]:
        own = self._library.reel_of(given.video_id)
        if not own.is_dated:
            raise InputError("this file has no known time, so no other camera can be matched to it")
        at, others = own.clock_at(given.video_id, given.time_s), []
        for reel in self._library.reels:
            if reel.is_dated and reel.camera != own.camera:
                piece = next(iter(reel.footage(at, at + 1)), None)
                place = (
                    {"video_id": piece.record.video_id, "time_s": piece.start_s} if piece else None
                )
                others.append(
                    {"camera": reel.camera, "reel": reel.reel_id, "at": at, "place": place}
                )
        return sorted(others, key=lambda other: not other["place"])

    def _thumbnail(self, given: ask.Thumbnail) -> Reply:
        jpeg = self._pictures.thumbnail(
            self._library.record(given.video_id), given.time_s, given.box
        )
        return Reply([jpeg], "image/jpeg")

    def _still(self, given: ask.Place) -> Reply:
        jpeg = self._pictures.still(self._library.record(given.video_id), given.time_s, given.side)
        return Reply([jpeg], "image/jpeg")

    def _play(self, given: ask.Play, closing: ExitStack) -> Reply:
        source = source_of(
            self._store, self._library.record(given.video_id), given.start_s, given.end_s
        )
        media_type, blocks = closing.enter_context(self._streams.open(source))
        return Reply(blocks, media_type)

    def _zones(self, given: ask.Place | ask.Drawing) -> list[dict[str, Any]]:
        return zones_of(self._library, given.video_id)

    def _draw(self, given: ask.Drawing) -> list[dict[str, Any]]:
        corners = [[round(x, 4), round(y, 4)] for x, y in given.polygon or ()]
        entry = {"polygon": corners, "use": given.use, "alert": given.alert.strip()}
        entry = {key: value for key, value in entry.items() if value}
        draw_zone(
            self._store,
            self._library.reel_of(given.video_id),
            given.name,
            entry if corners else None,
        )
        return self._zones(given)

    def _movement(self, given: ask.Movement) -> dict[str, Any]:
        try:
            polygon = parse_polygon(
                [f"{share:.4f}" for corner in given.polygon for share in corner]
            )
        except ValueError as error:
            raise InputError(f"the zone {error}") from error
        reel = self._library.reel_of(given.video_id)
        selection = self._selection(given.model_copy(update={"camera": None}))
        return self._listed(movement_in(self._library, reel, polygon, selection))

    def _search(self, given: ask.Search) -> dict[str, Any]:
        scope = self._selection(given), SEARCH_HITS
        if given.like:
            return self._listed(self._searcher.like(self._sighting(given.like), *scope))
        if given.picture:
            return self._listed(self._searcher.by_picture(given.picture, "that file", *scope))
        return self._listed(self._searcher.by_text(given.text, *scope))

    def _listed(self, found: Found) -> dict[str, Any]:
        self._library.judge(found.hits)
        return {
            "total": len(found.hits),
            "items": list(map(_described, found.hits)),
            "notes": found.notes,
        }

    def _sighting(self, seen: ask.Seen) -> Sighting:
        reel = self._library.reel_of(seen.video_id)
        for span in seen.spans:
            if span.video_id not in reel.by_video or not 0 <= span.start_s <= span.end_s:
                raise InputError("that is not a stretch of one camera's footage")
        # A hit's score is a likeness, and says nothing of how unusual it is.
        return replace(Sighting(reel, **dict(seen)), score=seen.score if seen.event_id else None)

    def _mark(self, given: ask.Mark) -> dict[str, Any]:
        seen = self._sighting(given.seen)
        seen.verdict = self._library.mark(seen, given.decision, given.label or None, given.note)
        return {"verdict": _described(seen)["verdict"]}

    def _export(self, given: ask.Seen, closing: ExitStack) -> Reply:
        self._library.judge([seen := self._sighting(given)])
        scratch = Path(closing.enter_context(tempfile.TemporaryDirectory(prefix="vad-export-")))
        exporter = Exporter(
            self._library, self._pictures, (scratch / "clip").as_posix(), EXPORT_PAD_S
        )
        if not (done := exporter.export([seen])).rows:
            raise VadError(done.failures[0])
        with ZipFile(scratch / "clip.zip", "w") as packed:
            for file in sorted((scratch / "clip").iterdir()):
                packed.write(file, file.name)
        shutil.rmtree(scratch / "clip")
        stream = closing.enter_context((scratch / "clip.zip").open("rb"))
        name = quote(exporter.name_of(seen))
        headers = {
            "Content-Disposition": f"attachment; filename*=UTF-8''{name}.zip",
            "Vad-Lacking": quote(" ".join(done.failures[:3])),
            "Content-Length": str((scratch / "clip.zip").stat().st_size),
        }
        return Reply(iter(lambda: stream.read(BLOCK_BYTES), b""), "application/zip", headers)


def _described(one: Sighting) -> dict[str, Any]:
    verdict = one.verdict
    return {name: getattr(one, name) for name in ask.Seen.model_fields} | {
        "spans": [vars(span) for span in one.spans],
        "camera": one.reel.camera,
        "reel": one.reel.reel_id,
        "is_dated": one.reel.is_dated,
        "path": one.path,
        "at": one.at,
        "until": one.until,
        "peak": one.peak,
        "context": one.padded(CONTEXT_S),
        "verdict": verdict
        and {name: getattr(verdict, name) for name in ("decision", "label", "note")},
    }
