"""Exports clips, with a CSV file that says exactly where each came from."""

import hashlib
import io
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from vad import wording
from vad.archive.listing import readable
from vad.archive.selection import Selection
from vad.catalog.camera_timeline import CameraTimeline, Piece
from vad.catalog.gaps import SHORTEST_GAP_S
from vad.errors import InputError, SourceChanged, VadError
from vad.fs import storage_for
from vad.fs.base import FileInfo
from vad.plain_data import write_csv
from vad.results.filter import label_of
from vad.review.index import ReviewIndex
from vad.review.item import ReviewItem
from vad.review.media.clips import ClipPart, cut
from vad.review.media.decoder import MediaDecoder
from vad.review.media.source import SourceExcerpt, sha256_of, source_file, source_of
from vad.review.pictures import PICTURE_NAMES, pictures_of
from vad.store.records import VideoRecord
from vad.store.store import Store

CSV_NAME = "clips.csv"
THUMBNAIL_SIDE = 1920
COLUMNS = [
    *("clip", "clip_start_s", "camera", "starts_at", "ends_at"),
    *("source", "source_start_s", "source_end_s", "clip_sha256", "source_sha256"),
    *("playable", "playable_sha256", "thumbnail"),
    *("event_id", "score", "label", "reason", "verdict", "note"),
    *("kind", "zone", "objects", "track_id", "description", *PICTURE_NAMES),
]


@dataclass
class ExportResult:
    """What an export wrote, what it could not write, and what else the user should know."""

    folder: str
    rows: list[dict[str, Any]] = field(default_factory=list)  # One for each source of each clip.
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def footage_between(index: ReviewIndex, selection: Selection, notes: list[str]) -> list[ReviewItem]:
    """An item for each camera, with all its footage in the range. `notes` gains what is missing."""
    assert selection.since and selection.until
    since, until, found = selection.since.timestamp(), selection.until.timestamp(), []
    for timeline in index.selected_timelines(selection):
        camera = timeline.camera
        if not timeline.is_dated:
            count = wording.count(len(timeline.pieces), "file")
            notes.append(f"{camera}: left out: {count} with no known time.")
            continue
        overwritten = _overwritten(index.store, timeline, since, until)
        if overwritten:
            count = wording.count(len(overwritten), "video")
            notes.append(f"{camera}: left out: {count} that other footage has overwritten.")
        available = timeline.without(overwritten)
        pieces = available.footage(since, until)
        missing_s = until - since - sum(piece.ends - piece.starts for piece in pieces)
        if missing_s > SHORTEST_GAP_S:
            length = wording.duration(missing_s) if pieces else "any"
            notes.append(f"{camera}: has no readable footage for {length} of that time.")
        if pruned := sum(piece.record.is_forgotten for piece in timeline.touching(since, until)):
            notes.append(f"{camera}: `vad prune` has removed {wording.count(pruned, 'file')}.")
        if pieces:
            spans = [piece.span for piece in pieces]
            found.append(ReviewItem(available, spans, spans[0].video_id, spans[0].start_s))
    if not found:
        raise InputError(f"nothing to export {selection.describe_times()}. {' '.join(notes)}")
    return found


def _overwritten(store: Store, timeline: CameraTimeline, since: float, until: float) -> set[str]:
    """The ids of the videos in a range that have lost their file name, and cannot be exported.

    Either the video's bytes are gone, or the footage that took its name has the same time.
    """
    overwritten = set()
    for piece in timeline.touching(since, until):
        record = piece.record
        if not (record.is_replaced and piece.has_footage and piece.overlaps(since, until)):
            continue
        is_covered = any(
            other.record.path == record.path and other.overlaps(piece.starts, piece.ends)
            for other in timeline.touching(piece.starts, piece.ends)
            if other.has_footage and not other.record.is_replaced
        )
        if is_covered or not _has_source(store, record):
            overwritten.add(record.video_id)
    return overwritten


def _has_source(store: Store, record: VideoRecord) -> bool:
    try:
        source_file(store, record)
    except SourceChanged:
        return False
    return True


class Exporter:
    """Cuts review items into a folder, each with `pad_s` more on either side."""

    def __init__(
        self, index: ReviewIndex, decoder: MediaDecoder, folder: str, pad_s: float
    ) -> None:
        self._store, self._decoder, self._pad_s = index.store, decoder, pad_s
        self._index, self._result = index, ExportResult(folder)
        self._hashes: dict[FileInfo, str] = {}

    def export(
        self, items: Sequence[ReviewItem], on_done: Callable[[], None] = lambda: None
    ) -> ExportResult:
        """Write each item's files, and then the CSV file. A failure does not stop the rest."""
        result, digits = self._result, len(str(len(items)))
        storage = storage_for(result.folder)
        try:
            for number, item in enumerate(items, 1):
                name = self.name_of(item)
                if len(items) > 1:
                    name = f"{number:0{digits}}-{name}"
                try:
                    with tempfile.TemporaryDirectory(prefix="vad-export-") as scratch:
                        rows = self._cut(item, Path(scratch, name))
                        for file in sorted(Path(scratch).iterdir()):
                            storage.take_over(file, f"{result.folder}/{file.name}")
                    result.rows += rows
                except VadError as error:
                    result.failures.append(f"{name}: {error}")
                on_done()
        finally:
            if result.rows:
                sheet = io.StringIO()
                write_csv(sheet, result.rows, COLUMNS)
                # The byte order mark tells Excel that names are in UTF-8.
                data = sheet.getvalue().encode("utf-8-sig")
                storage.write(f"{result.folder}/{CSV_NAME}", data, scratch=result.folder)
        return result

    def name_of(self, item: ReviewItem) -> str:
        """The stem of an item's file names: its camera and its time."""
        if item.timeline.is_dated:
            when = f"{datetime.fromtimestamp(item.starts + 1e-3, self._store.zone):%Y%m%d-%H%M%S}"
        else:
            when = f"{Path(item.record.path).stem[:30]}-{int(item.peak_s)}s"
        return re.sub(r"\W+", "-", f"{item.timeline.camera[-30:]}-{when}").strip("-")

    def _cut(self, item: ReviewItem, stem: Path) -> list[dict[str, Any]]:
        """Write an item's clips and pictures, and return their rows of the CSV file."""
        pieces, sources = self._reachable(item)
        clips = self._decoder.run(partial(cut, sources, stem), item.record.path)
        thumbnail = stem.with_name(f"{stem.name}.jpg")
        at_peak = [(p.record, item.peak_s) for p in pieces if p.record.video_id == item.video_id]
        record, time_s = at_peak[0] if at_peak else (pieces[0].record, pieces[0].start_s)
        thumbnail.write_bytes(self._decoder.still(record, time_s, THUMBNAIL_SIDE))
        about = {
            "camera": item.timeline.camera,
            "thumbnail": thumbnail.name,
            "event_id": item.event_id,
            "score": item.score and round(item.score, 4),
            "label": label_of(item),
            "reason": item.reason,
            "verdict": item.decision,
            "note": item.verdict.note if item.verdict else None,
            "kind": item.kind,
            "zone": item.zone,
            "objects": ", ".join(item.objects) or None,
            "track_id": item.track_id,
            "description": item.description,
            **dict.fromkeys(PICTURE_NAMES),
        }
        for name, jpeg in pictures_of(self._index, item).items():
            about[name] = f"{stem.name}-{name}.jpg"
            stem.with_name(f"{stem.name}-{name}.jpg").write_bytes(jpeg)
        rows = []
        for clip in clips:
            files = {
                "clip": clip.file.name,
                "clip_sha256": _sha256(clip.file),
                "playable": clip.playable and clip.playable.name,
                "playable_sha256": clip.playable and _sha256(clip.playable),
            }
            for part in clip.parts:
                origin = self._origin(pieces[part.source_index], sources[part.source_index], part)
                row = about | files | origin
                rows.append({column: row[column] for column in COLUMNS})
        return rows

    def _reachable(self, item: ReviewItem) -> tuple[list[Piece], list[SourceExcerpt]]:
        """The item's pieces whose files can still be read, and their sources.

        A file that is gone costs only its own part, and is reported.
        """
        pieces, sources, lost = [], [], {}
        for piece in item.footage(self._pad_s):
            try:
                sources.append(source_of(self._store, piece.record, piece.start_s, piece.end_s))
                pieces.append(piece)
            except VadError as error:
                lost[piece.record.video_id] = error
        own = {span.video_id for span in item.spans}
        if not own & {piece.record.video_id for piece in pieces}:
            raise next(iter(lost.values()), VadError("its footage has been pruned"))
        for video_id, cause in lost.items():
            if video_id in own:
                self._result.failures.append(f"part of {self.name_of(item)}: {cause}")
            else:
                self._result.notes.append(f"A clip has less padding: {cause}")
        return pieces, sources

    def _origin(self, piece: Piece, source: SourceExcerpt, part: ClipPart) -> dict[str, Any]:
        """The columns that say where a part of a clip came from."""

        def instant(offset_s: float) -> datetime | None:
            if not piece.record.place.anchors:
                return None
            return datetime.fromtimestamp(round(piece.time_at(offset_s), 3), self._store.zone)

        if source.file not in self._hashes:
            self._hashes[source.file] = sha256_of(source.file)
        return {
            "clip_start_s": round(part.clip_start_s, 3),
            "starts_at": instant(part.start_s),
            "ends_at": instant(part.end_s),
            "source": readable(source.file.uri),
            "source_start_s": round(part.start_s, 3),
            "source_end_s": round(part.end_s, 3),
            "source_sha256": self._hashes[source.file],
        }


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
