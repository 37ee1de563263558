"""Files on a disk or a mounted share."""

import errno
import os
import shutil
import stat
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote_to_bytes

from vad.errors import first_line
from vad.fs.base import FileInfo, Unlisted, with_retries

DEAD_LINK = "a link to nothing; mount what it points to, or remove it"
HELD_OPEN = "another program has it open, or it is read-only; close that program, and run again"
WINDOWS_REFUSALS = (5, 32)  # ERROR_ACCESS_DENIED from a rename, ERROR_SHARING_VIOLATION otherwise.


def to_uri(path: Path) -> str:
    """The path as plain text, or as a file:// URI if its bytes are not Unicode.

    Parquet and JSON cannot hold such bytes.
    """
    text = path.as_posix()
    return text if text == text.encode(errors="replace").decode() else path.as_uri()


def to_path(uri: str) -> Path:
    if uri.startswith("file://"):
        return Path(os.fsdecode(unquote_to_bytes(uri.removeprefix("file://"))))
    return Path(uri)


@contextmanager
def _busy_if_held_open() -> Iterator[None]:
    """Turn Windows' refusal to replace or delete an open file into an error that is retried."""
    try:
        yield
    except PermissionError as error:
        if getattr(error, "winerror", None) in WINDOWS_REFUSALS:
            raise OSError(errno.EBUSY, HELD_OPEN) from error
        raise


class LocalStorage:
    def resolve(self, location: str) -> str:
        path = to_path(location).expanduser()
        # A link's own name is kept: it is what the user calls the file or the camera.
        return to_uri(Path(os.path.normpath(path.absolute())))

    def walk(
        self, folder: str, enter: Callable[[str], bool], by_folder: bool
    ) -> Iterator[FileInfo | Unlisted]:
        folders = [to_path(folder)]
        links: list[Path] = []
        visited = set()
        # Links go last, so that a folder reached both ways is listed once, by its real name.
        while folders or links:
            current = (folders or links).pop()
            if (real := current.resolve()) in visited:
                continue
            visited.add(real)
            try:
                paths = sorted(current.iterdir())
            except OSError as error:
                yield Unlisted(to_uri(current), first_line(error))
                continue
            for path in paths:
                try:
                    status = path.stat()
                except OSError as error:
                    is_dead_link = isinstance(error, FileNotFoundError) and path.is_symlink()
                    yield Unlisted(to_uri(path), DEAD_LINK if is_dead_link else first_line(error))
                    continue
                if stat.S_ISREG(status.st_mode):
                    yield FileInfo(
                        to_uri(path), status.st_size, str(status.st_mtime_ns), status.st_mtime
                    )
                elif stat.S_ISDIR(status.st_mode) and enter(to_uri(path)):
                    (links if path.is_symlink() else folders).append(path)

    def children(self, folder: str) -> list[str]:
        try:
            return with_retries(folder, lambda: sorted(p.name for p in to_path(folder).iterdir()))
        except FileNotFoundError:
            return []

    def stat(self, uri: str) -> FileInfo | None:
        path = to_path(uri)
        if not with_retries(uri, path.is_file):
            return None
        status = with_retries(uri, path.stat)
        return FileInfo(uri, status.st_size, str(status.st_mtime_ns), status.st_mtime)

    def open(self, uri: str, block_bytes: int) -> BinaryIO:
        return to_path(uri).open("rb")

    def read(self, uri: str) -> bytes:
        return with_retries(uri, to_path(uri).read_bytes)

    def write(self, uri: str, data: bytes, scratch: str) -> None:
        target, temporary = to_path(uri), to_path(scratch) / uuid.uuid4().hex

        def attempt() -> None:
            temporary.parent.mkdir(parents=True, exist_ok=True)
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                with temporary.open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                with _busy_if_held_open():
                    temporary.replace(target)
            finally:
                temporary.unlink(missing_ok=True)

        with_retries(uri, attempt)

    def take_over(self, file: Path, uri: str) -> None:
        def attempt() -> None:
            to_path(uri).parent.mkdir(parents=True, exist_ok=True)
            with _busy_if_held_open():
                shutil.move(file, to_path(uri))

        with_retries(uri, attempt)

    def delete(self, uri: str) -> None:
        def attempt() -> None:
            with _busy_if_held_open():
                to_path(uri).unlink(missing_ok=True)

        with_retries(uri, attempt)

    def keeps_deleted(self, uri: str) -> bool | None:
        return False
