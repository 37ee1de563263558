"""One run over a store: extraction, scoring or both, doing only what is missing."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from vad.errors import InputError
from vad.pipeline.progress import Progress
from vad.pipeline.waves import in_waves, sharing_idle_cores
from vad.pipeline.workers import Workers
from vad.stages import estimate
from vad.stages.backlog import Backlog, Result, file_work
from vad.stages.detect import Scored, score_videos
from vad.stages.encode import encode_chunk, prepare_sentences
from vad.stages.extract import (
    FileWork,
    Opened,
    Refused,
    extract_chunk,
    glance,
    open_file,
    survey_file,
)
from vad.stages.inventory import forget_vanished, note_listing
from vad.stages.job import Job
from vad.stages.publish import publish
from vad.stages.reach import Reach
from vad.stages.request import Request
from vad.stages.restamp import restamp
from vad.stages.results import select_events
from vad.stages.runs import RunRecord
from vad.stages.stock import Stock
from vad.stages.stored_recipes import note_recipe
from vad.stages.stored_samplers import lacks_frames, note_sampler
from vad.stages.streams import spare_streams
from vad.stages.summary import (
    Problem,
    Summary,
    doubts_of,
    hours_of,
    problems_of,
    problems_of_pruned,
    problems_of_request,
)
from vad.stages.supersede import start_over, sweep
from vad.stages.upgrades import newer_defaults, pin_recipes
from vad.store import paths
from vad.store.lease import lease
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord

FILES_PER_BATCH = 200
SURVEY_BATCH_BYTES = 2**30
FILE_OVERHEAD_S = 1.0
# The first finds main streams damaged, the second scans their sub-streams, and the third scores
# again what those came before.
PASSES = 3
VANISHED = "it was deleted before it had been scanned"
NOT_EXTRACTED = "its frames have not all been extracted with this recipe; run `vad scan`"

log = logging.getLogger(__name__)

Timing = Callable[[str], AbstractContextManager[object]]


def run(jobs: Sequence[Job], request: Request, progress: Progress) -> Summary:
    """One job after another. The summary tells of the last one's results."""
    store, started = jobs[0].store, datetime.now(UTC)
    reach = Reach(store, request.listing.folder if request.listing else None)
    with Workers(reach, progress, request.cpus, request.gpus) as workers:
        if not store.has(paths.MARKER):  # A first run that is refused leaves no store behind.
            _Run(jobs[0], request, progress, workers, nullcontext)
            if request.scores:
                workers.check_model(jobs[0])
            store.create()
        with lease(store, progress.say) as has_waited:
            if has_waited and request.list_again:
                request = replace(request, listing=request.list_again())
            pin_recipes(store, anew=request.upgrades)
            record = RunRecord(jobs[-1], request, started)
            try:
                summary = _in_all(
                    [run_job(j, request, progress, workers, record.timing) for j in jobs]
                )
            except BaseException as error:
                record.fail(error)
                raise
            record.finish(summary, workers.cpus())
    if notice := None if jobs[-1].models else newer_defaults(store, jobs[-1].recipe.name):
        summary.problems.append(Problem(store.root, "warning", notice))
    return summary


def _in_all(summaries: list[Summary]) -> Summary:
    *earlier, summary = summaries
    for other in earlier:
        summary.decoded_hours += other.decoded_hours
        summary.newly_unreadable += other.newly_unreadable
        summary.elapsed_s += other.elapsed_s
        summary.problems = list(dict.fromkeys(other.problems + summary.problems))
    return summary


def run_job(
    job: Job, request: Request, progress: Progress, workers: Workers, timing: Timing = nullcontext
) -> Summary:
    """The caller holds the store's lease."""
    with timing("plan"):
        planned = _Run(job, request, progress, workers, timing)
    return planned.to_the_end()


class _Run:
    def __init__(
        self, job: Job, request: Request, progress: Progress, workers: Workers, timing: Timing
    ) -> None:
        self._timing = timing
        self._job, self._request, self._progress, self._workers = job, request, progress, workers
        self._started = time.monotonic()
        self._summary = Summary(
            job.store.root, job.store.zone.key, job.recipe.name, bool(job.models)
        )
        self._summary.awaits_training = job.recipe.detector.awaits_training
        self._ledger = ledger = Ledger(job.store)
        self._backlog = Backlog(job, ledger)
        self._stock = Stock(job.store, ledger, request)
        self._listed, self._catalogue = self._stock.listed, self._stock.catalogue
        self._attempted: set[str] = set()
        self._scored: set[str] = set()
        self._has_results = request.scores and not request.only_encodes

    def to_the_end(self) -> Summary:
        store, ledger = self._job.store, self._ledger
        self._prepare_store()
        again = self._stock.to_read_again()
        was_unreadable = {r.video_id for r in ledger if r.status == "unreadable" and r.is_wanted}
        if self._request.retry_unreadable:
            was_unreadable -= again.keys()
        try:
            self._open_files(again)
            for _ in range(PASSES):
                if not self._work_through(self._pending()):
                    break
        finally:  # An interrupted run still shows what it finished.
            with self._timing("publish"):
                ledger.save()
                ledger.refresh()
                publish(store, ledger)
        ledger.compact()
        return self._summarise(was_unreadable)

    def _summarise(self, was_unreadable: set[str]) -> Summary:
        request, summary, selection = self._request, self._summary, self._request.selection
        choice = self._stock.choose(self._listed if request.listing else self._ledger)
        records = [
            record
            for record in choice.chosen
            if record.is_wanted and request.covers(record.video_id)
        ]
        unreadable = {record.video_id for record in records if record.status == "unreadable"}
        spare = {record.video_id for record in choice.chosen} & spare_streams(self._catalogue)
        summary.times = selection.describe_times()
        summary.videos, summary.hours = len(records), hours_of(records)
        passes = list(filter(None, (r.extractions.get(self._job.keys.sampler) for r in records)))
        summary.skipped_hours = sum(p.skipped_s for p in passes) / 3600
        summary.longest_skip_s = max((p.longest_skip_s for p in passes), default=0.0)
        summary.newly_unreadable = len(unreadable - was_unreadable)
        summary.readable_videos = sum(record.holds_footage for record in records)
        summary.scored_videos = len(self._scored)
        summary.problems += self._stock.problems + problems_of(records)
        summary.problems += problems_of_request(request, self._catalogue, choice, spare)
        summary.problems += problems_of_pruned(
            [r for r in self._listed if r.is_forgotten]
            + [r for r in records if r.pruned and not self._backlog.footage(r)]
        )
        if not request.listing:
            summary.problems += [
                Problem(record.path, "not finished", NOT_EXTRACTED)
                for record in records
                if record.video_id not in unreadable and not self._backlog.footage(record)
                if not (record.pruned or record.is_replaced or record.awaits_rereading)
            ]
        if self._has_results:
            summary.problems += doubts_of(self._job, records, self._ledger)
            ranked = select_events(
                self._job.store, selection, self._job.recipe.name, ledger=self._ledger
            )
            summary.events = len(ranked.events)
        summary.elapsed_s = round(time.monotonic() - self._started, 1)
        return summary

    def _prepare_store(self) -> None:
        job, store, request, ledger = self._job, self._job.store, self._request, self._ledger
        if not request.listing and not any(job.keys.sampler in r.extractions for r in ledger):
            raise InputError(lacks_frames(job))
        if request.new_cameras_text is not None:
            store.update(paths.CAMERAS, request.new_cameras_text)
        if request.listing:
            note_listing(store, request.listing)
            note_sampler(job)
            self._summary.problems += [
                Problem(record.path, "warning", VANISHED)
                for record in forget_vanished(ledger, request.listing)
            ]
        if any(record.stale for record in ledger):
            publish(store, ledger)
        sweep(store, ledger)

    def _open_files(self, again: dict[str, FileWork]) -> None:
        """Read the header of each file that may be wanted, which tells its length and time."""
        choice, files = self._stock.choose(self._listed), dict(again)
        for record in choice.chosen + choice.undated:
            if not record.header and not record.refusal and not record.pruned:
                record.postponed, record.fps = None, self._request.fps or record.fps
                self._ledger.put(record)
                files.setdefault(record.video_id, file_work(record))
        for result in self._look_at("Opening", list(files.values()), open_file):
            if isinstance(result, Opened | Refused) and (work := again.get(result.video_id)):
                record = self._ledger[work.video_id]
                duration_s = result.header.duration_s if isinstance(result, Opened) else None
                if record.holds_footage and not self._stock.is_selected(record, duration_s):
                    continue
                start_over(self._ledger, record, work.file, work.fps)
            self._backlog.book(result)
        sweep(self._job.store, self._ledger)
        streams = list(map(file_work, self._stock.to_glance_at()))
        for result in self._look_at("Comparing streams", streams, glance):
            self._backlog.book(result)

    def _look_at(
        self, stage: str, files: list[FileWork], look: Callable[[FileWork], Result]
    ) -> Iterator[Result]:
        """What the workers find of each file. Once that is booked, the files are placed anew."""
        if not files:
            return
        with self._timing("start"):
            self._workers.start_for(self._job, will_decode=True, will_encode=self._request.scores)
        self._progress.begin(stage, len(files), "files")
        with self._timing("open"):
            for result in self._workers.map(files, lambda _: 1, FILES_PER_BATCH, look):
                yield result
                self._progress.advance(1)
            self._stock.place()

    def _pending(self) -> list[VideoRecord]:
        """The videos asked for that have work left, and that this run has not yet tried."""
        request, backlog = self._request, self._backlog
        restamp(self._job.store, self._ledger)
        listed, spare = {record.video_id for record in self._listed}, spare_streams(self._catalogue)
        pending, outdated = [], backlog.outdated() if self._has_results else set()
        for record in self._stock.choose(self._ledger).chosen:
            is_listed, is_wanted = record.video_id in listed, record.video_id not in spare
            if is_listed and record.is_wanted != is_wanted:
                record.is_wanted = is_wanted
                self._ledger.put(record)
            is_due = (
                (is_listed and backlog.needs_decoding(record))
                or (request.only_encodes and backlog.needs_encoding(record))
                or (self._has_results and backlog.needs_scoring(record, request.rescore))
            )
            is_new = record.video_id not in self._attempted
            is_outdated = record.video_id in outdated and not record.postponed
            if (
                ((is_due and is_new) or is_outdated)
                and is_wanted
                and request.covers(record.video_id)
            ):
                self._attempted.add(record.video_id)
                record.postponed = None
                pending.append(record)
        return pending

    def _work_through(self, records: list[VideoRecord]) -> bool:
        """Scan these videos in waves, and say whether there were any."""
        job, backlog, scores = self._job, self._backlog, self._request.scores
        unread = [record for record in records if backlog.needs_decoding(record)]
        heavy = unread + [r for r in records if scores and backlog.needs_encoding(r)]
        ids = [record.video_id for record in heavy]
        seconds = dict(zip(ids, estimate.footage_seconds(heavy), strict=True))
        needed = estimate.store_bytes(
            job.recipe, sum(estimate.footage_seconds(unread)), len(unread)
        )
        if unread and (warning := estimate.disk_warning(needed, estimate.free_bytes(job.store))):
            self._progress.say(f"Warning: {warning}")
            self._summary.problems.append(Problem(job.store.root, "warning", warning))
        if records:
            with self._timing("start"):
                self._workers.start_for(job, bool(unread), will_encode=scores and bool(heavy))
        is_noted = job.store.has(paths.recipe(job.recipe.name)) and not self._request.upgrades
        if self._has_results and (records or not is_noted):
            note_recipe(job)
        if heavy:
            stage = "Encoding" if not unread else "Scanning" if scores else "Extracting"
            self._progress.begin(stage, sum(seconds.values()), "seconds")
        elif records:
            self._progress.say("Scoring")
        for wave in in_waves(records, seconds, self._workers.cpus):
            log.debug("A wave of %d videos, from %s", len(wave), wave[0].path)
            with self._timing("extract_and_encode"):
                self._extract_and_encode([r for r in wave if r.video_id in seconds], seconds)
            with self._timing("plan"):
                self._stock.place()
                restamp(job.store, self._ledger)
            with self._timing("score"):
                self._score(wave if self._has_results else [])
            with self._timing("publish"):
                sweep(job.store, self._ledger)
                publish(job.store, self._ledger)
        return bool(records)

    def _extract_and_encode(self, records: list[VideoRecord], seconds: dict[str, float]) -> None:
        job, backlog, encodes = self._job, self._backlog, self._request.scores
        long_files: list[FileWork] = backlog.plan_short_files(records)
        survey = partial(survey_file, job)
        for result in self._workers.map(
            long_files, lambda w: w.file.size, SURVEY_BATCH_BYTES, survey
        ):
            backlog.book(result)
        chunks = sharing_idle_cores(backlog.chunks(records, encodes), self._workers.own_cores())
        expected_s = sum(seconds[record.video_id] for record in records)
        self._progress.revise(sum(work.expected_s for work in chunks) - expected_s)
        if encodes:
            backlog.announce_encoding(chunks)
        self._ledger.save()
        new = {(work.video.video_id, work.index) for work in chunks if not work.record}
        for work in self._workers.map(
            chunks,
            cost=lambda work: work.expected_s + FILE_OVERHEAD_S,
            most=job.recipe.cut_every_s,
            on_cpu=partial(extract_chunk, job),
            then_on_gpu=partial(encode_chunk, job) if encodes else None,
            shares_gpu=bool(job.recipe.on_gpu and new),
        ):
            backlog.book(work)
            log.debug("%s: chunk %d: %s", work.video.file.uri, work.index, work.setback or "done")
            if (work.video.video_id, work.index) in new and work.record:
                coverage = work.record.coverage
                missing_s = sum(end_s - start_s for start_s, end_s in coverage.missing)
                if coverage.frame_count:
                    decoded_s = coverage.end_s - work.chunk.start_s - missing_s
                    self._summary.decoded_hours += decoded_s / 3600
            self._progress.advance(work.expected_s)
            estimate.check_room(job.store)

    def _score(self, records: list[VideoRecord]) -> None:
        job, backlog = self._job, self._backlog
        records = records + self._leading_into(records)
        due = [record for record in records if backlog.is_ready_to_score(record)]
        items = backlog.announce_scoring(due, prepare_sentences(job)) if due else []
        score = partial(score_videos, job)
        for results in self._workers.map(items, lambda work: len(work.videos), 100, score):
            for result in results:
                backlog.book(result)
                if isinstance(result, Scored):
                    self._scored.add(result.video_id)

    def _leading_into(self, wave: list[VideoRecord]) -> list[VideoRecord]:
        """The videos of earlier waves whose ends this one bears on, to be scored with its past."""
        cameras = {record.place.camera for record in wave}
        records = [record for record in self._ledger if record.place.camera in cameras]
        ids = self._backlog.with_a_newer_sequel(records) & self._scored
        return [self._ledger[video_id] for video_id in ids - {r.video_id for r in wave}]
