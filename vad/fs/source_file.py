"""Source footage as a read-only stream that tells a storage failure from damage."""

import hashlib
import os
from contextlib import suppress
from typing import BinaryIO, Self

from vad.errors import SourceChanged, VadError
from vad.fs import storage_for
from vad.fs.base import FileInfo, with_retries
from vad.fs.checksum import HEADER_BYTES, Checksum, RunningChecksum

STREAM_BLOCK_BYTES = 4 * 2**20
PEEK_BLOCK_BYTES = 64 * 2**10
DIGEST_BYTES = 32 * 2**10
# A demuxer seeks over other tracks. Gaps up to this size are read anyway, for the checksum.
MAX_FILLED_GAP_BYTES = 2**18


class SourceFile:
    """A seekable reader that retries a failed read on a new handle.

    Use it as a context manager. On exit it raises if a read failed or the file changed, whatever
    the decoder made of the bytes.
    """

    def __init__(self, info: FileInfo, block_bytes: int = STREAM_BLOCK_BYTES) -> None:
        self.info = info
        self._block_bytes = block_bytes
        self.is_waiting = False
        self._storage = storage_for(info.uri)
        self._handle: BinaryIO | None = None
        self._position = 0
        self._failure: VadError | None = None
        self._checksum: RunningChecksum | None = None

    def read(self, size: int = -1) -> bytes:
        if not self._checksum:
            return self._read(size)
        position = self._position
        skipped = position - self._checksum.position
        if 0 < skipped <= MAX_FILLED_GAP_BYTES:
            self._checksum.add(self.seek(self._checksum.position), self._read(skipped))
        self.seek(position)
        data = self._read(size)
        self._checksum.add(position, data)
        return data

    def _read(self, size: int) -> bytes:
        left = max(0, self.info.size - self._position)
        size = left if size < 0 else min(size, left)
        if self._failure or not size:
            return b""
        self.is_waiting = True
        try:
            data = with_retries(self.info.uri, lambda: self._read_once(size))
        except FileNotFoundError:
            self._failure = SourceChanged("it was deleted during the run")
        except VadError as error:
            self._failure = error
        else:
            self._position += len(data)
            return data
        finally:
            self.is_waiting = False
        return b""  # This ends the decode. FFmpeg's callbacks could swallow an exception.

    def _read_once(self, size: int) -> bytes:
        try:
            self._handle = self._handle or self._storage.open(self.info.uri, self._block_bytes)
            self._handle.seek(self._position)
            return self._handle.read(size)
        except Exception:
            self._close()
            raise

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self.info.size}[whence]
        self._position = max(0, origin + offset)
        return self._position

    def tell(self) -> int:
        return self._position

    def content_digest(self, size: int | None = None) -> str:
        """A digest of the file's size and its two ends, as if it stopped after `size` bytes."""
        size = self.info.size if size is None else size
        digest = hashlib.sha256(str(size).encode())
        for position in (0, size - DIGEST_BYTES):
            self.seek(position)
            digest.update(self.read(min(size, DIGEST_BYTES)))
        return digest.hexdigest()[:24]

    def start_checksum(self, start: int | None = None) -> None:
        """Checksum what is read from now on, so that one pass serves decoding and the checksum."""
        past_header = min(HEADER_BYTES, self.info.size // 4)
        self._checksum = RunningChecksum(past_header if start is None else start)

    def checksum(self, end: int | None = None) -> Checksum:
        """The checksum up to `end`, or of the whole file. It reads what has not been summed."""
        assert self._checksum
        end = self.info.size if end is None else end
        self.seek(self._checksum.position)
        while self._position < end and self.read(min(end - self._position, self._block_bytes)):
            pass
        return self._checksum.checksum

    def _close(self) -> None:
        if self._handle:
            with suppress(OSError):
                self._handle.close()
        self._handle = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()
        if self._failure:
            raise self._failure
        self.is_waiting = True
        try:
            if self._storage.stat(self.info.uri) != self.info:
                raise SourceChanged("it changed while it was being read")
        finally:
            self.is_waiting = False
