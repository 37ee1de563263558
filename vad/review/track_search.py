"""Lists visits, and ranks them by how like a query their best crops are."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vad.archive.selection import Selection
from vad.errors import InputError
from vad.recipe import Recipe
from vad.registry.recipes import stored_recipe
from vad.results.objects import videos_without_objects
from vad.review.index import ReviewIndex
from vad.review.item import ReviewItem
from vad.review.tracks import TrackFile, item_of_track, read_tracks, recipes_with_tracks, unix_times
from vad.stages.graph import Graph
from vad.store import rows
from vad.store.records import VideoRecord
from vad.store.tables import TRACKS

HIT_FIELDS = ["label", "detail", "start_s", "end_s", "best_s", "box"]


@dataclass(frozen=True)
class Query:
    """An embedding to compare visits with."""

    vector: np.ndarray
    encoder: str  # The identity of the encoder that made it.
    example: tuple[TrackFile, str] | None = None  # The file and id of the track that it is of.


@dataclass
class FoundVisits:
    """The first visits in an order, and counts of the rest."""

    hits: list[ReviewItem] = field(default_factory=list)
    matching: int = 0  # How many were listed or compared, the hits included.
    without_vector: int = 0  # How many more could not be compared.
    by_label: Counter[str] = field(default_factory=Counter)  # Of all, whatever was asked for.


class TrackSearch:
    """One search of the tracks. It holds a few files and the hits so far, however many there are.

    Where several recipes have tracked a video, it reads only one's tracks: the example's recipe,
    or else the one that looks for objects most often.
    """

    def __init__(self, index: ReviewIndex, query: Query | None) -> None:
        self._index, self._query = index, query
        recipes = {name: stored_recipe(index.store, name) for name in index.store.recipe_names()}
        first = query.example[0].recipe if query and query.example else None

        def preference(name: str) -> tuple[bool, float, bool]:
            options = recipes[name].objects
            return name != first, options.known_every_s if options else np.inf, name != "default"

        self._preferred = sorted(recipes, key=preference)
        self._comparable_keys = {
            _tracks_key(recipe)
            for recipe in recipes.values()
            if query and recipe.objects and recipe.encoder.identity() == query.encoder
        }

    def recipe_of(self, record: VideoRecord) -> str | None:
        """The recipe whose tracks of this video are searched, or None if it has none to search."""
        names = recipes_with_tracks(record)
        if self._query:
            keys = self._comparable_keys
            names = [name for name in names if keys.intersection(record.scorings[name].stage_keys)]
        return next((name for name in self._preferred if name in names), None)

    def count_unsearched(self, selection: Selection, option: str) -> int:
        """How many selected videos have no tracks to search. It raises InputError if all lack them.

        `option` is the one that asks for tracks.
        """
        store, chosen = self._index.store, self._index.videos(selection).chosen
        videos_without_objects(store, chosen, self._preferred, option)
        readable = [record for record in chosen if record.status != "unreadable"]
        unsearched = sum(not self.recipe_of(record) for record in readable)
        if readable and unsearched == len(readable):
            raise InputError(
                f"{option}: the selected footage has no tracks that this search can use; "
                f"scan it into {store.root} with the default recipe"
            )
        return unsearched

    def run(self, selection: Selection, labels: Collection[str], limit: int) -> FoundVisits:
        """The visits with these labels, or with any if none is given.

        They are the most like the query or, without one, the earliest.
        """
        found = FoundVisits()
        columns = [*HIT_FIELDS, "vector"] if self._query else HIT_FIELDS

        def candidates() -> Iterator[ReviewItem]:
            for file, tracks in read_tracks(self._index, selection, self.recipe_of, columns):
                part = self._search_file(file, tracks, labels, limit)
                found.matching += part.matching
                found.without_vector += part.without_vector
                found.by_label += part.by_label
                yield from part.hits

        found.hits = heapq.nsmallest(limit, candidates(), key=_rank)
        return found

    def _search_file(
        self, file: TrackFile, tracks: pa.Table, labels: Collection[str], limit: int
    ) -> FoundVisits:
        found = FoundVisits(by_label=Counter(tracks["label"].to_pylist()))
        if labels:
            tracks = tracks.filter(pc.is_in(tracks["label"], pa.array(labels)))
        if not (query := self._query):
            order = np.argsort(_starts(file, tracks), kind="stable")[:limit]
            found.hits = [item_of_track(file, row) for row in tracks.take(order).to_pylist()]
            found.matching = len(tracks)
            return found
        if query.example:
            tracks = tracks.filter(pc.not_equal(tracks["track_id"], query.example[1]))
        found.without_vector = tracks["vector"].null_count
        tracks = tracks.filter(tracks["vector"].is_valid())
        found.matching = len(tracks)
        if len(tracks):
            scores = np.einsum("ij,j->i", rows.vectors_from(tracks), query.vector)
            order = np.argsort(-scores, kind="stable")[:limit]
            best = tracks.drop(["vector"]).take(order).to_pylist()
            found.hits = [item_of_track(file, row) for row in best]
            for hit, score in zip(found.hits, scores[order].tolist(), strict=True):
                hit.score = round(score, 4)
        return found


def _starts(file: TrackFile, tracks: pa.Table) -> np.ndarray:
    """When each track starts, on its camera timeline's clock."""
    if file.timeline.is_dated:
        return unix_times(tracks["starts_at"])
    return np.array([item_of_track(file, row).starts for row in tracks.to_pylist()])


def _rank(hit: ReviewItem) -> tuple[float, bool, str, float]:
    """Sorts by likeness, and then by time, with each camera's undated footage at the end."""
    is_undated = not hit.timeline.is_dated
    return -(hit.score or 0.0), is_undated, hit.timeline.camera if is_undated else "", hit.starts


def _tracks_key(recipe: Recipe) -> str:
    return Graph(recipe.model_copy(update={"stages": ()})).keys()[TRACKS.name]
