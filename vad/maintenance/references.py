"""Rows in one video's files that speak of another video, which pruning must allow for.

A track's row lies in the file of its last video, and a change's row names the video that shows
the scene before it.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from vad.results.changes import stored_changes
from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.store import Store
from vad.store.tables import CHANGES, TRACKS, Table
from vad.threads import map_in_threads

Row = dict[str, Any]
Spans = list[tuple[float, float]]

MOMENT_S = 1e-3  # The length of a span that stands for one stored frame.


def changes_of(store: Store, record: VideoRecord) -> list[Row]:
    """A video's rows of `changes`, from every recipe."""
    return [row for recipe in record.scorings for row in stored_changes(store, record, recipe)]


def pictured_spans(changes: Iterable[Row]) -> dict[str, Spans]:
    """By video, a span for the before and the after picture of each of these changes."""
    spans = defaultdict(list)
    for change in changes:
        before = change["before_video_id"], change["before_s"]
        for video_id, time_s in (before, (change["video_id"], change["after_s"])):
            if video_id:
                spans[video_id].append((time_s, time_s + MOMENT_S))
    return dict(spans)


def erase_references(
    store: Store, ledger: Ledger, records: Iterable[VideoRecord], gone: Collection[str]
) -> None:
    """Remove from these records' files all that they hold of the videos whose ids are `gone`."""

    def erase(record: VideoRecord) -> None:
        for path in _video_files(record, TRACKS):
            with suppress(FileNotFoundError):
                spans = pc.list_flatten(store.read_columns(path, ["spans"])["spans"])
                if any(span["video_id"] in gone for span in spans.to_pylist()):
                    _rewrite(store, path, lambda row: _track_without(row, gone, ledger))
        for path in _video_files(record, CHANGES):
            with suppress(FileNotFoundError):
                before = store.read_columns(path, ["before_video_id"])["before_video_id"]
                if any(video_id in gone for video_id in before.to_pylist()):
                    _rewrite(store, path, lambda row: _change_without(row, gone))

    list(map_in_threads(erase, records))


def _video_files(record: VideoRecord, table: Table) -> Iterator[str]:
    """The files that a video may have of a camera stage's table, one for each recipe."""
    for recipe, scoring in record.scorings.items():
        if table.name in scoring.tables:
            yield paths.video_file(table.name, recipe, record.video_id)


def _rewrite(store: Store, path: str, edit: Callable[[Row], Row | None]) -> None:
    table = store.read_table(path)
    rows = list(filter(None, map(edit, table.to_pylist())))
    store.write_table(path, pa.Table.from_pylist(rows, table.schema))


def _track_without(track: Row, gone: Collection[str], ledger: Ledger) -> Row | None:
    """The part of a track that lies in the other videos, or None if there is no such part."""
    spans = [span for span in track["spans"] if span["video_id"] not in gone]
    if len(spans) == len(track["spans"]):
        return track
    if not spans:
        return None
    first, length_s = spans[0], sum(span["end_s"] - span["start_s"] for span in spans)
    track = track | {"spans": spans, "duration_s": length_s}
    place = ledger[first["video_id"]].place
    if track["ends_at"] and place.anchors:
        track["starts_at"] = place.instant_at(first["start_s"])
        track["duration_s"] = (track["ends_at"] - track["starts_at"]).total_seconds()
    if track["video_id"] in gone:  # Its best picture goes too.
        track |= first | dict.fromkeys(["best_s", "box", "tracklet_id", "vector"])
    return track


def _change_without(change: Row, gone: Collection[str]) -> Row:
    if change["before_video_id"] in gone:
        return change | {"before_video_id": None, "before_s": None}
    return change
