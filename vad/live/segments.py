"""Keeps a camera's recorded segments in the store."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

from vad.archive.placement import LiveSegment
from vad.errors import StorageError
from vad.fs import storage_for
from vad.fs.base import FileInfo
from vad.options import digest
from vad.store import paths
from vad.store.records import Origin, VideoRecord
from vad.store.store import Store

STAMP = "%Y%m%dT%H%M%S.%f%z"


class SegmentStore:
    """One camera's segments. A file's name holds its start, so a crash loses no record."""

    def __init__(self, store: Store, camera: str) -> None:
        self._store, self._camera, self._folder = store, camera, paths.folder_of(camera)

    def save(self, file: Path, unix: float) -> VideoRecord:
        """Move a local file into the store, and return its record. `unix` is its start."""
        start = datetime.fromtimestamp(round(unix, 3), UTC)
        name = f"{start:%Y%m%dT%H%M%S}.{start.microsecond // 1000:03}Z{file.suffix}"
        path = paths.recording(f"{self._folder}/{start.date()}/{name}")
        self._store.write(path, file.read_bytes())
        if not (info := storage_for(uri := self._store.uri(path)).stat(uri)):
            raise StorageError(f"{uri}: is not there, though it was written")
        file.unlink()
        return self._record(info)

    def recordings(self) -> Iterator[VideoRecord]:
        """Yield a new record for each segment that is in the store."""
        folder = self._store.uri(paths.recording(self._folder))
        for file in storage_for(folder).walk(folder, lambda _: True, by_folder=False):
            if isinstance(file, FileInfo):
                with suppress(ValueError):  # The file is not named like a segment.
                    yield self._record(file)

    def _record(self, file: FileInfo) -> VideoRecord:
        name = PurePosixPath(file.uri)
        path = f"{self._folder}/{name.parent.name}/{name.name}"
        live = LiveSegment(self._camera, datetime.strptime(name.stem, STAMP))  # noqa: DTZ007
        origin = Origin(self._store.uri(paths.RECORDINGS), paths.RECORDINGS)
        return VideoRecord(digest(origin.name, path), file, origin, path, is_wanted=True, live=live)
