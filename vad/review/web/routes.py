"""Answers the review page's requests."""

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
from vad.catalog.camera_timeline import Piece
from vad.errors import InputError, VadError
from vad.objects.labels import LABELS
from vad.results.filter import EventFilter, resolve_objects
from vad.results.problems import problems_of
from vad.review.export import Exporter
from vad.review.index import ReviewIndex
from vad.review.item import ReviewItem, item_between
from vad.review.media.decoder import MediaDecoder
from vad.review.media.source import source_of
from vad.review.media.streaming import BLOCK_BYTES, PreviewStreams
from vad.review.overview import caveats, title_of
from vad.review.pictures import crop_of, pictures_of
from vad.review.search import Searcher, SearchResult, SearchScope
from vad.review.strips import StripRenderer
from vad.review.tracks import recipes_with_tracks
from vad.review.web import queries
from vad.review.web.items import CONTEXT_S, item_as_json
from vad.review.zones import draw_zone, movement_in, zones_of
from vad.threads import map_in_threads

PAGE_EVENTS, SEARCH_HITS, MOST_PROBLEMS = 50, 50, 200
PLAY_ON_S = 120.0  # How much the player loads after a moment that was clicked.
MOMENT_S = 5.0  # How much of such a moment is marked or exported.
EXPORT_PAD_S = 5.0
MOST_CURVE_FILES = 500  # The player's curve of scores is drawn from at most so many files.


@dataclass(frozen=True)
class HttpResponse:
    blocks: Iterable[bytes]
    media_type: str
    headers: dict[str, str] = field(default_factory=dict)
    status: HTTPStatus = HTTPStatus.OK


class Routes:
    """The server's endpoints. Each returns an `HttpResponse`, or a value to send as JSON."""

    def __init__(self, index: ReviewIndex, recipe: str | None) -> None:
        self._index, self._store, self._recipe = index, index.store, recipe
        self._closing = ExitStack()
        self._decoder = self._closing.enter_context(MediaDecoder(index.store))
        self._strips, self._searcher = StripRenderer(index), Searcher(index)
        self._streams = PreviewStreams()
        self._closing.callback(self._streams.close)
        self._coverage = lru_cache(8)(self._find_coverage)  # An open page keeps asking.

    def close(self) -> None:
        self._closing.close()

    def find(self, method: str, name: str) -> Callable[[Any, ExitStack], Any] | None:
        """The handler of a request, or None if there is no such endpoint.

        It takes the request's arguments, and a stack that is closed once the response is sent.
        """
        routes: dict[tuple[str, str], tuple[type[queries.PageQuery], Callable[..., Any]]] = {
            ("GET", "overview"): (queries.FilterQuery, self._overview),
            ("GET", "events"): (queries.EventsQuery, self._events),
            ("GET", "moment"): (queries.MomentQuery, self._moment),
            ("GET", "window"): (queries.WindowQuery, self._window),
            ("GET", "others"): (queries.FrameQuery, self._others),
            ("GET", "thumbnail"): (queries.ThumbnailQuery, self._thumbnail),
            ("GET", "change"): (queries.ChangeQuery, self._change),
            ("GET", "still"): (queries.FrameQuery, self._still),
            ("GET", "play"): (queries.PlayQuery, self._play),
            ("GET", "zones"): (queries.FrameQuery, self._zones),
            ("POST", "zones"): (queries.ZoneQuery, self._draw),
            ("POST", "movement"): (queries.MovementQuery, self._movement),
            ("POST", "verdict"): (queries.VerdictQuery, self._mark),
            ("POST", "search"): (queries.SearchQuery, self._search),
            ("POST", "export"): (queries.ShownItem, self._export),
        }
        if (method, name) not in routes:
            return None
        kind, answer = routes[method, name]
        if name in ("play", "export"):
            return lambda query, closing: answer(kind.model_validate(query), closing)
        return lambda query, _: answer(kind.model_validate(query))

    def _selection(self, query: queries.FilterQuery) -> Selection:
        return Selection.parse(
            self._store.zone, query.camera or (), query.since or None, query.until or None
        )

    def _recipe_of(self, query: queries.FilterQuery | queries.WindowQuery) -> str | None:
        return self._index.choose_recipe(query.results or self._recipe)

    def _overview(self, query: queries.FilterQuery) -> dict[str, Any]:
        """The strips, the caveats and the choices in the page's menus."""
        index, selection = self._index, self._selection(query)
        index.refresh()
        recipe = self._recipe_of(query)
        # The cache needs a selection that can be hashed.
        scope = replace(selection, cameras=tuple(selection.cameras))
        return self._coverage(recipe, scope, index.revision) | {
            "title": title_of(self._store),
            "zone": self._store.zone.key,
            "results": recipe,
            "all_events": len(index.all_events(recipe)),
            "all_results": self._store.recipe_names(),
            "cameras": sorted({timeline.camera for timeline in index.timelines}),
            "labels": index.labels(recipe),
        }

    def _find_coverage(
        self, recipe: str | None, selection: Selection, _revision: int
    ) -> dict[str, Any]:
        choice = self._index.videos(selection)
        problems = sorted(problems_of(choice.chosen), key=lambda problem: problem.kind == "warning")
        return asdict(self._strips.draw(recipe, selection)) | {
            "caveats": caveats(choice, recipe),
            "objects": LABELS if any(map(recipes_with_tracks, choice.chosen)) else [],
            "problems": [asdict(problem) for problem in problems[:MOST_PROBLEMS]],
            "more_problems": len(problems[MOST_PROBLEMS:]),
        }

    def _events(self, query: queries.EventsQuery) -> dict[str, Any]:
        labels = [query.label] if query.label else []
        wanted = EventFilter(self._selection(query), labels, query.min_score, query.verdict)
        recipe = self._recipe_of(query)
        events = self._index.events(recipe, wanted)
        return {
            "total": len(events),
            "all": len(self._index.all_events(recipe)),
            "items": [item_as_json(event) for event in events[query.offset :][:PAGE_EVENTS]],
        }

    def _moment(self, query: queries.MomentQuery) -> dict[str, Any]:
        """An item for a time on a camera timeline or, in a gap, for the first footage after it."""
        timeline = next((t for t in self._index.timelines if t.timeline_id == query.timeline), None)
        piece = timeline.next_footage(query.at) if timeline else None
        if not timeline or not piece:
            raise InputError("this camera has no readable footage from then on")
        video_id, file = piece.record.video_id, timeline.by_video[piece.record.video_id][0]
        since = piece.starts - MOMENT_S if query.around else piece.starts
        until = piece.starts + MOMENT_S
        context = piece.starts - CONTEXT_S, piece.starts + PLAY_ON_S
        if not timeline.is_dated:
            since, until = max(since, file.starts), min(until, file.ends)
            context = file.starts, file.ends
        moment = item_between(timeline, since, until, video_id, piece.start_s)
        self._index.attach_verdicts([moment])
        return item_as_json(moment) | {"context": context}

    def _window(self, query: queries.WindowQuery) -> dict[str, Any]:
        """The files to play for a range of time, and their scores."""
        recipe = self._recipe_of(query)
        timeline = self._index.timeline_of(query.video_id)
        pieces = timeline.footage(query.since, query.until, [query.video_id])
        steps = list(map_in_threads(partial(self._steps, recipe), pieces[:MOST_CURVE_FILES]))
        return {
            "pieces": [
                vars(piece.span)
                | {"at": piece.starts, "until": piece.ends, "path": piece.record.path}
                for piece in pieces
            ],
            "steps": [step for of_piece in steps for step in of_piece],
            "threshold": self._index.threshold(recipe),
        }

    def _steps(self, recipe: str | None, piece: Piece) -> list[list[Any]]:
        """For each step of a piece: its start and end on the camera timeline, score and box."""
        rows, shift = [], piece.shift
        if scoring := piece.record.scorings.get(recipe or ""):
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

    def _others(self, query: queries.FrameQuery) -> list[dict[str, Any]]:
        """For each other camera, the video and offset that show the same moment, if any."""
        own = self._index.timeline_of(query.video_id)
        if not own.is_dated:
            raise InputError("this file has no known time, so no other camera can be matched to it")
        at, others = own.time_at(query.video_id, query.time_s), []
        for timeline in self._index.timelines:
            if not timeline.is_dated or timeline.camera == own.camera:
                continue
            place = None
            if pieces := timeline.footage(at, at + 1):
                place = {"video_id": pieces[0].record.video_id, "time_s": pieces[0].start_s}
            names = {"camera": timeline.camera, "timeline": timeline.timeline_id}
            others.append(names | {"at": at, "place": place})
        return sorted(others, key=lambda other: not other["place"])

    def _thumbnail(self, query: queries.ThumbnailQuery) -> HttpResponse:
        place = self._index.record(query.video_id), query.time_s, query.box
        if not query.track_id:
            return HttpResponse([self._decoder.thumbnail(*place)], "image/jpeg")
        crop = crop_of(self._index, query.track_id, query.video_id)
        return HttpResponse([crop or self._decoder.boxed_still(*place)], "image/jpeg")

    def _change(self, query: queries.ChangeQuery) -> HttpResponse:
        timeline = self._index.timeline_of(query.video_id)
        change = ReviewItem(timeline, [], query.video_id, query.time_s, zone=query.zone)
        if not (jpeg := pictures_of(self._index, change).get(query.name)):
            raise InputError("no picture of that change is stored")
        return HttpResponse([jpeg], "image/jpeg")

    def _still(self, query: queries.FrameQuery) -> HttpResponse:
        jpeg = self._decoder.still(self._index.record(query.video_id), query.time_s, query.side)
        return HttpResponse([jpeg], "image/jpeg")

    def _play(self, query: queries.PlayQuery, closing: ExitStack) -> HttpResponse:
        source = source_of(
            self._store, self._index.record(query.video_id), query.start_s, query.end_s
        )
        media_type, blocks = closing.enter_context(self._streams.open(source))
        return HttpResponse(blocks, media_type)

    def _zones(self, query: queries.FrameQuery | queries.ZoneQuery) -> list[dict[str, Any]]:
        return zones_of(self._index, query.video_id)

    def _draw(self, query: queries.ZoneQuery) -> list[dict[str, Any]]:
        corners = [[round(x, 4), round(y, 4)] for x, y in query.polygon or ()]
        entry = {"polygon": corners, "use": query.use, "alert": query.alert.strip()}
        entry = {key: value for key, value in entry.items() if value}
        draw_zone(
            self._store,
            self._index.timeline_of(query.video_id),
            query.name,
            entry if corners else None,
        )
        return self._zones(query)

    def _movement(self, query: queries.MovementQuery) -> dict[str, Any]:
        try:
            polygon = parse_polygon(
                [f"{share:.4f}" for corner in query.polygon for share in corner]
            )
        except ValueError as error:
            raise InputError(f"the zone {error}") from error
        timeline = self._index.timeline_of(query.video_id)
        selection = self._selection(query.model_copy(update={"camera": None}))
        return self._hits_as_json(movement_in(self._index, timeline, polygon, selection))

    def _search(self, query: queries.SearchQuery) -> dict[str, Any]:
        objects = resolve_objects([query.object]) if query.object else ()
        scope = SearchScope(self._selection(query), SEARCH_HITS, objects)
        if query.like:
            return self._hits_as_json(self._searcher.like(self._item(query.like), scope))
        if query.picture:
            return self._hits_as_json(self._searcher.by_picture(query.picture, "that file", scope))
        if objects and not query.text.strip():
            found = self._searcher.by_object(scope)
            if found.visits > len(found.hits):
                found.notes.insert(0, f"These are the first of {found.visits:,}; narrow the time.")
            return self._hits_as_json(found)
        return self._hits_as_json(self._searcher.by_text(query.text, scope))

    def _hits_as_json(self, found: SearchResult) -> dict[str, Any]:
        self._index.attach_verdicts(found.hits)
        return {
            "total": len(found.hits),
            "items": list(map(item_as_json, found.hits)),
            "notes": found.notes,
        }

    def _item(self, shown: queries.ShownItem) -> ReviewItem:
        """The review item that the page sent back, once its spans are checked."""
        timeline = self._index.timeline_of(shown.video_id)
        for span in shown.spans:
            if span.video_id not in timeline.by_video or not 0 <= span.start_s <= span.end_s:
                raise InputError("that is not a stretch of one camera's footage")
        item = ReviewItem(timeline, **dict(shown))
        if not item.event_id:  # A hit's score is a similarity, not a measure of how unusual it is.
            item.score = None
        return item

    def _mark(self, query: queries.VerdictQuery) -> dict[str, Any]:
        item = self._item(query.seen)
        item.verdict = self._index.mark(item, query.decision, query.label or None, query.note)
        return {"verdict": item_as_json(item)["verdict"]}

    def _export(self, query: queries.ShownItem, closing: ExitStack) -> HttpResponse:
        """A zip of the files that `vad export` would write for an item."""
        item = self._item(query)
        self._index.attach_verdicts([item])
        scratch = Path(closing.enter_context(tempfile.TemporaryDirectory(prefix="vad-export-")))
        exporter = Exporter(self._index, self._decoder, (scratch / "clip").as_posix(), EXPORT_PAD_S)
        done = exporter.export([item])
        if not done.rows:
            raise VadError(done.failures[0])
        with ZipFile(scratch / "clip.zip", "w") as packed:
            for file in sorted((scratch / "clip").iterdir()):
                packed.write(file, file.name)
        shutil.rmtree(scratch / "clip")
        stream = closing.enter_context((scratch / "clip.zip").open("rb"))
        name = quote(exporter.name_of(item))
        headers = {
            "Content-Disposition": f"attachment; filename*=UTF-8''{name}.zip",
            "Vad-Lacking": quote(" ".join(done.failures[:3])),
            "Content-Length": str((scratch / "clip.zip").stat().st_size),
        }
        return HttpResponse(iter(lambda: stream.read(BLOCK_BYTES), b""), "application/zip", headers)
