"""The record of finished work, as a few append-only files.

A run adds a small file every few seconds and merges them when it ends. No file is ever
rewritten, and the newest record of a video wins, so a crash or a second run can only cause work
to be done again. Opening it takes one listing, however many videos there are.
"""

import time
import uuid
from collections.abc import Iterable, Iterator

import pyarrow as pa
from pydantic import TypeAdapter

from vad.store import paths
from vad.store.records import VideoRecord
from vad.store.store import Store

SAVE_EVERY_S = 2.0
MOST_FILES = 200
SCHEMA = pa.schema({"video_id": pa.string(), "revision": pa.int64(), "record": pa.large_binary()})
RECORD = TypeAdapter(VideoRecord)


class Ledger:
    def __init__(self, store: Store, is_rehearsal: bool = False) -> None:
        """A rehearsal keeps its changes in memory."""
        self._is_rehearsal = is_rehearsal
        self._store = store
        self._records: dict[str, VideoRecord] = {}
        self._revisions: dict[str, int] = {}
        self._unsaved: set[str] = set()
        self._files: set[str] = set()
        self._saved_at = time.monotonic()
        self.refresh()

    def __iter__(self) -> Iterator[VideoRecord]:
        return iter(self._records.values())

    def __getitem__(self, video_id: str) -> VideoRecord:
        return self._records[video_id]

    def get(self, video_id: str) -> VideoRecord | None:
        return self._records.get(video_id)

    def put(self, record: VideoRecord) -> None:
        """Note a new or changed record. It is saved within seconds, or by `save`."""
        video_id = record.video_id
        self._records[video_id] = record
        # The clock orders runs that overlap; the increment survives a clock that is behind.
        self._revisions[video_id] = max(time.time_ns(), self._revisions.get(video_id, 0) + 1)
        self._unsaved.add(video_id)
        if time.monotonic() - self._saved_at > SAVE_EVERY_S:
            self.save()

    def save(self) -> None:
        if self._is_rehearsal:
            return
        if self._unsaved:
            self._append(self._unsaved)
            self._unsaved.clear()
        self._saved_at = time.monotonic()
        if len(self._files) > MOST_FILES:
            self._merge_files()

    def compact(self) -> None:
        self.save()
        if len(self._files) > 1:
            self._merge_files()

    def refresh(self) -> None:
        """Take in what other runs have recorded."""
        while unread := self._listed() - self._files:
            for name in sorted(unread):
                try:
                    self._take_in(self._store.read_table(f"{paths.LEDGER}/{name}"))
                except FileNotFoundError:
                    continue  # Another run merged it into a file that the next listing shows.
                self._files.add(name)

    def _listed(self) -> set[str]:
        names = self._store.children(paths.LEDGER)
        return {name for name in names if name.endswith(".ledger") and not name.startswith(".")}

    def _take_in(self, table: pa.Table) -> None:
        for video_id, revision, text in zip(*table.to_pydict().values(), strict=True):
            if revision > self._revisions.get(video_id, 0):
                self._records[video_id] = RECORD.validate_json(text)
                self._revisions[video_id] = revision

    def _merge_files(self) -> None:
        merged, self._files = self._files, set()
        self._append(self._records)
        for name in merged:
            self._store.delete(f"{paths.LEDGER}/{name}")

    def _append(self, video_ids: Iterable[str]) -> None:
        ids = sorted(video_ids)
        revisions = [self._revisions[video_id] for video_id in ids]
        records = [RECORD.dump_json(self._records[video_id]) for video_id in ids]
        name = f"{uuid.uuid4().hex}.ledger"
        self._store.write_table(
            f"{paths.LEDGER}/{name}", pa.table([ids, revisions, records], schema=SCHEMA)
        )
        self._files.add(name)
