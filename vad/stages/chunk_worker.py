"""A worker's side of a chunk: decoding it, then running its other stages."""

import logging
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
from vad.store.tables import Table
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
        for stage in stages:
            task = _finish(job, task, stage, {}, decoded.stage_tables.get(stage.writes[0].name, {}))
    except VadError as error:
        return replace(task, failure=str(error))
    return task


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


def process_chunk(job: Job, graph: Graph, task: ChunkTask) -> ChunkTask:
    """Run the stages that read the chunk's stored tables."""
    if task.failure:
        return task
    context = ChunkContext(job, task.threads, task.may_skip_still_frames)
    try:
        for stage in graph.chunk_stages:
            if stage.key_in(job) in task.due:
                task = _run(graph, task, stage, context)
    except _LostInput as lost:
        failure = f"its stored {lost.table.name} are gone; scan it again"
        return replace(task, failure=failure, lost_key=job.key(lost.table))
    except UnusableGpu:  # No other chunk would fare better.
        raise
    except VadError as error:
        log.debug("Chunk %d of %s was not finished", task.index, task.video_id, exc_info=True)
        return replace(task, failure=str(error))
    return task


def _run(graph: Graph, task: ChunkTask, stage: ChunkStage, context: ChunkContext) -> ChunkTask:
    inputs = {name: _read(context.job, task, graph.tables[name]) for name in stage.reads}
    selected = stage.select(inputs, context)
    return _finish(context.job, task, stage, selected, stage.run(selected, context))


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
