"""One job of a `scan`, `extract` or `score`: the steps of a scan, wave after wave."""

import logging
import time

from vad.catalog.inventory import forget_vanished, save_listing
from vad.catalog.restamp import restamp
from vad.catalog.streams import redundant_streams
from vad.catalog.supersede import delete_stale_outputs
from vad.errors import InputError
from vad.registry.recipes import save_recipe
from vad.registry.samplers import lacks_frames, save_sampler
from vad.results.problems import Problem
from vad.results.publish import publish
from vad.scan import estimate
from vad.scan.request import Request
from vad.scan.run_videos import RunVideos
from vad.scan.steps import RunContext, ScanSteps
from vad.scan.summary import Summary, describe_selection
from vad.scan.waves import in_waves
from vad.stages.job import Job
from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.tables import register_table

# The first round may find main streams damaged. The second then scans their sub-streams, and the
# third rescores the videos whose history that changed.
ROUNDS = 3
VANISHED = "it was deleted before it had been scanned"

log = logging.getLogger(__name__)


class BatchScan:
    def __init__(self, job: Job, request: Request, context: RunContext) -> None:
        self._job, self._request, self._context = job, request, context
        self._started = time.monotonic()
        self._summary = Summary.of(job)
        self._ledger = Ledger(job.store)
        self._videos = videos = RunVideos(job.store, self._ledger, request)
        self._steps = ScanSteps(job, self._ledger, context, videos.is_listed, not request.scores)
        self._attempted: set[str] = set()
        self._scored: set[str] = set()

    def run(self) -> Summary:
        store, ledger, summary = self._job.store, self._ledger, self._summary
        self._prepare_store()
        was_unreadable = {r.video_id for r in ledger if r.status == "unreadable" and r.is_wanted}
        if self._request.retry_unreadable:
            was_unreadable -= self._videos.to_read_again().keys()
        try:
            self._steps.inspect(self._videos)
            delete_stale_outputs(store, ledger)
            for _ in range(ROUNDS):
                if not self._run_round():
                    break
        finally:  # An interrupted run still shows what it finished.
            with self._context.timing("publish"):
                ledger.save()
                ledger.refresh()
                publish(store, ledger)
        ledger.compact()
        summary.scored_videos, planner = len(self._scored), self._steps.chunk_planner
        describe_selection(summary, self._job, self._videos, planner, was_unreadable)
        summary.elapsed_s = round(time.monotonic() - self._started, 1)
        return summary

    def _prepare_store(self) -> None:
        job, store, request, ledger = self._job, self._job.store, self._request, self._ledger
        decode_key = self._steps.graph.decode.key_in(job)
        if not request.listing and not any(decode_key in r.extractions for r in ledger):
            raise InputError(lacks_frames(job))
        if request.new_cameras_text is not None:
            store.update(paths.CAMERAS, request.new_cameras_text)
        for table in self._steps.graph.tables.values():
            register_table(store, table)
        if request.listing:
            save_listing(store, request.listing)
            save_sampler(job)
            self._summary.problems += [
                Problem(record.path, "warning", VANISHED)
                for record in forget_vanished(ledger, request.listing)
            ]
        if any(record.stale for record in ledger):
            publish(store, ledger)
        delete_stale_outputs(store, ledger)

    def _run_round(self) -> bool:
        """Scan the videos that have work left, and say whether there were any."""
        job, request, steps, timing = self._job, self._request, self._steps, self._context.timing
        restamp(job.store, self._ledger)
        outdated = steps.score_planner.outdated() if request.makes_results else set()
        records = self._pending(outdated)
        seconds = self._begin(records)
        # New footage changes the past of the camera's other videos.
        changing = {record.place.camera for record in records if record.video_id in seconds}
        may_reuse = {r.video_id for r in records if r.place.camera not in changing} - outdated
        for wave in in_waves(records, seconds, self._context.executor.cpus):
            log.debug("A wave of %d videos, from %s", len(wave), wave[0].path)
            with timing("extract_and_encode"):
                heavy = [record for record in wave if record.video_id in seconds]
                decoded_s = steps.process_chunks(heavy, sum(seconds[r.video_id] for r in heavy))
                self._summary.decoded_hours += decoded_s / 3600
            with timing("plan"):
                self._videos.place()
                restamp(job.store, self._ledger)
            if request.makes_results:
                with timing("score"):
                    due = [r for r in wave if r.video_id in outdated or self._needs_scoring(r)]
                    due += self._predecessors_to_rescore(due)
                    self._scored |= steps.score(due, () if request.rescore else may_reuse)
            with timing("publish"):
                delete_stale_outputs(job.store, self._ledger)
                publish(job.store, self._ledger)
        return bool(records)

    def _pending(self, outdated: set[str]) -> list[VideoRecord]:
        """The videos asked for that have work left, and that this run has not yet tried."""
        spare, pending = redundant_streams(self._videos.catalog), []
        for record in self._videos.choose(self._ledger).chosen:
            is_wanted = record.video_id not in spare
            if self._videos.is_listed(record) and record.is_wanted != is_wanted:
                record.is_wanted = is_wanted
                self._ledger.put(record)
            if not is_wanted or not self._request.covers(record.video_id):
                continue
            is_outdated = record.video_id in outdated and not record.postponed
            if is_outdated or (record.video_id not in self._attempted and self._has_work(record)):
                self._attempted.add(record.video_id)
                record.postponed = None
                pending.append(record)
        return pending

    def _has_work(self, record: VideoRecord) -> bool:
        return self._has_chunk_work(record) or self._needs_scoring(record)

    def _has_chunk_work(self, record: VideoRecord) -> bool:
        planner = self._steps.chunk_planner
        return planner.needs_decoding(record) or planner.needs_processing(record)

    def _needs_scoring(self, record: VideoRecord) -> bool:
        request, planner = self._request, self._steps.score_planner
        return request.makes_results and planner.needs_scoring(record, request.rescore)

    def _begin(self, records: list[VideoRecord]) -> dict[str, float]:
        """Get ready for a round. Return the length of each video whose chunks have work left."""
        job, request, progress = self._job, self._request, self._context.progress
        planner, graph = self._steps.chunk_planner, self._steps.graph
        unread = list(filter(planner.needs_decoding, records))
        heavy = list(filter(self._has_chunk_work, records))
        seconds = dict(
            zip([r.video_id for r in heavy], estimate.footage_seconds(heavy), strict=True)
        )
        needed = estimate.store_bytes(
            graph.stages, sum(seconds[r.video_id] for r in unread), len(unread)
        )
        if unread and (warning := estimate.disk_warning(needed, estimate.free_bytes(job.store))):
            progress.say(f"Warning: {warning}")
            self._summary.problems.append(Problem(job.store.root, "warning", warning))
        if heavy:
            due = {stage.key_in(job) for record in heavy for stage in planner.due_stages(record)}
            stages = [stage for stage in graph.stages if stage.key_in(job) in due]
            self._steps.start(stages, len(heavy), sum(seconds.values()))
        if records and request.makes_results:
            with self._context.timing("start"):
                self._context.prepare(job, graph.camera_stages)
        is_saved = job.store.has(paths.recipe(job.recipe.name)) and not request.upgrades
        if request.makes_results and (records or not is_saved):
            save_recipe(job)
        if heavy:
            title = "Encoding" if not unread else "Scanning" if request.scores else "Extracting"
            progress.begin(title, sum(seconds.values()), "seconds")
        elif records:
            progress.say("Scoring")
        return seconds

    def _predecessors_to_rescore(self, due: list[VideoRecord]) -> list[VideoRecord]:
        """The videos of earlier waves that these follow on from, to be scored again with them."""
        cameras = {record.place.camera for record in due}
        records = [record for record in self._ledger if record.place.camera in cameras]
        ids = self._steps.score_planner.scored_before_next_file(records) & self._scored
        return [self._ledger[video_id] for video_id in ids - {r.video_id for r in due}]
