"""Retention: removes the pictures, or all that is stored, of old footage."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, time, timedelta
from typing import Literal

import numpy as np

from vad.archive.selection import Selection
from vad.archive.time_zones import first_instant
from vad.stages.catalogue import by_camera
from vad.stages.choose import spare_streams
from vad.stages.inventory import sweep
from vad.stages.publish import publish
from vad.stages.results import read_events
from vad.stages.verdicts import standing
from vad.storage import storage_for
from vad.storage.base import FileInfo
from vad.store import paths
from vad.store.lease import lease
from vad.store.ledger import Ledger
from vad.store.records import ChunkRecord, Extraction, Pruning, VideoRecord
from vad.store.store import Store
from vad.store.verdicts import Verdicts

Spans = list[tuple[float, float]]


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


@dataclass
class Pruned:
    what: Literal["pictures", "everything"]
    before: datetime
    cameras: list[CameraPruning] = field(default_factory=list)
    undated: int = 0  # Videos that are kept because nothing tells their age.
    is_done: bool = False


@dataclass(frozen=True)
class _Cut:
    record: VideoRecord
    ended: float
    pruning: Pruning
    deleted: list[str]
    thinned: list[str]  # Files of frames that hold a confirmed event.


class PrunePlan:
    """Deletes nothing until it is carried out."""

    def __init__(
        self, store: Store, selection: Selection, age: timedelta, everything: bool
    ) -> None:
        self._store, self._ledger = store, Ledger(store)
        before = (datetime.now(UTC) - age).astimezone(store.zone).replace(microsecond=0)
        self.summary = Pruned("everything" if everything else "pictures", before)
        walked = storage_for(store.root).walk(store.root, lambda _: True, by_folder=False)
        self._sizes = {file.uri: file.size for file in walked if isinstance(file, FileInfo)}
        self._confirmed = self._confirmed_spans()
        self._events = Counter(read_events(store, None)["video_id"].to_pylist())
        cameras = selection.camera_names([record.place for record in self._ledger])
        spare = spare_streams(self._ledger)  # Left alone, these would be scanned in their stead.
        self._cuts: list[_Cut] = []
        for camera, records in by_camera(r for r in self._ledger if not r.is_forgotten).items():
            held = [
                r for r in records if camera in cameras and (r.is_wanted or r.video_id in spare)
            ]
            ends = [self._ended(record) for record in held]
            self.summary.undated += ends.count(None)
            old = [
                (r, end)
                for r, end in zip(held, ends, strict=True)
                if end and end < before.timestamp()
            ]
            if cuts := [cut for record, end in old if (cut := self._cut(record, end))]:
                self._cuts += cuts
                self.summary.cameras.append(self._describe(camera, cuts))

    def _confirmed_spans(self) -> dict[str, Spans]:
        confirmed = defaultdict(list)
        for verdict in standing(Verdicts(self._store), self._ledger):
            for span in verdict.spans if verdict.decision == "real" else ():
                confirmed[span.video_id].append((span.start_s, span.end_s))
        return dict(confirmed)

    def _ended(self, record: VideoRecord) -> float | None:
        """The latest that it may have: a file is never written before it is recorded."""
        place = record.place
        if place.anchors:
            return place.time_at(record.duration_s or 0.0) + place.may_be_later_s
        if place.day:
            midnight = datetime.combine(place.day + timedelta(1), time())
            return first_instant(midnight, self._store.zone).timestamp() + (record.duration_s or 0)
        return record.file.modified

    def _cut(self, record: VideoRecord, ended: float) -> _Cut | None:
        kept = sorted(self._confirmed.get(record.video_id, []))
        pruning = Pruning("pictures" if kept else self.summary.what, kept)
        if record.pruned == pruning:
            return None
        stored = [path for path in record.outputs() if self._store.uri(path) in self._sizes]
        stored = [p for p in stored if pruning.what == "everything" or p.startswith("frames/")]
        thinned = [
            paths.chunk("frames", sampler, record.video_id, index)
            for sampler, extraction in record.extractions.items()
            for index, chunk in enumerate(extraction.plan.chunks)
            if any(start < (chunk.end_s or np.inf) and chunk.start_s <= end for start, end in kept)
        ]
        recording = [paths.recording(record.path)] if record.live and not kept else []
        deleted = [path for path in stored if path not in thinned]
        deleted += [path for path in recording if self._store.uri(path) in self._sizes]
        return _Cut(record, ended, pruning, deleted, [path for path in thinned if path in stored])

    def _describe(self, camera: str, cuts: list[_Cut]) -> CameraPruning:
        times = [time for cut in cuts for time in (cut.record.place.start, cut.ended) if time]
        first, last = (
            datetime.fromtimestamp(round(t), self._store.zone) for t in (min(times), max(times))
        )
        read = [cut.record for cut in cuts if cut.record.is_wanted]
        gone = [cut.record for cut in cuts if cut.pruning.what == "everything"]
        deleted = [path for cut in cuts for path in cut.deleted]
        return CameraPruning(
            camera=camera,
            videos=len(read),
            hours=round(sum(record.duration_s or 0.0 for record in read) / 3600, 4),
            starts_at=first,
            ends_at=last,
            bytes=sum(self._sizes[self._store.uri(path)] for path in deleted),
            events=sum(self._events[record.video_id] for record in gone),
            recordings=sum(path.startswith(f"{paths.RECORDINGS}/") for path in deleted),
            kept_videos=sum(bool(cut.pruning.kept) for cut in cuts),
        )

    def carry_out(self, say: Callable[[str], None] = lambda _: None) -> None:
        with lease(self._store, say):
            self._cut_all()

    def _cut_all(self) -> None:
        """Each cut is booked first, so that a rerun finishes one that was interrupted."""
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
        for cut in cuts:
            record = cut.record
            record.stale, record.pruned = (
                [*record.stale, *cut.deleted],
                replace(cut.pruning, kept=None),
            )
            if record.is_forgotten:
                record.extractions = {key: _bare(its) for key, its in record.extractions.items()}
                record.scorings, record.is_wanted = {}, False
            ledger.put(record)
        ledger.save()
        publish(store, ledger)
        sweep(store, ledger)
        for cut in cuts:
            for path in cut.thinned:
                _keep_only(store, path, cut.pruning.kept or [])
            cut.record.pruned = cut.pruning
            ledger.put(cut.record)
        ledger.compact()
        self.summary.is_done = True


def _bare(extraction: Extraction) -> Extraction:
    """Its length and pauses, which still date the files around it."""
    chunks = {index: ChunkRecord(chunk.coverage) for index, chunk in extraction.chunks.items()}
    return Extraction(extraction.plan, chunks)


def _keep_only(store: Store, path: str, spans: Spans) -> None:
    frames = store.read_table(path)
    starts, ends = frames["start_s"].to_numpy(), frames["end_s"].to_numpy()
    is_kept = np.any([(starts < end_s) & (ends > start_s) for start_s, end_s in spans], axis=0)
    store.write_table(path, frames.filter(is_kept))
