"""Checksums that are taken as a file is decoded, and show later whether it has changed."""

import zlib
from dataclasses import dataclass

HEADER_BYTES = 32 * 2**10


@dataclass(frozen=True)
class Checksum:
    """CRC-32s of a file's bytes, less its header and any zeros at its end.

    A recorder rewrites the header as it closes a file, and may lay out the file as zeros first.
    """

    start: int
    # (end, the CRC from `start` to there). An early one shows other footage without a full read.
    marks: list[tuple[int, int]]


class RunningChecksum:
    """Is given a file's bytes in any order, and sums those that carry on from the last."""

    def __init__(self, start: int) -> None:
        self.position, self._crc = start, 0
        self.checksum = Checksum(start, [])

    def add(self, position: int, data: bytes) -> None:
        if position > self.position:
            return
        fresh = data[self.position - position :]
        if filled := fresh.rstrip(b"\0"):
            self._crc = zlib.crc32(filled, self._crc)
            self.checksum.marks[1:] = [(self.position + len(filled), self._crc)]
        self._crc = zlib.crc32(fresh[len(filled) :], self._crc)
        self.position += len(fresh)
