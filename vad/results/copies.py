"""Writes the small copies in a store as video files, under their sources' paths."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from vad.archive.selection import Selection
from vad.errors import InputError
from vad.fs import new_folder, storage_for
from vad.registry.samplers import lacks_frames
from vad.results.filter import select_videos
from vad.samplers.small_copy import SmallCopy
from vad.stages.job import Job
from vad.store.ledger import Ledger
from vad.store.outputs import files_of
from vad.store.records import VideoRecord
from vad.store.tables import FRAMES
from vad.video.packing import write_mp4


@dataclass(frozen=True)
class Copy:
    """A file that was written, with its size and that of its source."""

    file: str
    source_bytes: int
    copy_bytes: int


def write_copies(job: Job, selection: Selection, out: str) -> list[Copy]:
    """Write an MP4 file of each selected video's small copy into the new folder `out`."""
    sampler, storage = job.recipe.sampler, storage_for(out)
    if not isinstance(sampler, SmallCopy):
        raise InputError(f"{job.recipe.name}: keeps key frames and no copy; try --recipe bilstm")
    chosen = select_videos(Ledger(job.store), selection).chosen
    records = [record for record in chosen if _has_copy(job, record)]
    if not records:
        raise InputError(lacks_frames(job, "no copies"))
    folder = new_folder(out)
    copies, taken = [], set()
    for record in records:
        name = PurePosixPath(f"{record.path}.mp4")
        if not record.file.is_folder:
            name = PurePosixPath(record.path).with_suffix(".mp4")
        if str(name).casefold() in taken:
            name = name.with_stem(f"{name.stem}-{record.video_id}")
        taken.add(str(name).casefold())
        sink = io.BytesIO()
        write_mp4(sink, _packets(job, record), sampler.codec)
        storage.write(f"{folder}/{name}", sink.getvalue(), scratch=folder)
        copies.append(Copy(f"{folder}/{name}", record.file.size, sink.getbuffer().nbytes))
    return copies


def _has_copy(job: Job, record: VideoRecord) -> bool:
    extraction = record.extractions.get(job.key(FRAMES))
    if not extraction or record.pruned:
        return False
    return extraction.is_complete and extraction.frame_count > 0


def _packets(job: Job, record: VideoRecord) -> Iterator[tuple[float, float, bytes]]:
    for path in files_of(record, FRAMES, job.key(FRAMES)).values():
        columns = job.store.read_table(path).select(["start_s", "end_s", "packet"]).to_pydict()
        yield from zip(*columns.values(), strict=True)
