"""Finds the footage behind a piece, and sees that it is what was scanned."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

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
from vad.video.excerpt import Excerpt, Sound, decoded, open_excerpt
from vad.video.frame import Frame
from vad.video.image_reader import ImageReader
from vad.video.spans import Chunk

BLOCK_BYTES = 2**20
MOVED = "if the archive has moved, run `vad scan` on its new place"


@dataclass(frozen=True)
class Source:
    file: FileInfo
    excerpt: Excerpt

    def between(self, start_s: float, end_s: float) -> "Source":
        return replace(self, excerpt=replace(self.excerpt, start_s=start_s, end_s=end_s))


def source_of(store: Store, record: VideoRecord, start_s: float, end_s: float) -> Source:
    if record.status == "unreadable":
        raise UnreadableVideo(f"{record.path}: unreadable: {record.error}")
    uri = store.uri(paths.recording(record.path)) if record.live else record.file.uri
    file = record.file if record.file.is_folder else storage_for(uri).stat(uri)
    if record.is_forgotten or (not file and record.live and record.pruned):
        raise SourceChanged(f"{record.path}: `vad prune` has removed it")
    if not file:
        raise SourceChanged(f"{uri}: is not there; {MOVED}")
    if record.is_replaced and file != record.file:
        raise SourceChanged(f"{uri}: is no longer the footage that was scanned, but has its name")
    if (file != record.file or file.is_folder) and content_of(file) != record.content:
        raise SourceChanged(f"{uri}: is no longer the footage that was scanned; scan it again")
    reading = record.reading
    chunks = [c for c in reading.plan.chunks if c.start_s <= start_s] if reading else []
    is_steady = bool(reading and not reading.clock_jumps)
    return Source(
        file, Excerpt(start_s, end_s, chunks[-1] if chunks else Chunk(), record.fps, is_steady)
    )


@contextmanager
def playing(source: Source, heartbeat: Heartbeat) -> Iterator[tuple[bool, Iterator[Frame | Sound]]]:
    """Whether it has sound, and its contents. The first is the picture that stands at the start."""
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


def _trimmed(contents: Iterable[Frame | Sound], excerpt: Excerpt) -> Iterator[Frame | Sound]:
    contents, first, sounds = iter(contents), None, list[Sound]()
    following: list[Frame] = []
    for item in contents:
        if isinstance(item, Sound):
            sounds += [item] * (item.time_s >= excerpt.start_s)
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
    """Of a folder, that of its pictures one after another."""
    digest = hashlib.sha256()
    for part in ImageFolder.open(file).pictures.values() if file.is_folder else [file]:
        with SourceFile(part) as stream:
            while block := stream.read(BLOCK_BYTES):
                digest.update(block)
    return digest.hexdigest()
