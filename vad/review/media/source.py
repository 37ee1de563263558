"""Finds a video's source file, checks that it is still what was scanned, and decodes it."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from vad.catalog.changes import change_of
from vad.catalog.origins import content_of
from vad.errors import SourceChanged, UnreadableVideo
from vad.fs import storage_for
from vad.fs.base import FileInfo
from vad.fs.image_folder import ImageFolder
from vad.fs.source_file import SourceFile
from vad.store import paths
from vad.store.records import VideoRecord
from vad.store.store import Store
from vad.video.decoder_process import Heartbeat
from vad.video.excerpt import AudioSamples, Excerpt, decoded, open_excerpt
from vad.video.frame import Frame
from vad.video.image_reader import ImageReader
from vad.video.spans import Chunk

BLOCK_BYTES = 2**20
MOVED = "if the archive has moved, run `vad scan` on its new place"


@dataclass(frozen=True)
class SourceExcerpt:
    """A source file, and the part of it to read."""

    file: FileInfo
    excerpt: Excerpt

    def between(self, start_s: float, end_s: float) -> "SourceExcerpt":
        return replace(self, excerpt=replace(self.excerpt, start_s=start_s, end_s=end_s))


def source_of(store: Store, record: VideoRecord, start_s: float, end_s: float) -> SourceExcerpt:
    """A part of a video's source file. It raises as `source_file` does."""
    file, reading = source_file(store, record), record.reading
    chunks = [c for c in reading.plan.chunks if c.start_s <= start_s] if reading else []
    is_steady = bool(reading and not reading.clock_jumps)
    excerpt = Excerpt(start_s, end_s, chunks[-1] if chunks else Chunk(), record.fps, is_steady)
    return SourceExcerpt(file, excerpt)


def source_file(store: Store, record: VideoRecord) -> FileInfo:
    """A video's file as it is now. Raise VadError if it is unreadable, gone, or other footage."""
    if record.status == "unreadable":
        raise UnreadableVideo(f"{record.path}: unreadable: {record.error}")
    uri = store.uri(paths.recording(record.path)) if record.live else record.file.uri
    file = record.file if record.file.is_folder else storage_for(uri).stat(uri)
    if record.is_forgotten or (not file and record.live and record.pruned):
        raise SourceChanged(f"{record.path}: `vad prune` has removed it")
    if not file:
        raise SourceChanged(f"{uri}: is not there; {MOVED}")
    if not _holds_video(file, record):
        advice = ", but has its name" if record.is_replaced else "; scan it again"
        raise SourceChanged(f"{uri}: is no longer the footage that was scanned{advice}")
    return file


def _holds_video(file: FileInfo, record: VideoRecord) -> bool:
    """Whether a file's content is that of the video that was scanned."""
    if file == record.file and not file.is_folder:
        return True
    content = content_of(file)
    if content is None or content != record.content:
        return False
    # That digest covers only the file's size and two ends. Footage that took the video's name may
    # share those, so the whole file is then compared.
    return not record.is_replaced or change_of(record, file, content) != "replaced"


@contextmanager
def open_decoded(
    source: SourceExcerpt, heartbeat: Heartbeat
) -> Iterator[tuple[bool, Iterator[Frame | AudioSamples]]]:
    """Yield whether the excerpt has sound, and its frames and sound in order.

    The first item is the frame that is on screen at the excerpt's start.
    """
    excerpt = source.excerpt
    if source.file.is_folder:
        chunk = Chunk(excerpt.start_s, excerpt.end_s)
        frames = ImageReader(ImageFolder.open(source.file), chunk, 0.0, excerpt.fps, heartbeat.read)
        yield False, _trimmed(frames, excerpt)
        return
    with (
        heartbeat.open(source.file, BLOCK_BYTES) as file,
        open_excerpt(file, excerpt, heartbeat.count_packet) as (video, coded),
    ):
        yield bool(video.sound), _trimmed(decoded(video, coded), excerpt)


def _trimmed(
    contents: Iterable[Frame | AudioSamples], excerpt: Excerpt
) -> Iterator[Frame | AudioSamples]:
    """The contents within the excerpt, led by the last frame at or before its start."""
    contents, first, sounds = iter(contents), None, list[AudioSamples]()
    following: list[Frame] = []
    for item in contents:
        if isinstance(item, AudioSamples):
            if item.time_s >= excerpt.start_s:
                sounds.append(item)
        elif item.time_s > excerpt.start_s + 1e-4 and first:
            following = [item]
            break
        else:
            first = item
    if first:
        yield replace(first, time_s=excerpt.start_s)
        for items in (sounds, following, contents):
            yield from (item for item in items if item.time_s < excerpt.end_s)


def sha256_of(file: FileInfo) -> str:
    """The SHA-256 of a file or, for a folder, of its images one after another."""
    digest = hashlib.sha256()
    for part in ImageFolder.open(file).pictures.values() if file.is_folder else [file]:
        with SourceFile(part) as stream:
            while block := stream.read(BLOCK_BYTES):
                digest.update(block)
    return digest.hexdigest()
