"""One run over a store: it takes the lease, does each job and leaves a record of itself."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from vad.progress import Progress
from vad.registry.upgrades import newer_defaults, pin_recipes
from vad.results.problems import Problem
from vad.scan.batch import BatchScan
from vad.scan.executor import Executor
from vad.scan.request import Request
from vad.scan.run_record import RunRecord
from vad.scan.run_videos import RunVideos
from vad.scan.steps import RunContext
from vad.scan.summary import Summary
from vad.stages.graph import Graph
from vad.stages.job import Job
from vad.store import paths
from vad.store.lease import lease
from vad.store.ledger import Ledger


def run(jobs: Sequence[Job], request: Request, executor: Executor, progress: Progress) -> Summary:
    """Do one job after another. The summary tells of the last one's results."""
    store, started, context = jobs[0].store, datetime.now(UTC), RunContext(executor, progress)
    if not store.has(paths.MARKER):
        _check_first_run(jobs[0], request, context)
        store.create()
    with lease(store, progress.say) as has_waited:
        if has_waited and request.list_again:
            request = replace(request, listing=request.list_again())
        pin_recipes(store, anew=request.upgrades)
        record = RunRecord(jobs[-1], request, started)
        context.timing, context.run_id = record.timing, record.run_id
        try:
            summary = _combined([run_job(job, request, context) for job in jobs])
        except BaseException as error:
            record.fail(error)
            raise
        record.finish(summary, executor.cpus())
    if notice := None if jobs[-1].models else newer_defaults(store, jobs[-1].recipe.name):
        summary.problems.append(Problem(store.root, "warning", notice))
    return summary


def run_job(job: Job, request: Request, context: RunContext) -> Summary:
    """Do what is missing of one job. The caller holds the store's lease."""
    with context.timing("plan"):
        scan = BatchScan(job, request, context)
    return scan.run()


def _check_first_run(job: Job, request: Request, context: RunContext) -> None:
    """Raise what a wrong selection or model would, before there is a store to leave behind."""
    RunVideos(job.store, Ledger(job.store, is_dry_run=True), request)
    if request.scores:
        context.prepare(job, Graph(job.recipe).stages)


def _combined(summaries: list[Summary]) -> Summary:
    *earlier, summary = summaries
    for other in earlier:
        summary.decoded_hours += other.decoded_hours
        summary.newly_unreadable += other.newly_unreadable
        summary.elapsed_s += other.elapsed_s
        summary.problems = list(dict.fromkeys(other.problems + summary.problems))
    return summary
