"""One run over a store: extraction, scoring or both, doing only what is missing."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from types import ModuleType

from vad.archive.listing import Listing
from vad.errors import InputError
from vad.pipeline.progress import Progress
from vad.pipeline.ray_session import ray_session
from vad.stages.backlog import Backlog
from vad.stages.detect import Scored, score_videos
from vad.stages.encode import encode_chunk, prepare_sentences
from vad.stages.extract import ChunkWork, extract_chunk, survey_file
from vad.stages.inventory import sweep, take_inventory
from vad.stages.job import Job
from vad.stages.publish import publish
from vad.stages.summary import (
    Problem,
    Summary,
    hours_of,
    problems_of,
    problems_of_listing,
    read_events,
)
from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord

SURVEY_BATCH_BYTES = 2**30
FILE_OVERHEAD_BYTES = 5 * 2**20
FILE_OVERHEAD_S = 1.0


@dataclass(frozen=True)
class Request:
    listing: Listing | None  # None to work from the store alone.
    scores: bool
    fps: float | None = None
    retry_unreadable: bool = False
    rescore: bool = False
    cpus: int | None = None
    progress: Progress = field(default_factory=Progress)


def run(job: Job, request: Request) -> Summary:
    with ExitStack() as cleanup:
        return _Run(job, request, cleanup).to_the_end()


class _Run:
    def __init__(self, job: Job, request: Request, cleanup: ExitStack) -> None:
        self._job, self._request, self._cleanup = job, request, cleanup
        self._progress = request.progress
        self._ledger = Ledger(job.store)
        self._backlog = Backlog(job, self._ledger)
        self._summary = Summary(job.store.root)
        self._model_is_checked = False
        self._has_ray = False

    def to_the_end(self) -> Summary:
        job, request, ledger = self._job, self._request, self._ledger
        started = time.monotonic()
        if request.scores and not job.store.has(paths.MARKER):
            self._check_model()  # Before a failed first run can leave a store behind.
        job.store.create()
        if request.listing:
            records = take_inventory(
                job.store, ledger, request.listing, request.fps, request.retry_unreadable
            )
        else:
            records = self._extracted_videos()
        if any(record.stale for record in ledger):
            publish(job.store, ledger)
            sweep(job.store, ledger)
        unread = [record for record in records if record.status is None]
        try:
            self._do_the_work(records)
        finally:  # An interrupted run still shows what it finished.
            ledger.save()
            ledger.refresh()
            publish(job.store, ledger)
        ledger.compact()
        self._summary.newly_unreadable = sum(r.status == "unreadable" for r in unread)
        self._summary.elapsed_s = time.monotonic() - started
        return self._summarise(records)

    def _extracted_videos(self) -> list[VideoRecord]:
        records = list(self._ledger)
        if not any(self._job.keys.sampler in record.extractions for record in records):
            raise InputError(
                f"{self._job.store.root}: holds no frames made with this recipe's sampler "
                "settings; run `vad extract` with the same --recipe and --set"
            )
        return records

    def _do_the_work(self, records: list[VideoRecord]) -> None:
        request, backlog = self._request, self._backlog
        for record in records:
            if record.postponed and (request.listing or record.reading):
                record.postponed = None
                self._ledger.put(record)
        chunks = []
        if request.listing:
            self._survey(records)
            chunks += backlog.chunks_to_extract(records)
        if request.scores:
            chunks += backlog.chunks_to_encode()
        self._extract_and_encode(chunks)
        if request.scores:
            self._score()

    def _check_model(self) -> None:
        if not self._model_is_checked:
            self._progress.say(f"Loading {self._job.recipe.encoder.model}")
            self._job.recipe.encoder.image_tower()
            prepare_sentences(self._job)
            self._model_is_checked = True

    def _workers(self, will_encode: bool) -> ModuleType:
        """Start Ray when the first work turns up, and after the model has proved to load."""
        if will_encode:
            self._check_model()
        if not self._has_ray:
            self._progress.say("Starting workers")
            use_gpus = will_encode and self._job.recipe.encoder.can_use_gpu()
            self._cleanup.enter_context(ray_session(self._request.cpus, use_gpus))
        from vad.pipeline import spread

        if not self._has_ray:
            self._progress.say(f"Using {spread.describe_workers()}")
            self._has_ray = True

        return spread

    def _survey(self, records: list[VideoRecord]) -> None:
        if not (files := self._backlog.files_to_survey(records)):
            return
        workers = self._workers(will_encode=self._request.scores)
        batches = workers.in_batches(
            files, lambda work: work.file.size + FILE_OVERHEAD_BYTES, SURVEY_BATCH_BYTES
        )
        self._progress.begin("Opening", len(files), "files")
        for result in workers.spread(batches, partial(survey_file, self._job)):
            self._backlog.book(result)
            self._progress.advance(1)
        self._ledger.save()

    def _extract_and_encode(self, chunks: list[ChunkWork]) -> None:
        if not chunks:
            return
        job, encodes = self._job, self._request.scores
        workers = self._workers(will_encode=encodes)
        if encodes:
            self._backlog.announce_encoding(chunks)
        new = {(work.video.video_id, work.index) for work in chunks if not work.record}
        batches = workers.in_batches(
            chunks, lambda work: work.expected_s + FILE_OVERHEAD_S, job.recipe.cut_every_s
        )
        stage = "Encoding" if not new else "Scanning" if encodes else "Extracting"
        self._progress.begin(stage, sum(work.expected_s for work in chunks), "seconds")
        encode = partial(encode_chunk, job) if encodes else None
        for work in workers.spread(batches, partial(extract_chunk, job), encode):
            self._backlog.book(work)
            if (work.video.video_id, work.index) in new and work.record:
                seconds = work.record.coverage.end_s - work.chunk.start_s
                self._summary.decoded_hours += seconds / 3600
            self._progress.advance(work.expected_s)
        self._ledger.save()

    def _score(self) -> None:
        job = self._job
        due = self._backlog.videos_to_score(self._request.rescore)
        sentences = prepare_sentences(job) if due else ""
        job.store.write_json(paths.recipe(job.recipe.name), job.recipe.model_dump())
        if not due:
            return
        workers = self._workers(will_encode=False)
        items = self._backlog.announce_scoring(due, sentences)
        batches = workers.in_batches(items, lambda work: len(work.videos), most=100)
        self._progress.begin("Scoring", len(due), "files")
        for results in workers.spread(batches, partial(score_videos, job)):
            for result in results:
                self._backlog.book(result)
                self._summary.scored_videos += isinstance(result, Scored)
            self._progress.advance(len(results))

    def _summarise(self, records: list[VideoRecord]) -> Summary:
        summary, store, listing = self._summary, self._job.store, self._request.listing
        summary.videos, summary.hours = len(records), hours_of(records)
        summary.problems = problems_of(records)
        if listing:
            summary.problems += problems_of_listing(store, paths.source(listing.root))
        else:
            summary.problems += self._not_extracted(records)
        if self._request.scores:
            summary.events = len(read_events(store, self._job.recipe.name))
        return summary

    def _not_extracted(self, records: list[VideoRecord]) -> list[Problem]:
        """Videos that `score` had to pass over."""
        cause = "its frames have not all been extracted with this recipe; run `vad scan`"
        return [
            Problem(record.path, "not finished", cause)
            for record in records
            if record.status != "unreadable"
            and not record.postponed
            and not self._backlog.footage(record)
        ]
