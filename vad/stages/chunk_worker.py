"""A worker's side of a chunk: decoding it, then running its other stages."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pyarrow as pa

from vad import wording
from vad.encoders.gpu_use import UnusableGpu
from vad.errors import UnreadableVideo, VadError
from vad.stages import source
from vad.stages.base import BaseChunkStage, ChunkContext, ChunkStage, Tables
from vad.stages.decoders import DECODERS
from vad.stages.graph import Graph
from vad.stages.job import Job
from vad.stages.tasks import ChunkTask
from vad.store import paths
from vad.store.extraction import ChunkRecord
from vad.store.tables import FRAMES, Table
from vad.video.decoder_process import thread_decoder
from vad.video.spans import Coverage

log = logging.getLogger("vad")


class _LostInput(Exception):
    def __init__(self, table: Table) -> None:
        self.table = table


def decode_chunk(job: Job, graph: Graph, task: ChunkTask) -> ChunkTask:
    """Run the stages that read the source, all on one decode."""
    stages = [stage for stage in graph.frame_stages if stage.key_in(job) in task.due]
    if task.record and not stages:
        return task
    video = task.video
    request = source.DecodeRequest(video.file, video.fps, task.chunk, graph.decode, stages)
    try:
        decoded = _decode(request, task)
        if not task.record:
            for table in graph.decode.writes:
                if decoded.record.counts[table.name]:
                    _write(job, task, table, decoded.tables[table.name])
            task = replace(task, record=decoded.record, checksum=decoded.checksum)
        elif _falls_short(decoded.record.coverage, task.record.coverage):
            raise VadError(f"it could not be decoded again: {decoded.record.coverage.damage}")
        for stage in stages:
            task = _finish(job, task, stage, {}, decoded.stage_tables.get(stage.writes[0].name, {}))
    except VadError as error:
        return replace(task, failure=str(error))
    return task


def _falls_short(again: Coverage, first: Coverage) -> bool:
    """Whether a second decode of a chunk lost frames that the first had, as by a crash."""
    return bool(again.damage) and again.frame_count < first.frame_count


def _decode(request: source.DecodeRequest, task: ChunkTask) -> source.DecodedChunk:
    def attempt(request: source.DecodeRequest) -> source.DecodedChunk:
        return thread_decoder().run(partial(source.decode, request))

    # A GPU's own faults look like damage, and threads cannot tell where damage lies.
    if request.decode.on_gpu or task.threads > 1:
        with suppress(UnreadableVideo):
            decoded = attempt(replace(request, threads=task.threads))
            if not decoded.record.coverage.damage:
                return decoded
    try:
        return attempt(replace(request, decode=request.decode.model_copy(update={"on_gpu": ()})))
    except UnreadableVideo as error:
        cause = DECODERS[request.decode.decoder].classify_error(error)
        if not isinstance(cause, UnreadableVideo):
            raise cause from error
        start_s, end_s = task.chunk.start_s, task.chunk.start_s + task.expected_s
        is_whole_file = start_s == 0 and task.chunk.end_s is None
        damage = str(error) if is_whole_file else f"{error} after {wording.offset(start_s)}"
        lost = Coverage(end_s=end_s, missing=[(start_s, end_s)], damage=damage)
        return source.DecodedChunk(ChunkRecord(lost))


def process_chunks(job: Job, graph: Graph, tasks: Sequence[ChunkTask]) -> list[ChunkTask]:
    """Run the stages that read the chunks' stored tables. A failure stops only its own chunk."""
    latest = list(tasks)
    for stage in graph.chunk_stages:
        due = [n for n, t in enumerate(latest) if not t.failure and stage.key_in(job) in t.due]
        for batch in [due] if stage.runs_in_batches and due else [[number] for number in due]:
            done = _attempt(job, graph, stage, [latest[number] for number in batch])
            for number, task in zip(batch, done, strict=True):
                latest[number] = task
    return latest


def _attempt(job: Job, graph: Graph, stage: ChunkStage, tasks: list[ChunkTask]) -> list[ChunkTask]:
    """Run a stage on these chunks at once or, if that fails, on each of them alone."""
    try:
        return _run(job, graph, stage, tasks)
    except UnusableGpu:  # No other chunk would fare better.
        raise
    except (_LostInput, VadError) as error:
        if len(tasks) == 1:
            return [_failed(job, tasks[0], error)]
    return [done for task in tasks for done in _attempt(job, graph, stage, [task])]


def _failed(job: Job, task: ChunkTask, error: Exception) -> ChunkTask:
    if isinstance(error, _LostInput):
        failure = f"its stored {error.table.name} are gone; scan it again"
        return replace(task, failure=failure, lost_key=job.key(error.table))
    log.debug("Chunk %d of %s was not finished", task.index, task.video_id, exc_info=error)
    return replace(task, failure=str(error))


def _run(job: Job, graph: Graph, stage: ChunkStage, tasks: list[ChunkTask]) -> list[ChunkTask]:
    contexts = [ChunkContext(job, task.threads, task.may_skip_still_frames) for task in tasks]
    inputs = [
        stage.select(_ChunkTables(job, graph, stage, task), context)
        for task, context in zip(tasks, contexts, strict=True)
    ]
    outputs = stage.run_batch(inputs, max(contexts, key=lambda context: context.threads))
    return [
        _finish(job, task, stage, read, made)
        for task, read, made in zip(tasks, inputs, outputs, strict=True)
    ]


class _ChunkTables(Mapping[str, pa.Table]):
    """One chunk's rows of a stage's inputs, read from the store when they are first looked up."""

    def __init__(self, job: Job, graph: Graph, stage: ChunkStage, task: ChunkTask) -> None:
        self._job, self._task = job, task
        finished = {job.key(FRAMES), *task.counts}
        names = [*stage.reads, *(n for n in stage.optional_reads if job.keys[n] in finished)]
        self._tables = {name: graph.tables[name] for name in names}
        self._rows: dict[str, pa.Table] = {}

    def __getitem__(self, name: str) -> pa.Table:
        if name not in self._rows:
            self._rows[name] = _read(self._job, self._task, self._tables[name])
        return self._rows[name]

    def __contains__(self, name: object) -> bool:
        return name in self._tables

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)


def _read(job: Job, task: ChunkTask, table: Table) -> pa.Table:
    assert task.record
    decoded = task.record.counts
    if not (decoded[table.name] if table.name in decoded else task.counts[job.key(table)]):
        return table.schema.empty_table()
    try:
        return job.store.read_table(_path(job, task, table))
    except FileNotFoundError:
        raise _LostInput(table) from None


def _finish(
    job: Job, task: ChunkTask, stage: BaseChunkStage, inputs: Tables, outputs: Tables
) -> ChunkTask:
    """Store a stage's tables, and note in the task that the stage is finished."""
    own = stage.declared_tables(outputs)
    if count := stage.count(inputs, own):
        for table in stage.writes:
            _write(job, task, table, own[table.name])
    return replace(task, counts=task.counts | {stage.key_in(job): count})


def _write(job: Job, task: ChunkTask, table: Table, rows: pa.Table) -> None:
    stored = table.as_stored(rows, task.video_id, job.key(table))
    job.store.write_table(_path(job, task, table), stored, table.rows_per_group)


def _path(job: Job, task: ChunkTask, table: Table) -> str:
    return paths.chunk(table.name, job.key(table), task.video_id, task.index)
