"""Retention: removes the pictures, or all that is stored, of old footage."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, time, timedelta
from functools import partial
from itertools import chain
from typing import Literal

import numpy as np

from vad.archive.selection import Selection
from vad.archive.time_zones import first_instant
from vad.catalog.catalog import by_camera
from vad.catalog.supersede import delete_stale_outputs
from vad.fs import storage_for
from vad.fs.base import FileInfo
from vad.maintenance.references import Spans, changes_of, erase_references, pictured_spans
from vad.results.events import read_events
from vad.results.publish import publish
from vad.results.verdicts import verdicts_in_force
from vad.store import paths
from vad.store.extraction import ChunkRecord, Extraction
from vad.store.lease import lease
from vad.store.ledger import Ledger
from vad.store.outputs import all_outputs, chunk_outputs
from vad.store.records import Pruning, VideoRecord
from vad.store.store import Store
from vad.store.tables import BUILT_IN, stored_tables
from vad.store.verdicts import VerdictLog
from vad.threads import map_in_threads


@dataclass(frozen=True)
class CameraPruning:
    camera: str
    videos: int
    hours: float
    starts_at: datetime
    ends_at: datetime
    bytes: int  # That the store gets back, at least.
    events: int  # That go with it.
    recordings: int  # Of `watch`. The store has the only copy.
    kept_videos: int  # Videos that are kept in part, for an event marked real.


@dataclass(frozen=True)
class Spared:
    """A video that is kept because it reached the store lately, although its date is old."""

    camera: str
    path: str
    ends_at: datetime
    arrived_at: datetime


@dataclass
class Pruned:
    what: Literal["pictures", "everything"]
    before: datetime
    cameras: list[CameraPruning] = field(default_factory=list)
    undated: int = 0  # Videos that are kept because nothing tells their age.
    spared: list[Spared] = field(default_factory=list)
    keeps_deleted: bool | None = False  # As a versioned bucket does. None if it may not be asked.
    is_done: bool = False


@dataclass(frozen=True)
class _Cut:
    record: VideoRecord
    ended: float
    pruning: Pruning
    deleted: list[str]
    thinned: list[str]  # Files of pictures of which some rows are kept.


class PrunePlan:
    """What pruning would remove. Nothing is deleted until it is carried out."""

    def __init__(
        self,
        store: Store,
        selection: Selection,
        age: timedelta,
        everything: bool,
        trusts_clocks: bool,
    ) -> None:
        self._store, self._ledger = store, Ledger(store)
        before = (datetime.now(UTC) - age).astimezone(store.zone).replace(microsecond=0)
        self.summary = Pruned("everything" if everything else "pictures", before)
        storage = storage_for(store.root)
        self.summary.keeps_deleted = storage.keeps_deleted(store.root)
        walked = storage.walk(store.root, lambda _: True, by_folder=False)
        self._sizes = {file.uri: file.size for file in walked if isinstance(file, FileInfo)}
        self._picture_tables = {t.name for t in stored_tables(store).values() if t.holds_pictures}
        self._confirmed = self._confirmed_spans()
        self._events = Counter(read_events(store, None)["video_id"].to_pylist())
        cameras = selection.camera_names([record.place for record in self._ledger])
        self._cuts: list[_Cut] = []
        for camera, records in by_camera(r for r in self._ledger if not r.is_forgotten).items():
            # Left alone, a stream that was passed over would be scanned in the other's stead.
            has_two_streams = any(record.place.is_sub_stream for record in records)
            held = [r for r in records if camera in cameras and (r.is_wanted or has_two_streams)]
            ends = [self._ended(record) for record in held]
            self.summary.undated += ends.count(None)
            old = [
                (r, end)
                for r, end in zip(held, ends, strict=True)
                if end and end < before.timestamp()
            ]
            pictured = self._pictures_of_later_changes(records, [record for record, _ in old])
            cuts = [cut for record, end in old if (cut := self._cut(record, end, pictured))]
            if not trusts_clocks:
                cuts = self._without_recent_arrivals(cuts)
            if cuts:
                self._cuts += cuts
                self.summary.cameras.append(self._describe(camera, cuts))

    def _without_recent_arrivals(self, cuts: list[_Cut]) -> list[_Cut]:
        """The cuts of videos that also arrived long ago. A reset clock misdates new footage."""
        due = []
        for cut in cuts:
            record, arrived = cut.record, _arrived(cut.record)
            is_unfinished = record.pruned is not None and record.pruned.kept is None
            if arrived < self.summary.before.timestamp() or is_unfinished:
                due.append(cut)
            elif record.is_wanted:
                times = map(self._in_zone, (cut.ended, arrived))
                self.summary.spared.append(Spared(record.place.camera, record.path, *times))
        return due

    def _in_zone(self, unix: float) -> datetime:
        return datetime.fromtimestamp(round(unix), self._store.zone)

    def _confirmed_spans(self) -> dict[str, Spans]:
        """By video, the spans that are marked real, and the pictures of the changes in them."""
        confirmed = defaultdict(list)
        for verdict in verdicts_in_force(VerdictLog(self._store), self._ledger):
            for span in verdict.spans if verdict.decision == "real" else ():
                confirmed[span.video_id].append((span.start_s, span.end_s))
        changes = [
            change
            for video_id, spans in confirmed.items()
            for change in changes_of(self._store, self._ledger[video_id])
            if any(start_s <= change["peak_s"] <= end_s for start_s, end_s in spans)
        ]
        for video_id, spans in pictured_spans(changes).items():
            confirmed[video_id] += spans
        return dict(confirmed)

    def _pictures_of_later_changes(
        self, records: list[VideoRecord], old: list[VideoRecord]
    ) -> dict[str, Spans]:
        """By video, the pictures of the changes that are too recent to prune.

        `--everything` makes no exception for them.
        """
        if not old or self.summary.what == "everything":
            return {}
        old_ids = {record.video_id for record in old}
        later = [record for record in records if record.video_id not in old_ids]
        found = map_in_threads(partial(changes_of, self._store), later)
        return pictured_spans(chain.from_iterable(found))

    def _ended(self, record: VideoRecord) -> float | None:
        """The latest Unix time at which the video may have ended, or None if nothing tells."""
        place = record.place
        if place.anchors:
            return place.time_at(record.duration_s or 0.0) + place.may_be_later_s
        if place.day:
            midnight = datetime.combine(place.day + timedelta(1), time())
            return first_instant(midnight, self._store.zone).timestamp() + (record.duration_s or 0)
        return record.file.modified

    def _cut(self, record: VideoRecord, ended: float, pictured: dict[str, Spans]) -> _Cut | None:
        confirmed = self._confirmed.get(record.video_id, [])
        kept = sorted({*confirmed, *pictured.get(record.video_id, [])})
        pruning = Pruning("pictures" if kept else self.summary.what, kept)
        if record.pruned == pruning:
            return None
        stored = [path for path in all_outputs(record) if self._store.uri(path) in self._sizes]
        if pruning.what == "pictures":
            stored = [path for path in stored if paths.table_of(path) in self._picture_tables]
        covered = chunk_outputs(record)
        # A file that is not a chunk's covers the whole video, unless it is of an earlier reading.
        whole = set(stored) - set(covered) - set(record.superseded)
        covered |= dict.fromkeys(whole, (0.0, np.inf))
        thinned = [
            path
            for path, (start_s, end_s) in covered.items()
            if any(start < end_s and start_s <= end for start, end in kept)
        ]
        recording = [paths.recording(record.path)] if record.live and not confirmed else []
        deleted = [path for path in stored if path not in thinned]
        deleted += [path for path in recording if self._store.uri(path) in self._sizes]
        return _Cut(record, ended, pruning, deleted, [path for path in thinned if path in stored])

    def _describe(self, camera: str, cuts: list[_Cut]) -> CameraPruning:
        times = [time for cut in cuts for time in (cut.record.place.start, cut.ended) if time]
        read = [cut.record for cut in cuts if cut.record.is_wanted]
        gone = [cut.record for cut in cuts if cut.pruning.what == "everything"]
        deleted = [path for cut in cuts for path in cut.deleted]
        return CameraPruning(
            camera=camera,
            videos=len(read),
            hours=round(sum(record.duration_s or 0.0 for record in read) / 3600, 4),
            starts_at=self._in_zone(min(times)),
            ends_at=self._in_zone(max(times)),
            bytes=sum(self._sizes[self._store.uri(path)] for path in deleted),
            events=sum(self._events[record.video_id] for record in gone),
            recordings=sum(path.startswith(f"{paths.RECORDINGS}/") for path in deleted),
            kept_videos=sum(cut.record.video_id in self._confirmed for cut in cuts),
        )

    def carry_out(self, say: Callable[[str], None] = lambda _: None) -> None:
        with lease(self._store, say):
            self._cut_all()

    def _cut_all(self) -> None:
        """Make the cuts. Each is put in the ledger first, so that a rerun can finish it."""
        store, ledger = self._store, self._ledger
        confirmed_then, self._confirmed = self._confirmed, self._confirmed_spans()
        ledger.refresh()
        # Someone may have marked an event, or a scan replaced a file, since the plan was shown.
        cuts = [
            cut
            for cut in self._cuts
            if ledger[video_id := cut.record.video_id] is cut.record
            if self._confirmed.get(video_id) == confirmed_then.get(video_id)
        ]
        # This comes first, because a rerun passes over the videos that are already forgotten.
        if gone := {cut.record.video_id for cut in cuts if cut.pruning.what == "everything"}:
            cameras = {ledger[video_id].place.camera for video_id in gone}
            left = [r for r in ledger if r.place.camera in cameras and r.video_id not in gone]
            erase_references(store, ledger, left, gone)
        for cut in cuts:
            record = cut.record
            record.stale, record.pruned = (
                [*record.stale, *cut.deleted],
                replace(cut.pruning, kept=None),
            )
            if record.is_forgotten:
                record.extractions = {key: _bare(its) for key, its in record.extractions.items()}
                record.scorings, record.is_wanted, record.view = {}, False, None
                record.former_reading = record.former_reading and _bare(record.former_reading)
            ledger.put(record)
        ledger.save()
        publish(store, ledger)
        delete_stale_outputs(store, ledger)
        for cut in cuts:
            for path in cut.thinned:
                _keep_only(store, path, cut.pruning.kept or [])
            cut.record.pruned = cut.pruning
            ledger.put(cut.record)
        ledger.compact()
        self.summary.is_done = True


def _arrived(record: VideoRecord) -> float:
    """The Unix time at which the store took a video in. For an old record it is an estimate."""
    if record.arrived_at:
        return record.arrived_at
    encoded = [at for its in record.extractions.values() for at in its.derived_at.values()]
    return max(min(encoded, default=0.0), record.file.modified or 0.0)


def _bare(extraction: Extraction) -> Extraction:
    """The pass with only its length and pauses, which still date the files around it."""
    chunks = {index: ChunkRecord(chunk.coverage) for index, chunk in extraction.chunks.items()}
    return Extraction(extraction.plan, chunks)


def _keep_only(store: Store, path: str, spans: Spans) -> None:
    """Drop the rows outside these spans. A user's table whose rows have no span is kept whole."""
    pictures = store.read_table(path)
    if {"start_s", "end_s"} <= set(pictures.column_names):
        starts, ends = pictures["start_s"].to_numpy(), pictures["end_s"].to_numpy()
        within = [(starts < end_s) & (ends > start_s) for start_s, end_s in spans]
    elif paths.table_of(path) in BUILT_IN:
        times_s = pictures["time_s"].to_numpy()
        within = [(start_s <= times_s) & (times_s <= end_s) for start_s, end_s in spans]
    else:
        return
    store.write_table(path, pictures.filter(np.any(within, axis=0)))
