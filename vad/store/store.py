"""A store's folder or prefix, and whole-or-nothing reads and writes within it."""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq

from vad.archive.time_zones import machine_zone, zone_named
from vad.errors import InputError, LeaseLost, StorageError, first_line
from vad.fs import storage_for
from vad.fs.base import with_retries
from vad.store import paths

T = TypeVar("T")

FORMAT_VERSION = 1
CELL_BLOCK_BYTES = 2**19
LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found", paths.SCRATCH}
LEASE_TRUSTED_S = 5.0


@dataclass
class Fence:
    """The lease that writes are made under, if any. It travels to the workers with the store."""

    lease: str | None = None  # Its path.
    seen_at: float = 0.0  # Unix time, since the monotonic clock stops while a laptop sleeps.


@dataclass(frozen=True)
class Store:
    root: str
    zone: ZoneInfo
    fence: Fence = field(default_factory=Fence, compare=False)

    @classmethod
    def open(cls, location: str, may_be_new: bool = False, timezone: str | None = None) -> Self:
        """Check a location without writing to it. `timezone` is for a new store."""
        storage = storage_for(location)
        store = cls(storage.resolve(location), ZoneInfo("UTC"))
        try:
            is_file = storage.stat(store.root) is not None and not store.has(paths.MARKER)
            names = set() if is_file else set(storage.children(store.root)) - LITTER
        except StorageError as error:
            raise InputError(str(error)) from error
        if paths.MARKER in names:
            store = replace(store, zone=store._stored_zone(location))
            if timezone and _zone(timezone).key != store.zone.key:
                raise InputError(
                    f"{location}: its time zone is {store.zone.key}, fixed when it was made; "
                    "give cameras their own in a cameras file"
                )
            return store
        if is_file:
            raise InputError(f"{location}: is a file; a store is a folder")
        if not may_be_new:
            raise InputError(f"{location}: no store here; `vad scan SOURCE STORE` makes one")
        if names:
            raise InputError(
                f"{location}: holds other files, such as {min(names)}; "
                "give a new or empty folder as the store"
            )
        return replace(store, zone=_zone(timezone))

    def _stored_zone(self, location: str) -> ZoneInfo:
        try:
            marker = self.read_json(paths.MARKER)
            if (version := int(marker["format_version"])) > FORMAT_VERSION:
                raise InputError(
                    f"{location}: has format {version}, and this vad reads up to "
                    f"{FORMAT_VERSION}; upgrade vad"
                )
            return ZoneInfo(marker["timezone"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{location}: its {paths.MARKER} was not written by vad") from error

    def create(self) -> None:
        try:
            if not self.has(paths.MARKER):
                marker = {"format_version": FORMAT_VERSION, "timezone": self.zone.key}
                self.write_json(paths.MARKER, marker)
        except StorageError as error:
            raise InputError(f"cannot make the store: {error}") from error

    def uri(self, path: str) -> str:
        return f"{self.root}/{path}"

    def has(self, path: str) -> bool:
        return storage_for(self.root).stat(self.uri(path)) is not None

    def children(self, folder: str) -> list[str]:
        return storage_for(self.root).children(self.uri(folder))

    def recipe_names(self) -> list[str]:
        """The names of the recipes that have scored this store."""
        names = self.children("recipes")
        return [name[:-5] for name in names if name.endswith(".json") and name[0] != "."]

    def read(self, path: str) -> bytes:
        return storage_for(self.root).read(self.uri(path))

    def unfenced(self) -> Self:
        """The same store without the lease check, for files that no other run writes."""
        return replace(self, fence=Fence())

    def check_lease(self) -> None:
        """Raise LeaseLost if another run has broken this one's lease."""
        lease, now = self.fence.lease, time.time()
        if lease and abs(now - self.fence.seen_at) >= LEASE_TRUSTED_S:
            if not self.has(lease):
                raise LeaseLost(
                    f"{self.root}: another run took over while this one was stalled or asleep; "
                    "finished work is kept, so run it again"
                )
            self.fence.seen_at = now

    def write(self, path: str, data: bytes) -> None:
        self.check_lease()
        storage_for(self.root).write(self.uri(path), data, self.uri(paths.SCRATCH))

    def update(self, path: str, data: bytes) -> None:
        """Write only if the content differs, so that an idle run leaves no trace."""
        with suppress(FileNotFoundError):
            if self.read(path) == data:
                return
        self.write(path, data)

    def delete(self, path: str) -> None:
        self.check_lease()
        storage_for(self.root).delete(self.uri(path))

    def read_json(self, path: str) -> Any:
        return json.loads(self.read(path))

    def write_json(self, path: str, value: object) -> None:
        self.update(path, json.dumps(value, indent=1).encode())

    def read_table(self, path: str) -> pa.Table:
        try:
            return pq.ParquetFile(pa.BufferReader(self.read(path))).read(use_threads=False)
        except pa.ArrowException as error:
            raise StorageError(f"{self.uri(path)}: damaged: {first_line(error)}") from error

    def read_cells(self, path: str, column: str, rows: Sequence[int]) -> list[Any]:
        """A column's values in these rows. Only the row groups that hold them are fetched."""
        return self._read_part(path, lambda file: _cells(file, column, rows))

    def read_columns(self, path: str, columns: list[str]) -> pa.Table:
        return self._read_part(path, lambda file: file.read(columns, use_threads=False))

    def _read_part(self, path: str, take: Callable[[pq.ParquetFile], T]) -> T:
        uri = self.uri(path)

        def attempt() -> T:
            with storage_for(uri).open(uri, CELL_BLOCK_BYTES) as handle:
                try:
                    return take(pq.ParquetFile(handle, pre_buffer=False))
                except (pa.ArrowInvalid, KeyError) as error:
                    raise StorageError(f"{uri}: damaged: {first_line(error)}") from error

        return with_retries(uri, attempt)

    def write_table(self, path: str, table: pa.Table, group_rows: int | None = None) -> None:
        self.write(path, to_parquet(table, group_rows))


def _cells(file: pq.ParquetFile, column: str, rows: Sequence[int]) -> list[Any]:
    cells: dict[int, Any] = {}
    first, wanted = 0, set(rows)
    for group in range(file.num_row_groups):
        its_rows = range(first, first := first + file.metadata.row_group(group).num_rows)
        if not wanted.isdisjoint(its_rows):
            values = file.read_row_group(group, [column], use_threads=False)[column].to_pylist()
            cells |= zip(its_rows, values, strict=True)
    return [cells[row] for row in rows]


def _zone(name: str | None) -> ZoneInfo:
    try:
        return zone_named(name) if name else machine_zone()
    except ValueError as error:
        raise InputError(f"--timezone: {error}") from error


def to_parquet(table: pa.Table, group_rows: int | None = None) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, group_rows, compression="zstd")
    return sink.getvalue().to_pybytes()
