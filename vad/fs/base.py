"""The interface of a storage, and how its failures are retried."""

import errno
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Protocol, TypeVar

from vad.errors import Inaccessible, StorageError, first_line

T = TypeVar("T")

RETRY_DELAYS_S: tuple[float, ...] = (0.5, 1, 2, 4, 8, 15, 15)
ARCHIVED = "it is in an archive class such as Glacier; restore it, and the next run scans it"
FORBIDDEN = "access denied"
PERMANENT_ERRORS = {
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EROFS,
    errno.ENOTDIR,
    errno.EISDIR,
    errno.ENAMETOOLONG,
    errno.ENOSYS,
}


@dataclass(frozen=True)
class FileInfo:
    uri: str
    size: int
    version: str  # The ETag or the modification time.
    modified: float | None = field(default=None, compare=False)
    is_folder: bool = False  # A folder of numbered pictures. Size and version cover them all.


@dataclass(frozen=True)
class Unlisted:
    """A file or a subfolder that could not be listed, and why."""

    uri: str
    cause: str


class Storage(Protocol):
    def resolve(self, location: str) -> str:
        """Return the canonical URI of what the user typed, or raise InputError."""

    def walk(
        self, folder: str, enter: Callable[[str], bool], by_folder: bool
    ) -> Iterator[FileInfo | Unlisted]:
        """Yield the files at any depth, in the subfolders that `enter` accepts.

        With `by_folder`, a bucket is listed with a request for each folder. That is faster if
        `enter` rejects many.
        """

    def children(self, folder: str) -> list[str]:
        """Return the names directly inside a folder; none if it does not exist."""

    def stat(self, uri: str) -> FileInfo | None:
        """Describe a file; None if there is no file by that name."""

    def open(self, uri: str, block_bytes: int) -> BinaryIO:
        """Open a file for seeking and reading. Errors are the caller's to retry."""

    def read(self, uri: str) -> bytes: ...

    def write(self, uri: str, data: bytes, scratch: str) -> None:
        """Write a file atomically, by way of the `scratch` folder if need be."""

    def take_over(self, file: Path, uri: str) -> None:
        """Move a local file here, without holding it in memory."""

    def delete(self, uri: str) -> None: ...

    def keeps_deleted(self, uri: str) -> bool | None:
        """Return whether a deleted file still takes up space, as it does in a versioned bucket.

        Return None if the server will not say.
        """


def with_retries(uri: str, action: Callable[[], T]) -> T:
    """Run a storage call, and retry it after a transient failure.

    FileNotFoundError is raised as it is. Any other failure ends as a StorageError.
    """
    delays = iter(RETRY_DELAYS_S)
    while True:
        try:
            return action()
        except (FileNotFoundError, StorageError):
            raise
        except Exception as error:  # The S3 clients' network errors share no narrower base.
            if isinstance(error, PermissionError):
                # s3fs raises this for archived objects too. The cause has the server's code.
                is_archived = "InvalidObjectState" in str(error.__cause__)
                raise Inaccessible(f"{uri}: {ARCHIVED if is_archived else FORBIDDEN}") from error
            delay = next(delays, None)
            if delay is None or getattr(error, "errno", 0) in PERMANENT_ERRORS:
                raise StorageError(f"{uri}: {first_line(error)}") from error
        time.sleep(delay)
