"""Source footage to the `frames`, `motion` and `views` tables."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial

from vad import wording
from vad.errors import UnreadableVideo, VadError
from vad.stages import sampling
from vad.stages.decoder_process import DecoderProcess
from vad.stages.job import Job, Setback
from vad.storage.base import FileInfo
from vad.storage.checksum import Checksum
from vad.store import paths, rows
from vad.store.records import ChunkRecord
from vad.training.batches import RUN_FRAMES
from vad.video.decord_reader import refusal
from vad.video.spans import Chunk, Coverage, Header, Plan


@dataclass(frozen=True)
class FileWork:
    video_id: str
    file: FileInfo
    fps: float | None


@dataclass(frozen=True)
class Opened:
    video_id: str
    header: Header
    content: str


@dataclass(frozen=True)
class Glanced:
    video_id: str
    view: str | None


@dataclass(frozen=True)
class Surveyed:
    video_id: str
    plan: Plan
    checksum: Checksum | None = None


@dataclass(frozen=True)
class Refused:
    video_id: str
    cause: str
    content: str | None = None


@dataclass(frozen=True)
class ChunkWork:
    video: FileWork
    index: int
    chunk: Chunk
    expected_s: float
    record: ChunkRecord | None = None  # Once it has been extracted.
    encodes_stillness: bool = True
    threads: int = 1
    encoded_frames: int | None = None  # Once it has been encoded.
    setback: str | None = None
    checksum: Checksum | None = None  # Of a file that is one chunk.


@cache
def decoder() -> DecoderProcess:
    """One for each process that asks."""
    return DecoderProcess()


def open_file(work: FileWork) -> Opened | Refused | Setback:
    try:
        content, found = decoder().run(partial(sampling.peek, work.file, work.fps))
    except UnreadableVideo as error:
        return Refused(work.video_id, str(error))
    except VadError as error:
        return Setback(work.video_id, str(error))
    if isinstance(found, str):
        return Refused(work.video_id, found, content)
    return Opened(work.video_id, found, content)


def glance(work: FileWork) -> Glanced:
    """A file whose first picture cannot be had is scanned, and that reports what is wrong."""
    with suppress(VadError):
        return Glanced(work.video_id, decoder().run(partial(sampling.view, work.file, work.fps)))
    return Glanced(work.video_id, None)


def survey_file(job: Job, work: FileWork) -> Surveyed | Refused | Setback:
    cut_every_s, margin_s = job.recipe.cut_every_s, job.recipe.sampler.margin_s
    task = partial(sampling.survey, work.file, cut_every_s, margin_s, work.fps)
    try:
        return Surveyed(work.video_id, *decoder().run(task))
    except UnreadableVideo as error:
        return Refused(work.video_id, str(error))
    except VadError as error:
        return Setback(work.video_id, str(error))


def extract_chunk(job: Job, work: ChunkWork) -> ChunkWork:
    if work.record:
        return work
    try:
        samples = _sample(job, work)
        return replace(work, record=_store_samples(job, work, samples), checksum=samples.checksum)
    except VadError as error:
        return replace(work, setback=str(error))


def _sample(job: Job, work: ChunkWork) -> sampling.Samples:
    video, chunk, method = work.video, work.chunk, sampling.Method.of(job.recipe)

    def sampled(method: sampling.Method) -> sampling.Samples:
        return decoder().run(partial(sampling.sample, video.file, chunk, method, video.fps))

    # A GPU's own faults look like damage, and threads cannot tell where damage lies.
    if method.on_gpu or work.threads > 1:
        with suppress(UnreadableVideo):
            if not (samples := sampled(replace(method, threads=work.threads))).coverage.damage:
                return samples
    try:
        return sampled(replace(method, on_gpu=()))
    except UnreadableVideo as error:
        if job.recipe.decoder == "decord":  # That condemns no file.
            raise refusal(str(error)) from error
        end_s = chunk.start_s + work.expected_s
        is_whole_file = chunk.start_s == 0 and chunk.end_s is None
        where = "" if is_whole_file else f" after {wording.offset(chunk.start_s)}"
        lost = Coverage(end_s=end_s, missing=[(chunk.start_s, end_s)], damage=f"{error}{where}")
        return sampling.Samples(lost)


def _store_samples(job: Job, work: ChunkWork, samples: sampling.Samples) -> ChunkRecord:
    video_id, sampler = work.video.video_id, job.keys.sampler
    tables = {
        "frames": rows.frames_table(video_id, sampler, samples.frames),
        "motion": rows.motion_table(video_id, sampler, samples.motion),
        "views": rows.views_table(video_id, sampler, samples.glimpses, job.recipe.step_s),
    }
    for name, table in tables.items():
        if len(table):
            path = paths.chunk(name, sampler, video_id, work.index)
            job.store.write_table(path, table, RUN_FRAMES if name == "frames" else None)
    return ChunkRecord(
        samples.coverage,
        kept_frames=len(samples.frames),
        moving_steps=len(samples.motion),
        first_view=samples.first_view,
        last_view=samples.last_view,
        picture_size=samples.picture_size,
    )
