"""A folder of numbered pictures, which is one video."""

import hashlib
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

from vad.errors import SourceChanged
from vad.fs import storage_for
from vad.fs.base import FileInfo
from vad.fs.source_file import PEEK_BLOCK_BYTES, SourceFile

NUMBERED = re.compile(r"(?!\._)(.*?)(?<!\d)(\d{1,9})\.(jpe?g|png|bmp|tiff?|webp|pgm|ppm)", re.I)
# Pictures that are fewer, or have more gaps in their numbers, are probably a camera's snapshots.
MIN_PICTURES, MIN_DENSITY = 8, 0.8


@dataclass(frozen=True)
class ImageFolder:
    info: FileInfo
    pictures: dict[int, FileInfo]  # In order, by frame, counted from 0. Some may be absent.

    @classmethod
    def among(cls, folder: str, files: Iterable[FileInfo]) -> Self | None:
        """The largest series of these files whose names differ only in their last number.

        Return None if the series is too short or has too many gaps to be a video.
        """
        matches = [(m, f) for f in files if (m := NUMBERED.fullmatch(f.uri.rpartition("/")[2]))]
        kinds = Counter((m[1].lower(), m[3].lower()) for m, _ in matches).most_common(1)
        run = {int(m[2]): f for m, f in matches if (m[1].lower(), m[3].lower()) == kinds[0][0]}
        if len(run) < MIN_PICTURES or len(run) < MIN_DENSITY * (max(run) - min(run) + 1):
            return None
        first = min(run)
        pictures = {number - first: run[number] for number in sorted(run)}
        versions = repr([(n, file.size, file.version) for n, file in pictures.items()])
        size = sum(file.size for file in run.values())
        version = hashlib.sha256(versions.encode()).hexdigest()[:24]
        modified = max(file.modified or 0.0 for file in run.values()) or None
        return cls(FileInfo(folder, size, version, modified, is_folder=True), pictures)

    @classmethod
    def open(cls, info: FileInfo) -> Self:
        found = storage_for(info.uri).walk(info.uri, lambda _: False, by_folder=True)
        folder = cls.among(info.uri, (file for file in found if isinstance(file, FileInfo)))
        if not folder or folder.info != info:
            raise SourceChanged("it changed while it was being read")
        return folder

    @property
    def frame_count(self) -> int:
        return max(self.pictures) + 1

    def content_digest(self, size: int | None = None) -> str:
        """A digest of its size and its two ends, as if its pictures stopped after `size` bytes."""
        size, pictures = self.info.size if size is None else size, list(self.pictures.values())
        count = bisect_right(list(accumulate(picture.size for picture in pictures)), size)
        digest = hashlib.sha256(str(size).encode())
        for picture in (pictures[0], pictures[count - 1]):
            with SourceFile(picture, PEEK_BLOCK_BYTES) as file:
                digest.update(file.content_digest().encode())
        return digest.hexdigest()[:24]
