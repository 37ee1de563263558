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
    # Each is (end, the CRC from `start` to there). The first covers only a little, so that a
    # replaced file can be told without reading it all.
    marks: list[tuple[int, int]]


class RunningChecksum:
    """Computes a `Checksum` from reads that come in any order.

    Only bytes that continue from `position` are added. Those further on are ignored.
    """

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
