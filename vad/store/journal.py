"""Records that several processes may change, as a few append-only files.

A writer adds a small file every few seconds and merges them now and then. No file is ever
rewritten, and the newest record under a key wins, so neither a crash nor a second writer loses
what was saved. Opening it takes one listing, however many records there are.
"""

import time
import uuid
from collections.abc import Iterable, Iterator
from typing import ClassVar, Generic, TypeVar

import pyarrow as pa
from pydantic import TypeAdapter

from vad.store.store import Store

SAVE_EVERY_S = 2.0
MOST_FILES = 200
SCHEMA = pa.schema({"key": pa.string(), "revision": pa.int64(), "record": pa.large_binary()})

R = TypeVar("R")


class Journal(Generic[R]):
    folder: ClassVar[str]
    adapter: ClassVar[TypeAdapter]
    key_field: ClassVar[str]

    def __init__(self, store: Store, is_dry_run: bool = False) -> None:
        """Read all the records. With `is_dry_run`, changes stay in memory and are never saved."""
        self._is_dry_run = is_dry_run
        self._store = store
        self._records: dict[str, R] = {}
        self._revisions: dict[str, int] = {}
        self._unsaved: set[str] = set()
        self._files: set[str] = set()
        self._saved_at = time.monotonic()
        self.refresh()

    def __iter__(self) -> Iterator[R]:
        return iter(self._records.values())

    def __getitem__(self, key: str) -> R:
        return self._records[key]

    def get(self, key: str) -> R | None:
        return self._records.get(key)

    def put(self, record: R) -> None:
        """Note a new or changed record. It is saved within seconds, or by `save`."""
        key = getattr(record, self.key_field)
        self._records[key] = record
        # The clock orders writers that overlap; the increment survives a clock that is behind.
        self._revisions[key] = max(time.time_ns(), self._revisions.get(key, 0) + 1)
        self._unsaved.add(key)
        if time.monotonic() - self._saved_at > SAVE_EVERY_S:
            self.save()

    def save(self) -> None:
        if self._is_dry_run:
            return
        if self._unsaved:
            for key in self._unsaved:  # One that cannot be read back would lock everyone out.
                self.adapter.validate_json(self._as_json(key))
            self._append(self._unsaved)
            self._unsaved.clear()
        self._saved_at = time.monotonic()
        if len(self._files) > MOST_FILES:
            self._merge_files()

    def compact(self) -> None:
        self.save()
        if len(self._files) > 1:
            self._merge_files()

    def refresh(self) -> bool:
        """Take in what other writers have recorded, and say whether there was any."""
        known = len(self._files)
        while unread := self._listed() - self._files:
            for name in sorted(unread):
                try:
                    self._take_in(self._store.read_table(f"{self.folder}/{name}"))
                except FileNotFoundError:
                    continue  # Another writer merged it into a file that the next listing shows.
                self._files.add(name)
        return len(self._files) > known

    def _listed(self) -> set[str]:
        names = self._store.children(self.folder)
        return {name for name in names if name.endswith(".ledger") and not name.startswith(".")}

    def _take_in(self, table: pa.Table) -> None:
        for key, revision, text in zip(*table.to_pydict().values(), strict=True):
            if revision > self._revisions.get(key, 0):
                self._records[key] = self.adapter.validate_json(text)
                self._revisions[key] = revision

    def _merge_files(self) -> None:
        merged, self._files = self._files, set()
        self._append(self._records)
        for name in merged:
            self._store.delete(f"{self.folder}/{name}")

    def _as_json(self, key: str) -> bytes:
        return self.adapter.dump_json(self._records[key], by_alias=True)

    def _append(self, keys: Iterable[str]) -> None:
        ids = sorted(keys)
        revisions = [self._revisions[key] for key in ids]
        records = list(map(self._as_json, ids))
        name = f"{uuid.uuid4().hex}.ledger"
        self._store.write_table(
            f"{self.folder}/{name}", pa.table([ids, revisions, records], schema=SCHEMA)
        )
        self._files.add(name)
