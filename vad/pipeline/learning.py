"""Runs `train` and `evaluate`. Each first encodes or scores the videos that it will read."""

from collections.abc import Collection, Sequence

from vad import wording
from vad.archive.selection import Selection
from vad.catalog.catalog import stored_cameras_file
from vad.errors import VadError
from vad.labels.records import LabelledVideo
from vad.learn.evaluate import Evaluation, evaluate
from vad.learn.frame_index import FrameIndex
from vad.learn.held_out import choose_test_set
from vad.learn.label_request import LabelRequest
from vad.learn.train_frozen import train_frozen
from vad.learn.trained import Trained, finished_model
from vad.learn.training_plan import TrainingPlan
from vad.pipeline.adaptive_executor import AdaptiveExecutor
from vad.pipeline.scaling import ScalingRequest
from vad.progress import Progress
from vad.registry.models import Model
from vad.registry.recipes import mark_retrained
from vad.scan.access_check import AccessCheck
from vad.scan.request import Request
from vad.scan.run import run_job
from vad.scan.steps import RunContext
from vad.stages.job import Job
from vad.store.lease import lease
from vad.store.ledger import Ledger


def run_training(
    plan: TrainingPlan, requested: ScalingRequest, overwrite: bool, progress: Progress
) -> Trained:
    if model := finished_model(plan.job, plan.run, overwrite):
        return Trained.of(model, plan.labels, was_trained_before=True)
    model = _train(plan, requested, progress)
    mark_retrained(plan.job.store, model.name)
    return Trained.of(model, plan.labels)


def _train(plan: TrainingPlan, requested: ScalingRequest, progress: Progress) -> Model:
    with AdaptiveExecutor(
        AccessCheck(plan.job.store, None), progress, requested.cpus, requested.gpus
    ) as executor:
        if plan.fine_tunes:
            from vad.pipeline.fine_tune import fine_tune

            return fine_tune(plan, requested, executor.ray, progress)
        _note_unused_options(plan, requested)
        _process(plan.job, plan.videos, RunContext(executor, progress), scores=False)
        progress.say(f"Fitting to {wording.count(len(plan.videos), 'video')}")
        return train_frozen(plan, progress.say)


def _note_unused_options(plan: TrainingPlan, requested: ScalingRequest) -> None:
    given = plan.options.model_dump(exclude_defaults=True, exclude=plan.detector.training_keys)
    unused = [f"training.{key}" for key in given]
    if requested.workers:
        unused.append("--workers")
    if unused:
        plan.labels.notes.append(f"With a frozen encoder, no use is made of {', '.join(unused)}.")


def run_evaluation(
    contenders: Sequence[Sequence[Job]],
    request: LabelRequest,
    out: str | None,
    cpus: int | None,
    progress: Progress,
) -> Evaluation:
    """Score the test videos with each recipe or model, and measure the results.

    Each of `contenders` ends in the job to measure, which follows any members of its ensemble.
    """
    jobs = [own_jobs[-1] for own_jobs in contenders]
    ledger = Ledger(jobs[0].store)
    test_set = choose_test_set(jobs, ledger, request)
    needed = {job.recipe.name: job for own_jobs in contenders for job in own_jobs}.values()
    for job in needed:
        FrameIndex.of(job, ledger, test_set.labels.videos)  # Raises if frames are missing.
    with AdaptiveExecutor(AccessCheck(jobs[0].store, None), progress, cpus) as executor:
        context = RunContext(executor, progress)
        for job in needed:
            _process(job, test_set.labels.videos, context)
    progress.say("Measuring")
    return evaluate(jobs, test_set, out)


def _process(
    job: Job,
    videos: Collection[LabelledVideo],
    context: RunContext,
    scores: bool = True,
) -> None:
    """Encode these videos, and score them if `scores` is set."""
    store, ids = job.store, frozenset(video.video.video_id for video in videos)
    cameras = stored_cameras_file(store)
    request = Request(None, Selection(store.zone), cameras, only=ids, only_encodes=not scores)
    with lease(store, context.progress.say):
        summary = run_job(job, request, context)
    if summary.unfinished:
        problem = summary.unfinished[0]
        raise VadError(f"{problem.path}: {problem.cause}")
