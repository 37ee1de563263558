"""Tells how a known video's file has changed, when it has another size or date."""

from typing import Literal

from vad.fs.base import FileInfo
from vad.fs.image_folder import ImageFolder
from vad.fs.source_file import PEEK_BLOCK_BYTES, SourceFile
from vad.store.records import VideoRecord

Change = Literal["touched", "extended", "replaced"]


def content_digest(file: FileInfo, size: int | None = None) -> str:
    """Return a digest of a file's size and two ends, as if it stopped after `size` bytes."""
    if file.is_folder:
        return ImageFolder.open(file).content_digest(size)
    with SourceFile(file, PEEK_BLOCK_BYTES) as stream:
        return stream.content_digest(size)


def change_of(record: VideoRecord, file: FileInfo, content: str) -> Change:
    """Return whether the file holds the video's own bytes, those and more, or other footage.

    This may read the whole file, because a recorder that overwrites files of one size can leave
    both ends as they were.
    """
    has_same_ends = content == record.content
    if file.is_folder != record.file.is_folder or file.size < record.file.size:
        return "replaced"
    if not record.checksum:
        if has_same_ends:
            return "touched" if record.status == "ok" or record.pruned else "extended"
        is_appended = content_digest(file, record.file.size) == record.content
        return "extended" if is_appended else "replaced"
    with SourceFile(file) as stream:
        stream.start_checksum(record.checksum.start)
        for end, crc in record.checksum.marks:
            if stream.checksum(end).marks[-1:] != [(end, crc)]:
                # A damaged copy may have been repaired by copying the file again.
                is_repaired = has_same_ends and record.status == "partial"
                return "extended" if is_repaired else "replaced"
        if has_same_ends and stream.checksum().marks[-1:] == record.checksum.marks[-1:]:
            return "touched"
    return "extended"
