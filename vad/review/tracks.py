"""Reads the stored tracks of a selection, a few files at a time. A track is one visit."""

import difflib
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from vad.archive.selection import Selection
from vad.catalog.camera_timeline import CameraTimeline, Piece
from vad.errors import InputError
from vad.events.merge import Span
from vad.review.index import ReviewIndex
from vad.review.item import ReviewItem
from vad.store import paths
from vad.store.records import VideoRecord
from vad.store.tables import TRACKS
from vad.store.verdicts import Subject
from vad.threads import map_in_threads

Row = dict[str, Any]

IDENTIFYING_COLUMNS = ["track_id", "video_id", "spans"]
FILTERED_COLUMNS = [*IDENTIFYING_COLUMNS, "starts_at", "ends_at"]
SHORTEST_VISIT_S = 1.0  # A track of one frame has no length, and so nothing to play.


@dataclass(frozen=True)
class TrackFile:
    """One recipe's tracks that end in one video."""

    recipe: str
    video_id: str
    timeline: CameraTimeline

    @property
    def path(self) -> str:
        return paths.video_file(TRACKS.name, self.recipe, self.video_id)


def recipes_with_tracks(record: VideoRecord) -> list[str]:
    """The names of the recipes that have tracked the objects in a video."""
    return [name for name in record.scorings if record.has_objects(name)]


def read_tracks(
    index: ReviewIndex,
    selection: Selection,
    recipe_of: Callable[[VideoRecord], str | None],
    columns: Sequence[str],
) -> Iterator[tuple[TrackFile, pa.Table]]:
    """Each file's rows of the tracks that overlap the selection. Each visit is given once.

    `recipe_of` says whose tracks to take from a video.
    """
    recipes = {record.video_id: recipe_of(record) for record in index.videos(selection).chosen}
    since, until = selection.unix_range

    def files() -> Iterator[TrackFile]:
        for timeline in index.selected_timelines(selection):
            # A track that began within the range may end in any later file.
            pieces = timeline.touching(since, math.inf) if timeline.is_dated else timeline.pieces
            for record in reversed(_records_of(pieces)):
                is_wanted = timeline.is_dated or record.video_id in recipes
                if is_wanted and (recipe := recipe_of(record)):
                    yield TrackFile(recipe, record.video_id, timeline)

    def read(file: TrackFile) -> tuple[TrackFile, pa.Table]:
        names = sorted({*columns, *FILTERED_COLUMNS})
        with suppress(FileNotFoundError):  # Pruned meanwhile.
            return file, index.store.read_columns(file.path, names)
        return file, TRACKS.schema.empty_table()

    # An earlier video may still hold a shorter row of a track, from before the next file came.
    continued: set[str] = set()
    for file, tracks in map_in_threads(read, files()):
        is_listed = np.zeros(len(tracks), bool)
        for number, track in enumerate(tracks.select(IDENTIFYING_COLUMNS).to_pylist()):
            track_id, began_in = track["track_id"], track["spans"][0]["video_id"]
            # Where another recipe's tracks are taken from its first video, that one lists it.
            is_taken = track_id in continued or recipes.get(began_in) not in (None, file.recipe)
            is_listed[number] = not is_taken and _is_stored(file.timeline, track["video_id"])
            if is_listed[number] and began_in != file.video_id:
                continued.add(track_id)
        if file.timeline.is_dated and selection.has_times:
            starts, ends = unix_times(tracks["starts_at"]), unix_times(tracks["ends_at"])
            is_listed &= (ends >= since) & (starts < until)
        if is_listed.any():
            yield file, tracks.filter(is_listed)


def _is_stored(timeline: CameraTimeline, video_id: str) -> bool:
    return video_id in timeline.by_video and not timeline.record(video_id).is_forgotten


def unix_times(instants: pa.ChunkedArray) -> np.ndarray:
    """A column of instants in Unix time, with NaN for a null."""
    return instants.cast(pa.int64()).to_numpy() / 1e6


def find_track(index: ReviewIndex, typed: str) -> tuple[TrackFile, Row]:
    """The row of the track with this id, whichever recipe found it, or else InputError."""
    track_id, nearest = typed.strip().lower(), list[str]()
    files = (file for t in index.timelines for file in _files_of(t, reversed(t.records)))
    for file, ids in map_in_threads(lambda file: (file, _ids_in(index, file)), files):
        if track_id in ids:
            track = _row(index, file, ids.index(track_id))
            if _is_stored(file.timeline, track["video_id"]):
                return file, track
            continue
        # Only ids that share an end with it are compared, because comparing is slow.
        alike = [i for i in ids if i[:3] == track_id[:3] or i[-3:] == track_id[-3:]]
        nearest = difflib.get_close_matches(track_id, nearest + alike, n=1, cutoff=0.75)
    hint = "`vad search STORE --object person` lists visits with their ids"
    if nearest:
        hint = f"did you mean {nearest[0]!r}?"
    raise InputError(f"{index.store.root}: no track {typed[:60]!r}; {hint}")


def track_of(index: ReviewIndex, track_id: str, video_id: str) -> tuple[TrackFile, Row] | None:
    """The row of a track that appears in this video, or None if it is gone."""
    timeline = index.timeline_of(video_id)
    later = timeline.touching(timeline.by_video[video_id][0].starts, math.inf)
    for file in _files_of(timeline, _records_of(later)):
        if track_id in (ids := _ids_in(index, file)):
            return file, _row(index, file, ids.index(track_id))
    return None


def _records_of(pieces: Iterable[Piece]) -> list[VideoRecord]:
    return list({piece.record.video_id: piece.record for piece in pieces}.values())


def _row(index: ReviewIndex, file: TrackFile, number: int) -> Row:
    return index.store.read_table(file.path).slice(number, 1).to_pylist()[0]


def _files_of(timeline: CameraTimeline, records: Iterable[VideoRecord]) -> Iterator[TrackFile]:
    for record in records:
        for recipe in recipes_with_tracks(record):
            yield TrackFile(recipe, record.video_id, timeline)


def _ids_in(index: ReviewIndex, file: TrackFile) -> list[str]:
    with suppress(FileNotFoundError):
        return index.store.read_columns(file.path, ["track_id"])["track_id"].to_pylist()
    return []


def item_of_track(file: TrackFile, track: Row) -> ReviewItem:
    """A track's whole visit, with its peak at its best picture."""
    timeline = file.timeline
    spans = [Span(**span) for span in track["spans"] if span["video_id"] in timeline.by_video]
    if len(spans) == 1 and spans[0].end_s == spans[0].start_s:
        spans = [Span(spans[0].video_id, spans[0].start_s, spans[0].end_s + SHORTEST_VISIT_S)]
    best_s = track["best_s"]
    if best_s is None:  # It has no picture.
        best_s = (track["start_s"] + track["end_s"]) / 2
    return ReviewItem(
        timeline,
        spans,
        track["video_id"],
        best_s,
        label=track["label"],
        reason=track["detail"] if track["detail"] not in (None, track["label"]) else "",
        box=tuple(track["box"].values()) if track["box"] else None,
        objects=[track["label"]],
        subject=Subject(None, track["track_id"]),
    )
