"""Writes to the ledger what is about to be stored, and what has been.

A file is announced before it is written, so that a crash leaves none that clean-up cannot find.
It counts only once its result is committed.
"""

import time
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace

from vad.events.bursts import Burst
from vad.stages.graph import Graph
from vad.stages.job import Job
from vad.stages.tasks import (
    ChunkTask,
    FirstView,
    Opened,
    PermanentFailure,
    Result,
    RetryableFailure,
    Scored,
    Surveyed,
)
from vad.store import paths
from vad.store.extraction import Extraction
from vad.store.ledger import Ledger
from vad.store.records import Scoring, VideoRecord
from vad.store.rows import times_digest


class Committer:
    def __init__(self, job: Job, graph: Graph, ledger: Ledger, run_id: str | None = None) -> None:
        self._job, self._graph, self._ledger, self._run_id = job, graph, ledger, run_id
        self._decode_key, self._name = graph.decode.key_in(job), job.recipe.name
        self._stages = {stage.key_in(job): stage for stage in graph.stages}

    def announce_chunks(self, tasks: Iterable[ChunkTask]) -> None:
        """List each stage that these tasks will run, with its tables, in its video's record."""
        for video_id, key in {(task.video_id, key) for task in tasks for key in task.due}:
            record = self._ledger[video_id]
            extraction = record.extractions[self._decode_key]
            if key != self._decode_key and key not in extraction.derived:
                extraction.derived[key] = {}
                extraction.tables[key] = [table.name for table in self._stages[key].writes]
                self._ledger.put(record)
        self._ledger.save()

    def announce_scoring(self, record: VideoRecord, reuses_output: bool = False) -> None:
        """Mark a video's results as being rewritten. Its events stand until there are new ones.

        The caller saves the ledger.
        """
        old = record.scorings.get(self._name, Scoring(""))
        record.scorings[self._name] = Scoring(
            paths.timeline(self._name, record.place, record.video_id),
            bursts=old.bursts,
            times=times_digest(record.place),
            past_at=old.past_at if reuses_output else time.time(),
            tables=sorted({*old.tables, *self._graph.video_tables()}),
        )
        self._ledger.put(record)

    def commit(self, result: Result) -> None:
        """Record a worker's result."""
        record = self._ledger[result.video_id]
        match result:
            case RetryableFailure():
                record.postponed = result.cause
            case PermanentFailure():
                record.refusal, record.content = result.cause, result.content or record.content
            case Opened():
                record.header, record.content = result.header, result.content
                record.arrived_at = time.time()
            case FirstView():
                record.view = result.view
            case Surveyed():
                if not record.extractions:  # It may have been opened long before it was asked for.
                    record.arrived_at = time.time()
                record.extractions[self._decode_key] = Extraction(result.plan)
                record.checksum = result.checksum or record.checksum
            case ChunkTask():
                self._commit_chunk(record, result)
            case Scored():
                self._commit_scoring(record, result.scoring)
        self._ledger.put(record)

    def _commit_chunk(self, record: VideoRecord, task: ChunkTask) -> None:
        extraction = record.extractions[self._decode_key]
        record.postponed = task.failure or record.postponed
        record.checksum = task.checksum or record.checksum
        for key in task.due & task.counts.keys():
            if extraction.derived[key].get(task.index) and not task.counts[key]:
                # No new file has taken the place of the old one.
                record.stale += [
                    paths.chunk(table, key, record.video_id, task.index)
                    for table in extraction.tables_of(key)
                ]
            self._note_fallback(extraction, task, key)
            extraction.derived[key][task.index] = task.counts[key]
            extraction.derived_at[key] = time.time()
        if task.record and task.lost_key != self._decode_key:
            extraction.chunks[task.index] = task.record
        else:
            extraction.chunks.pop(task.index, None)
        if task.lost_key in extraction.derived:
            extraction.derived[task.lost_key].pop(task.index, None)

    def _note_fallback(self, extraction: Extraction, task: ChunkTask, key: str) -> None:
        """Record whether the stage with this key lacked any of its optional inputs."""
        optional = {self._job.keys[name] for name in self._stages[key].optional_reads}
        chunks = set(extraction.fallbacks.pop(key, ())) - {task.index}
        if optional - {self._decode_key, *task.counts}:
            chunks.add(task.index)
        if chunks:
            extraction.fallbacks[key] = sorted(chunks)

    def _commit_scoring(self, record: VideoRecord, scoring: Scoring) -> None:
        announced = record.scorings[self._name]
        bursts = list(_with_first_finding(scoring.bursts, announced.bursts, self._run_id))
        record.scorings[self._name] = replace(scoring, bursts=bursts, past_at=announced.past_at)
        dropped = set(announced.tables) - set(scoring.tables)  # Their stage has left the recipe.
        record.stale += [paths.video_file(t, self._name, record.video_id) for t in sorted(dropped)]


def _with_first_finding(
    bursts: list[Burst], earlier: list[Burst], run_id: str | None
) -> Iterator[Burst]:
    """The bursts, each with the time and run that first found it, which may be these."""
    hits = {(burst.rule.zone, burst.rule.subject): burst for burst in earlier if burst.rule}
    others = [burst for burst in earlier if not burst.rule]
    for burst in bursts:
        if burst.rule:
            known = hits.get((burst.rule.zone, burst.rule.subject))
        else:
            first = bisect_left(others, burst.start_s, key=lambda other: other.end_s)
            overlaps = first < len(others) and others[first].start_s <= burst.end_s
            known = others[first] if overlaps else None
        if known:
            yield replace(burst, found_at=known.found_at, run_id=known.run_id)
        else:
            yield replace(burst, found_at=time.time(), run_id=run_id)
