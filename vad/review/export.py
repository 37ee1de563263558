"""Clips to hand over, with a sheet that says exactly where each came from."""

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
from vad.catalog.gaps import SHORTEST_GAP_S
from vad.errors import InputError, VadError
from vad.fs import storage_for
from vad.fs.base import FileInfo
from vad.plain_data import write_csv
from vad.review import cutting
from vad.review.library import Library, class_of
from vad.review.pictures import Pictures
from vad.review.reels import Piece
from vad.review.sighting import Sighting, sighting_between
from vad.review.source import Source, sha256_of, source_of

SHEET = "clips.csv"
THUMBNAIL_SIDE = 1920
COLUMNS = [
    *("clip", "clip_start_s", "camera", "starts_at", "ends_at"),
    *("source", "source_start_s", "source_end_s", "clip_sha256", "source_sha256"),
    *("playable", "playable_sha256", "thumbnail"),
    *("event_id", "score", "label", "reason", "verdict", "note"),
]


@dataclass
class Exported:
    folder: str
    rows: list[dict[str, Any]] = field(default_factory=list)  # One for each source of each clip.
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def footage_between(library: Library, selection: Selection, notes: list[str]) -> list[Sighting]:
    """One for each camera."""
    assert selection.since and selection.until
    since, until, found = selection.since.timestamp(), selection.until.timestamp(), []
    for reel in library.selected_reels(selection):
        if not reel.is_dated:
            count = wording.count(len(reel.pieces), "file")
            notes.append(f"{reel.camera}: left out: {count} with no known time.")
            continue
        pieces = reel.footage(since, until)
        if (lacking_s := until - since - sum(p.until - p.at for p in pieces)) > SHORTEST_GAP_S:
            lack = wording.duration(lacking_s) if pieces else "any"
            notes.append(f"{reel.camera}: has no readable footage for {lack} of that time.")
        if pruned := sum(piece.record.is_forgotten for piece in reel.touching(since, until)):
            notes.append(f"{reel.camera}: `vad prune` has removed {wording.count(pruned, 'file')}.")
        if pieces:
            first = pieces[0]
            found.append(sighting_between(reel, since, until, first.record.video_id, first.start_s))
    if not found:
        raise InputError(f"nothing to export {selection.describe_times()}. {' '.join(notes)}")
    return found


class Exporter:
    def __init__(self, library: Library, pictures: Pictures, folder: str, pad_s: float) -> None:
        self._store, self._pictures, self._pad_s = library.store, pictures, pad_s
        self._result = Exported(folder)
        self._hashes: dict[FileInfo, str] = {}

    def export(
        self, sightings: Sequence[Sighting], on_done: Callable[[], None] = lambda: None
    ) -> Exported:
        """One that fails does not stop the rest."""
        result, digits = self._result, len(str(len(sightings)))
        storage = storage_for(result.folder)
        try:
            for number, sighting in enumerate(sightings, 1):
                name = f"{number:0{digits}}-" * (len(sightings) > 1) + self.name_of(sighting)
                try:
                    with tempfile.TemporaryDirectory(prefix="vad-export-") as scratch:
                        rows = self._cut(sighting, Path(scratch, name))
                        for file in sorted(Path(scratch).iterdir()):
                            storage.take_over(file, f"{result.folder}/{file.name}")
                    result.rows += rows
                except VadError as error:
                    result.failures.append(f"{name}: {error}")
                on_done()
        finally:
            if result.rows:
                write_csv(sheet := io.StringIO(), result.rows, COLUMNS)
                # The mark tells Excel that names are in UTF-8.
                data = sheet.getvalue().encode("utf-8-sig")
                storage.write(f"{result.folder}/{SHEET}", data, scratch=result.folder)
        return result

    def name_of(self, sighting: Sighting) -> str:
        if sighting.reel.is_dated:
            when = f"{datetime.fromtimestamp(sighting.at + 1e-3, self._store.zone):%Y%m%d-%H%M%S}"
        else:
            when = f"{Path(sighting.path).stem[:30]}-{int(sighting.peak_s)}s"
        return re.sub(r"\W+", "-", f"{sighting.reel.camera[-30:]}-{when}").strip("-")

    def _cut(self, sighting: Sighting, stem: Path) -> list[dict[str, Any]]:
        pieces, sources = self._reachable(sighting)
        clips = self._pictures.run(partial(cutting.cut, sources, stem), sighting.path)
        thumbnail = stem.with_name(f"{stem.name}.jpg")
        at_peak = [
            (p.record, sighting.peak_s) for p in pieces if p.record.video_id == sighting.video_id
        ]
        record, time_s = at_peak[0] if at_peak else (pieces[0].record, pieces[0].start_s)
        thumbnail.write_bytes(self._pictures.still(record, time_s, THUMBNAIL_SIDE))
        about = {
            "camera": sighting.reel.camera,
            "thumbnail": thumbnail.name,
            "event_id": sighting.event_id,
            "score": sighting.score and round(sighting.score, 4),
            "label": class_of(sighting),
            "reason": sighting.reason,
            "verdict": sighting.decision,
            "note": sighting.verdict.note if sighting.verdict else None,
        }
        rows = []
        for clip in clips:
            files = {
                "clip": clip.file.name,
                "clip_sha256": _sha256(clip.file),
                "playable": clip.playable and clip.playable.name,
                "playable_sha256": clip.playable and _sha256(clip.playable),
            }
            for taken in clip.taken:
                row = (
                    about | files | self._origin(pieces[taken.number], sources[taken.number], taken)
                )
                rows.append({column: row[column] for column in COLUMNS})
        return rows

    def _reachable(self, sighting: Sighting) -> tuple[list[Piece], list[Source]]:
        """A file that is gone costs only its own part."""
        pieces, sources, lost = [], [], {}
        for piece in sighting.footage(self._pad_s):
            try:
                sources.append(source_of(self._store, piece.record, piece.start_s, piece.end_s))
                pieces.append(piece)
            except VadError as error:
                lost[piece.record.video_id] = error
        own = {span.video_id for span in sighting.spans}
        if not own & {piece.record.video_id for piece in pieces}:
            raise next(iter(lost.values()), VadError("its footage has been pruned"))
        for video_id, cause in lost.items():
            if video_id in own:
                self._result.failures.append(f"part of {self.name_of(sighting)}: {cause}")
            else:
                self._result.notes.append(f"A clip has less padding: {cause}")
        return pieces, sources

    def _origin(self, piece: Piece, source: Source, taken: cutting.Taken) -> dict[str, Any]:
        def instant(offset_s: float) -> datetime | None:
            unix = round(piece.at + offset_s - piece.start_s, 3)
            return (
                datetime.fromtimestamp(unix, self._store.zone)
                if piece.record.place.anchors
                else None
            )

        if source.file not in self._hashes:
            self._hashes[source.file] = sha256_of(source.file)
        return {
            "clip_start_s": round(taken.clip_start_s, 3),
            "starts_at": instant(taken.start_s),
            "ends_at": instant(taken.end_s),
            "source": readable(source.file.uri),
            "source_start_s": round(taken.start_s, 3),
            "source_end_s": round(taken.end_s, 3),
            "source_sha256": self._hashes[source.file],
        }


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
