"""Finds the footage that is most like a sentence, a picture, a visit or another moment."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from typing import Any

import cv2
import numpy as np

from vad import wording
from vad.archive.selection import Selection
from vad.catalog.camera_timeline import CameraTimeline
from vad.catalog.selection import SelectedVideos
from vad.encoders.base import TextTower, Tower
from vad.errors import InputError
from vad.fs import storage_for
from vad.objects.labels import UNKNOWN
from vad.recipe import Recipe
from vad.registry.recipes import stored_recipe
from vad.results.problems import describe_skipping, problems_of_undated
from vad.review.index import ReviewIndex
from vad.review.item import ReviewItem, item_between
from vad.review.track_search import Query, TrackSearch
from vad.review.tracks import Row, TrackFile, track_of
from vad.stages.graph import features_key
from vad.store import rows
from vad.store.outputs import files_of
from vad.store.records import VideoRecord
from vad.store.tables import FEATURES
from vad.threads import map_in_threads

PHRASINGS = ["{}", "cctv footage of {}"]  # Together they ranked better than either.
NEIGHBOURS_S = 10.0
STILL_NEIGHBOURS_S = 70.0  # A still view is stored about once a minute.
# How far a hit's other frames may score below its best, as a share of the way to the median.
SCORE_DROP = 0.25
LARGEST_PICTURE_BYTES = 50 * 2**20
LONGEST_TEXT = 500
# One stored frame: its window on the camera timeline, its offset, its video's position in the
# list that was compared, and its similarity to the query.
MATCH_DTYPE = np.dtype(
    [("starts", "f8"), ("ends", "f8"), ("time_s", "f8"), ("video", "i4"), ("score", "f4")]
)


@dataclass(frozen=True)
class SearchScope:
    """Where to search, and for how many hits."""

    selection: Selection
    limit: int
    objects: Sequence[str] = ()  # Labels. With any, only the visits of such objects are hits.


@dataclass
class SearchResult:
    """The hits of a search, and notes on the footage that it could not cover."""

    hits: list[ReviewItem]
    frames: int  # How many were compared.
    notes: list[str] = field(default_factory=list)
    visits: int = 0  # How many were compared or, with no query, how many there are.


class Searcher:
    """Compares a query with a store's embeddings, of whole frames and of visits' crops.

    It holds one file of embeddings for each thread, and 32 bytes for each frame.
    """

    def __init__(self, index: ReviewIndex) -> None:
        self._index, self._store = index, index.store
        self._towers: dict[tuple[str, str], Any] = {}
        self._lock = threading.Lock()

    def by_text(self, text: str, scope: SearchScope) -> SearchResult:
        if not 0 < len(text := " ".join(text.split())) <= LONGEST_TEXT:
            raise InputError(f"describe what to find in 1 to {LONGEST_TEXT} characters")
        recipe = self._searchable_recipe(scope)
        with self._lock:
            tower: TextTower = self._tower(recipe, "text", recipe.encoder.text_tower)
            query = tower.encode([form.format(text.lower()) for form in PHRASINGS]).sum(axis=0)
        return self._nearest(query / np.linalg.norm(query), recipe, scope)

    def by_picture(self, data: bytes, name: str, scope: SearchScope) -> SearchResult:
        try:
            pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB)
        except cv2.error:
            pixels = None
        if pixels is None:
            raise InputError(f"{name}: is not a picture; give a JPEG, PNG or WebP file")
        recipe = self._searchable_recipe(scope)
        with self._lock:
            tower: Tower = self._tower(recipe, "picture", recipe.encoder.tower)
            query = tower.encode([pixels])[0]
        return self._nearest(query, recipe, scope)

    def by_object(self, scope: SearchScope) -> SearchResult:
        """The visits of the scope's objects, earliest first."""
        return self._visits(None, scope)

    def like_track(self, file: TrackFile, track: Row, scope: SearchScope) -> SearchResult:
        """The other visits whose best crops are most like this track's."""
        if track["vector"] is None:
            raise InputError(f"track {track['track_id']}: has no stored crop to compare with")
        encoder = stored_recipe(self._store, file.recipe).encoder.identity()
        vector = np.array(track["vector"], np.float32)
        return self._visits(Query(vector, encoder, (file, track["track_id"])), scope)

    def like(self, example: ReviewItem, scope: SearchScope) -> SearchResult:
        """What else is most like an item's visit or, if it has none, the frame at its peak."""
        if example.track_id:
            found = track_of(self._index, example.track_id, example.video_id)
            if found and found[1]["vector"] is not None:
                return self.like_track(*found, scope)
        recipe, record = self._searchable_recipe(scope), self._index.record(example.video_id)
        best = None
        for table in self._feature_tables(record, features_key(recipe)):
            apart_s = np.abs(table["time_s"].to_numpy() - example.peak_s)
            # Prefer a frame whose window has begun by the peak.
            apart_s += 1e6 * (table["start_s"].to_numpy() > example.peak_s + 1e-4)
            if best is None or apart_s.min() < best[0]:
                best = apart_s.min(), rows.vectors_from(table)[apart_s.argmin()]
        if best is None:
            raise InputError(f"{record.path}: has no stored vectors; run `vad score`")
        if scope.objects:
            return self._nearest(best[1], recipe, scope)
        return self._frames(best[1], features_key(recipe), scope, example)

    def _tower(self, recipe: Recipe, kind: str, load: Callable[[], Any]) -> Any:
        if (key := (recipe.encoder.identity(), kind)) not in self._towers:
            self._towers[key] = load()
        return self._towers[key]

    def _searchable_recipe(self, scope: SearchScope) -> Recipe:
        """Of the recipes whose encoder reads text, the one that has embedded most videos."""
        if scope.objects:  # Footage without objects is refused before the model loads.
            TrackSearch(self._index, None).count_unsearched(scope.selection, "--object")
        records = self._index.records()
        stored = [stored_recipe(self._store, name) for name in self._store.recipe_names()]
        if not (usable := {features_key(r): r for r in stored if r.encoder.reads_text}):
            raise InputError(
                f"{self._store.root}: has no vectors to search; scan or score it with the "
                "default recipe"
            )
        return usable[max(usable, key=lambda key: sum(r.has_finished(key) for r in records))]

    def _feature_tables(self, record: VideoRecord, key: str) -> Iterator[Any]:
        for path in files_of(record, FEATURES, key).values():
            with suppress(FileNotFoundError):  # Pruned meanwhile.
                yield self._store.read_table(path)

    def _nearest(self, vector: np.ndarray, recipe: Recipe, scope: SearchScope) -> SearchResult:
        """The best hits for an embedding that this recipe's encoder made."""
        query = Query(vector, recipe.encoder.identity())
        if scope.objects:
            return self._visits(query, scope)
        found = self._frames(vector, features_key(recipe), scope)
        visits = TrackSearch(self._index, query).run(scope.selection, (), scope.limit)
        found.hits, found.visits = in_turn(found.hits, visits.hits)[: scope.limit], visits.matching
        return found

    def _visits(self, query: Query | None, scope: SearchScope) -> SearchResult:
        """The hits of a search among visits alone."""
        search, choice = TrackSearch(self._index, query), self._index.videos(scope.selection)
        notes, option = _undated_notes(choice), "--object" if scope.objects else "--track"
        if count := search.count_unsearched(scope.selection, option):
            notes.append(f"Not searched: {wording.count(count, 'video')} with no objects.")
        visits = search.run(scope.selection, scope.objects, scope.limit)
        if count := visits.without_vector:
            notes.append(f"Not compared: {wording.count(count, 'visit')} with no stored crop.")
        if scope.objects and UNKNOWN not in scope.objects and (count := visits.by_label[UNKNOWN]):
            notes.append(
                f"Left out: {wording.count(count, 'visit')} by something that the model could not "
                f"name, which `--object {UNKNOWN}` finds."
            )
        return SearchResult(visits.hits, 0, notes, visits.matching)

    def _frames(
        self, query: np.ndarray, key: str, scope: SearchScope, example: ReviewItem | None = None
    ) -> SearchResult:
        """The best hits for a query's embedding, among the frames' embeddings with this key."""
        selection, limit = scope.selection, scope.limit
        choice, found = self._index.videos(selection), SearchResult([], 0)
        readable = [record for record in choice.chosen if record.status != "unreadable"]
        found.notes = _undated_notes(choice)
        if lacking := sum(not record.has_finished(key) for record in readable):
            found.notes.append(
                f"Not searched: {wording.count(lacking, 'video')} with no vectors yet."
            )
        passes = (e for record in readable for e in record.extractions.values() if key in e.derived)
        if skipping := describe_skipping(passes):
            found.notes.append(f"{skipping}.")
        chosen = {record.video_id for record in readable}
        compared = []
        for timeline in self._index.timelines:
            if ids := [video_id for video_id in timeline.by_video if video_id in chosen]:
                frames = self._compare(timeline, ids, key, query)
                if timeline.is_dated:
                    frames = frames[_in_range(frames, selection)]
                if example and timeline.timeline_id == example.timeline.timeline_id:
                    frames = frames[
                        (frames["ends"] <= example.starts) | (frames["starts"] >= example.ends)
                    ]
                if len(frames):
                    compared.append((timeline, ids, frames))
        found.frames = sum(len(frames) for *_, frames in compared)
        if compared:
            median = float(np.median(np.concatenate([frames["score"] for *_, frames in compared])))
            # The best camera goes first, so that the others can stop at the weakest hit so far.
            compared.sort(key=lambda each: -each[2]["score"].max())
            for timeline, ids, frames in compared:
                floor = found.hits[-1].score if len(found.hits) == limit else None
                found.hits += islice(hits_among(timeline, ids, frames, median, floor), limit)
                found.hits = sorted(found.hits, key=lambda hit: -(hit.score or 0))[:limit]
        return found

    def _compare(
        self, timeline: CameraTimeline, ids: list[str], key: str, query: np.ndarray
    ) -> np.ndarray:
        """A `MATCH_DTYPE` row for each stored frame of these videos, in order of time."""

        def compare(work: tuple[int, str]) -> np.ndarray:
            number, path = work
            try:
                table = self._store.read_table(path)
            except FileNotFoundError:
                return np.zeros(0, MATCH_DTYPE)
            frames, pieces = np.zeros(len(table), MATCH_DTYPE), timeline.by_video[ids[number]]
            starts_s, ends_s = table["start_s"].to_numpy(), table["end_s"].to_numpy()
            frames["time_s"], frames["video"] = table["time_s"].to_numpy(), number
            own = np.searchsorted([p.start_s for p in pieces], frames["time_s"], side="right") - 1
            shifts = np.array([piece.shift for piece in pieces])[own.clip(0)]
            frames["starts"], frames["ends"] = starts_s + shifts, ends_s + shifts
            frames["score"] = np.einsum("ij,j->i", rows.vectors_from(table), query)
            return frames

        records = map(timeline.record, ids)
        files = (
            (n, path)
            for n, record in enumerate(records)
            for path in files_of(record, FEATURES, key).values()
        )
        frames = np.concatenate([np.zeros(0, MATCH_DTYPE), *map_in_threads(compare, files)])
        return frames[np.argsort(frames["starts"], kind="stable")]


def read_picture(location: str) -> bytes:
    storage = storage_for(location)
    if not (file := storage.stat(storage.resolve(location))):
        raise InputError(f"{location}: no such picture")
    if file.size > LARGEST_PICTURE_BYTES:
        raise InputError(f"{location}: over 50 MiB, which is too large for a picture")
    return storage.read(file.uri)


def in_turn(*rankings: list[ReviewItem]) -> list[ReviewItem]:
    """One list that takes a hit from each ranking in turn, starting with the best of all.

    A crop's similarity and a whole frame's are on different scales. Sorted together, either kind
    could bury the other.
    """
    ordered = sorted(filter(None, rankings), key=lambda hits: -(hits[0].score or 0.0))
    return [hit for hits in zip_longest(*ordered) for hit in hits if hit]


def _undated_notes(choice: SelectedVideos) -> list[str]:
    return [f"{p.path}: {p.kind}: {p.cause}" for p in problems_of_undated(choice.undated)]


def _in_range(frames: np.ndarray, selection: Selection) -> np.ndarray:
    since, until = selection.unix_range
    return (frames["ends"] > since) & (frames["starts"] < until)


def hits_among(
    timeline: CameraTimeline, ids: list[str], frames: np.ndarray, median: float, floor: float | None
) -> Iterator[ReviewItem]:
    """The hits among one timeline's compared frames, best first, down to a score of `floor`.

    A hit grows from its best frame over the neighbours that score nearly as well.
    """
    scores, starts, ends = frames["score"].copy(), frames["starts"], frames["ends"]
    while True:
        peak = int(scores.argmax())
        best = scores[peak]
        if not best > (-np.inf if floor is None else floor):
            return
        may_join = np.ones(len(frames), bool)
        if not timeline.is_dated:  # An undated file's neighbours may show anything.
            may_join = frames["video"] == frames["video"][peak]
        good = np.flatnonzero(may_join & (scores >= best - SCORE_DROP * max(0.0, best - median)))
        apart_s = starts[good[1:]] - ends[good[:-1]]
        is_joined = apart_s <= np.where(np.diff(good) == 1, STILL_NEIGHBOURS_S, NEIGHBOURS_S)
        runs = np.append(0, np.cumsum(~is_joined))
        members = good[runs == runs[np.searchsorted(good, peak)]]
        since, end = float(starts[members[0]]), float(ends[members].max())
        scores[may_join & (ends > since - NEIGHBOURS_S) & (starts < end + NEIGHBOURS_S)] = -np.inf
        video_id = ids[frames["video"][peak]]
        if not timeline.is_dated:
            end = min(end, timeline.by_video[video_id][0].ends)
        hit = item_between(timeline, since, end, video_id, float(frames["time_s"][peak]))
        hit.score = round(float(best), 4)
        yield hit
