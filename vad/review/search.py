"""Finds the footage that is most like a sentence, a picture or another moment."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import cv2
import numpy as np

from vad import wording
from vad.archive.selection import Selection
from vad.encoders.base import TextTower, Tower
from vad.errors import InputError
from vad.fs import storage_for
from vad.recipe import Recipe
from vad.registry.recipes import stored_recipe
from vad.results.problems import problems_of_undated, skimmed
from vad.review.library import Library
from vad.review.reels import Reel
from vad.review.sighting import Sighting, sighting_between
from vad.stages.graph import features_key
from vad.store import rows
from vad.store.outputs import files_of
from vad.store.records import VideoRecord
from vad.store.tables import FEATURES
from vad.threads import map_in_threads

PHRASINGS = ["{}", "cctv footage of {}"]  # Together they ranked better than either.
NEIGHBOURS_S = 10.0
STILL_NEIGHBOURS_S = 70.0  # A still view is stored about once a minute.
# How far from a hit's best frame towards the median its other frames may fall.
FALL = 0.25
LARGEST_PICTURE_BYTES = 50 * 2**20
LONGEST_TEXT = 500
FRAME = np.dtype(
    [("at", "f8"), ("until", "f8"), ("time_s", "f8"), ("video", "i4"), ("score", "f4")]
)


@dataclass
class Found:
    hits: list[Sighting]
    frames: int  # That were compared.
    notes: list[str] = field(default_factory=list)


class Searcher:
    """Holds a file of vectors for each thread, and 32 bytes for each frame."""

    def __init__(self, library: Library) -> None:
        self._library, self._store = library, library.store
        self._towers: dict[tuple[str, str], Any] = {}
        self._lock = threading.Lock()

    def by_text(self, text: str, selection: Selection, limit: int) -> Found:
        if not 0 < len(text := " ".join(text.split())) <= LONGEST_TEXT:
            raise InputError(f"describe what to find in 1 to {LONGEST_TEXT} characters")
        recipe = self._recipe()
        with self._lock:
            tower: TextTower = self._tower(recipe, "text", recipe.encoder.text_tower)
            query = tower.encode([form.format(text.lower()) for form in PHRASINGS]).sum(axis=0)
        query /= np.linalg.norm(query)
        return self._nearest(query, features_key(recipe), selection, limit)

    def by_picture(self, data: bytes, name: str, selection: Selection, limit: int) -> Found:
        try:
            pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB)
        except cv2.error:
            pixels = None
        if pixels is None:
            raise InputError(f"{name}: is not a picture; give a JPEG, PNG or WebP file")
        recipe = self._recipe()
        with self._lock:
            tower: Tower = self._tower(recipe, "picture", recipe.encoder.tower)
            query = tower.encode([pixels])[0]
        return self._nearest(query, features_key(recipe), selection, limit)

    def like(self, example: Sighting, selection: Selection, limit: int) -> Found:
        """By its peak. The example itself is left out."""
        key, record = features_key(self._recipe()), self._library.record(example.video_id)
        best = None
        for table in self._tables(record, key):
            apart_s = np.abs(table["time_s"].to_numpy() - example.peak_s)
            apart_s += 1e6 * (table["start_s"].to_numpy() > example.peak_s + 1e-4)
            if best is None or apart_s.min() < best[0]:
                best = apart_s.min(), rows.vectors_from(table)[apart_s.argmin()]
        if best is None:
            raise InputError(f"{record.path}: has no stored vectors; run `vad score`")
        return self._nearest(best[1], key, selection, limit, example)

    def _tower(self, recipe: Recipe, kind: str, load: Callable[[], Any]) -> Any:
        if (key := (recipe.encoder.identity(), kind)) not in self._towers:
            self._towers[key] = load()
        return self._towers[key]

    def _recipe(self) -> Recipe:
        """Of those whose encoder reads sentences, the one that has encoded most videos."""
        records = [piece.record for reel in self._library.reels for piece in reel.pieces]
        stored = [stored_recipe(self._store, name) for name in self._store.recipe_names()]
        if not (usable := {features_key(r): r for r in stored if r.encoder.reads_text}):
            raise InputError(
                f"{self._store.root}: has no vectors to search; scan or score it with the "
                "default recipe"
            )
        return usable[max(usable, key=lambda key: sum(r.has_finished(key) for r in records))]

    def _tables(self, record: VideoRecord, key: str) -> Iterator[Any]:
        for path in files_of(record, FEATURES, key).values():
            with suppress(FileNotFoundError):  # Pruned meanwhile.
                yield self._store.read_table(path)

    def _nearest(
        self,
        query: np.ndarray,
        key: str,
        selection: Selection,
        limit: int,
        example: Sighting | None = None,
    ) -> Found:
        choice, found = self._library.videos(selection), Found([], 0)
        readable = [record for record in choice.chosen if record.status != "unreadable"]
        found.notes = [
            f"{p.path}: {p.kind}: {p.cause}" for p in problems_of_undated(choice.undated)
        ]
        if lacking := sum(not record.has_finished(key) for record in readable):
            found.notes.append(
                f"Not searched: {wording.count(lacking, 'video')} with no vectors yet."
            )
        passes = (its for r in readable for its in r.extractions.values() if key in its.derived)
        found.notes += [f"{cause}."] if (cause := skimmed(passes)) else []
        chosen = {record.video_id for record in readable}
        compared = []
        for reel in self._library.reels:
            if ids := [video_id for video_id in reel.by_video if video_id in chosen]:
                frames = self._compare(reel, ids, key, query)
                if reel.is_dated:
                    frames = frames[_in_range(frames, selection)]
                if example and reel.reel_id == example.reel.reel_id:
                    frames = frames[
                        (frames["until"] <= example.at) | (frames["at"] >= example.until)
                    ]
                compared += [(reel, ids, frames)] * bool(len(frames))
        found.frames = sum(len(frames) for *_, frames in compared)
        if compared:
            median = float(np.median(np.concatenate([frames["score"] for *_, frames in compared])))
            # Best reel first, so that the others can stop at the weakest hit that is wanted.
            for reel, ids, frames in sorted(compared, key=lambda its: -its[2]["score"].max()):
                floor = found.hits[-1].score if len(found.hits) == limit else None
                found.hits += islice(hits_among(reel, ids, frames, median, floor), limit)
                found.hits = sorted(found.hits, key=lambda hit: -(hit.score or 0))[:limit]
        return found

    def _compare(self, reel: Reel, ids: list[str], key: str, query: np.ndarray) -> np.ndarray:
        """In the order of the reel's clock."""

        def compare(work: tuple[int, str]) -> np.ndarray:
            number, path = work
            try:
                table = self._store.read_table(path)
            except FileNotFoundError:
                return np.zeros(0, FRAME)
            frames, pieces = np.zeros(len(table), FRAME), reel.by_video[ids[number]]
            starts_s, ends_s = table["start_s"].to_numpy(), table["end_s"].to_numpy()
            frames["time_s"], frames["video"] = table["time_s"].to_numpy(), number
            own = np.searchsorted([p.start_s for p in pieces], frames["time_s"], side="right") - 1
            shifts = np.array([piece.at - piece.start_s for piece in pieces])[own.clip(0)]
            frames["at"], frames["until"] = starts_s + shifts, ends_s + shifts
            frames["score"] = np.einsum("ij,j->i", rows.vectors_from(table), query)
            return frames

        records = (reel.by_video[video_id][0].record for video_id in ids)
        files = (
            (n, path)
            for n, record in enumerate(records)
            for path in files_of(record, FEATURES, key).values()
        )
        frames = np.concatenate([np.zeros(0, FRAME), *map_in_threads(compare, files)])
        return frames[np.argsort(frames["at"], kind="stable")]


def read_picture(location: str) -> bytes:
    storage = storage_for(location)
    if not (file := storage.stat(storage.resolve(location))):
        raise InputError(f"{location}: no such picture")
    if file.size > LARGEST_PICTURE_BYTES:
        raise InputError(f"{location}: over 50 MiB, which is too large for a picture")
    return storage.read(file.uri)


def _in_range(frames: np.ndarray, selection: Selection) -> np.ndarray:
    since, until = selection.unix_range
    return (frames["until"] > since) & (frames["at"] < until)


def hits_among(
    reel: Reel, ids: list[str], frames: np.ndarray, median: float, floor: float | None
) -> Iterator[Sighting]:
    """Best first. A hit grows from its best frame over neighbours that are nearly as good."""
    scores, at, until = frames["score"].copy(), frames["at"], frames["until"]
    while (best := scores[peak := int(scores.argmax())]) > (-np.inf if floor is None else floor):
        is_own = (
            np.ones(len(at), bool) if reel.is_dated else frames["video"] == frames["video"][peak]
        )
        good = np.flatnonzero(is_own & (scores >= best - FALL * max(0.0, best - median)))
        apart_s = at[good[1:]] - until[good[:-1]]
        is_joined = apart_s <= np.where(np.diff(good) == 1, STILL_NEIGHBOURS_S, NEIGHBOURS_S)
        runs = np.append(0, np.cumsum(~is_joined))
        members = good[runs == runs[np.searchsorted(good, peak)]]
        since, end = float(at[members[0]]), float(until[members].max())
        scores[is_own & (until > since - NEIGHBOURS_S) & (at < end + NEIGHBOURS_S)] = -np.inf
        video_id = ids[frames["video"][peak]]
        if not reel.is_dated:
            end = min(end, reel.by_video[video_id][0].until)
        hit = sighting_between(reel, since, end, video_id, float(frames["time_s"][peak]))
        hit.score = round(float(best), 4)
        yield hit
