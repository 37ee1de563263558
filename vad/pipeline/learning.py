"""`train` and `evaluate`: each first has the store filled with what it will read."""

from collections.abc import Collection, Sequence

from vad import wording
from vad.archive.selection import Selection
from vad.catalog.catalog import stored_cameras_file
from vad.detectors.learnt import Learnt, Weighted
from vad.errors import VadError
from vad.labels.records import Labelled
from vad.learn.evaluate import Evaluation, evaluate, set_exam
from vad.learn.labelled import FrameShelf, LabelRequest
from vad.learn.training_plan import Trained, TrainingPlan, finished_model
from vad.pipeline.adaptive_executor import AdaptiveExecutor
from vad.pipeline.crew import CrewRequest
from vad.progress import Progress
from vad.registry.models import Model
from vad.registry.recipes import mark_retrained
from vad.scan.access_check import AccessCheck
from vad.scan.request import Request
from vad.scan.run import run_job
from vad.scan.steps import Driver
from vad.stages.job import Job
from vad.store.lease import lease
from vad.store.ledger import Ledger


def run_training(
    plan: TrainingPlan, wanted: CrewRequest, overwrite: bool, progress: Progress
) -> Trained:
    if model := finished_model(plan.job, plan.run, overwrite):
        return Trained.of(model, plan.labels, was_trained_before=True)
    model = _train(plan, wanted, progress)
    mark_retrained(plan.job.store, model.name)
    return Trained.of(model, plan.labels)


def _train(plan: TrainingPlan, wanted: CrewRequest, progress: Progress) -> Model:
    with AdaptiveExecutor(
        AccessCheck(plan.job.store, None), progress, wanted.cpus, wanted.gpus
    ) as executor:
        if plan.fine_tunes:
            from vad.pipeline.fine_tune import fine_tune

            return fine_tune(plan, wanted, executor.ray, progress)
        from vad.learn.train_frozen import train_frozen
        from vad.learn.train_novelty import train_novelty

        detector = plan.job.recipe.detector
        assert isinstance(detector, Weighted)
        given = plan.options.model_dump(exclude_defaults=True, exclude=detector.training_keys)
        idle = [f"training.{key}" for key in given]
        if wanted.workers:
            idle.append("--workers")
        if idle:
            plan.labels.notes.append(f"With a frozen encoder, no use is made of {', '.join(idle)}.")
        used = [video for video in plan.labels.videos if video.split != "test"]
        _complete(plan.job, used, Driver(executor, progress), scores=False)
        progress.say(f"Fitting to {wording.count(len(used), 'video')}")
        if isinstance(detector, Learnt):
            return train_frozen(plan, progress.say)
        return train_novelty(plan)


def run_evaluation(
    contenders: Sequence[Sequence[Job]],
    request: LabelRequest,
    out: str | None,
    cpus: int | None,
    progress: Progress,
) -> Evaluation:
    """A contender is its own job, after those of its members if it is an ensemble."""
    jobs = [its_jobs[-1] for its_jobs in contenders]
    ledger = Ledger(jobs[0].store)
    exam = set_exam(jobs, ledger, request)
    needed = {job.recipe.name: job for its_jobs in contenders for job in its_jobs}.values()
    for job in needed:
        FrameShelf.of(job, ledger, exam.labels.videos)  # Says so if the frames are not there.
    with AdaptiveExecutor(AccessCheck(jobs[0].store, None), progress, cpus) as executor:
        driver = Driver(executor, progress)
        for job in needed:
            _complete(job, exam.labels.videos, driver)
    progress.say("Measuring")
    return evaluate(jobs, exam, out)


def _complete(
    job: Job,
    videos: Collection[Labelled],
    driver: Driver,
    scores: bool = True,
) -> None:
    """Encode these videos and, if asked, score them."""
    store, ids = job.store, frozenset(video.video.video_id for video in videos)
    cameras = stored_cameras_file(store)
    request = Request(None, Selection(store.zone), cameras, only=ids, only_encodes=not scores)
    with lease(store, driver.progress.say):
        summary = run_job(job, request, driver)
    for problem in summary.unfinished:
        raise VadError(f"{problem.path}: {problem.cause}")
