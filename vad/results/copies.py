"""The small copies in a store, as video files under their sources' paths."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from vad.archive.selection import Selection
from vad.errors import InputError
from vad.fs import new_folder, storage_for
from vad.registry.samplers import lacks_frames
from vad.results.events import select_videos
from vad.samplers.small_copy import SmallCopy
from vad.stages.job import Job
from vad.store.outputs import files_of
from vad.store.records import VideoRecord
from vad.store.tables import FRAMES
from vad.video.packing import write_mp4


@dataclass(frozen=True)
class Copy:
    file: str
    source_bytes: int
    copy_bytes: int


def write_copies(job: Job, selection: Selection, out: str) -> list[Copy]:
    sampler, storage = job.recipe.sampler, storage_for(out)
    if not isinstance(sampler, SmallCopy):
        raise InputError(f"{job.recipe.name}: keeps key frames and no copy; try --recipe bilstm")
    records = [
        record
        for record in select_videos(job.store, selection).chosen
        if (its := record.extractions.get(job.key(FRAMES))) and its.is_complete and its.frame_count
        if not record.pruned
    ]
    if not records:
        raise InputError(lacks_frames(job, "no copies"))
    folder = new_folder(out)
    copies, taken = [], set()
    for record in records:
        name = PurePosixPath(record.path)
        name = (
            name.with_suffix(".mp4") if not record.file.is_folder else PurePosixPath(f"{name}.mp4")
        )
        if str(name).casefold() in taken:
            name = name.with_stem(f"{name.stem}-{record.video_id}")
        taken.add(str(name).casefold())
        write_mp4(sink := io.BytesIO(), _packets(job, record), sampler.codec)
        storage.write(f"{folder}/{name}", sink.getvalue(), scratch=folder)
        copies.append(Copy(f"{folder}/{name}", record.file.size, sink.getbuffer().nbytes))
    return copies


def _packets(job: Job, record: VideoRecord) -> Iterator[tuple[float, float, bytes]]:
    for path in files_of(record, FRAMES, job.key(FRAMES)).values():
        columns = job.store.read_table(path).select(["start_s", "end_s", "packet"]).to_pydict()
        yield from zip(*columns.values(), strict=True)
