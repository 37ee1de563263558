"""Fine-tuning from the driver's side: the checks, the progress, and the saved model."""

from dataclasses import asdict, replace

import safetensors.torch

from vad import wording
from vad.detectors.neural import ClassHead
from vad.encoders.timm_model import Timm
from vad.errors import InputError
from vad.learn.training_log import TrainingLog
from vad.learn.training_plan import TrainingPlan
from vad.pipeline.crew import Crew, CrewRequest
from vad.pipeline.ray_executor import RayExecutor
from vad.pipeline.ray_session import will_start_ray
from vad.progress import Progress
from vad.registry.models import Model, save_model
from vad.training.checkpoint import State, Tensors, read_best
from vad.training.classifier import Classifier
from vad.training.task import Measured, Started, Task


def fine_tune(
    plan: TrainingPlan, wanted: CrewRequest, executor: RayExecutor, progress: Progress
) -> Model:
    recipe, options = plan.job.recipe, plan.options
    assert isinstance(recipe.encoder, Timm) and isinstance(recipe.detector, ClassHead)
    is_private = will_start_ray()
    uses_gpus = _checked(wanted.on_this_machine(), plan).has_gpus if is_private else True
    progress.say(f"Loading {recipe.encoder.model}")
    encoder = Classifier(recipe.encoder, recipe.detector, options).backbone.encoder
    executor.start_ray(uses_gpus)
    from vad.pipeline.ray_data import count_of
    from vad.pipeline.ray_train import last_checkpoint

    if is_private:  # Ray heeds a container's limits, so it may count fewer.
        crew = wanted.within(count_of("CPU"), count_of("GPU"), "this machine")
    else:  # A cluster that scales has no workers until it is asked for them.
        crew = wanted.given(count_of("GPU"))
    progress.say(f"Training with {_checked(crew, plan)}")
    task = Task(encoder, recipe.detector, options, plan.train, plan.validation)
    listener = _Listener(plan, progress)
    try:
        with last_checkpoint(plan, task, crew, listener.hear) as checkpoint:
            job = replace(plan.job, recipe=recipe.model_copy(update={"encoder": encoder}))
            return _save(replace(plan, job=job), crew, *read_best(checkpoint))
    finally:
        listener.log.flush()


def _checked(crew: Crew, plan: TrainingPlan) -> Crew:
    if crew.workers > (size := plan.options.batch_size):
        raise InputError(
            f"training.batch_size: {size} is shared among the workers, so it cannot feed "
            f"{crew.workers}; raise it"
        )
    return crew


class _Listener:
    def __init__(self, plan: TrainingPlan, progress: Progress) -> None:
        self.log = TrainingLog(plan.job.store, plan.job.recipe.name, plan.run)
        self._progress, self._epochs = progress, plan.options.epochs
        self._epoch_steps = 0
        self._shown_epoch: int | None = None

    def hear(self, news: Started | Measured | str) -> None:
        if isinstance(news, str):
            self._progress.say(news)
            return
        if isinstance(news, Started):
            if self._epoch_steps or news.step:
                cause = "A worker was lost. " * bool(self._epoch_steps)
                self._progress.say(f"{cause}Resuming after {wording.count(news.step, 'step')}")
            self._epoch_steps, self._shown_epoch = news.epoch_steps, None
            self.log.start(news.step)
            return
        self.log.add(news.step, scalars := news.scalars)
        if news.epoch:
            self.log.flush()
            self._progress.say(
                f"Epoch {news.epoch}: loss {scalars['train/epoch_loss']:.3f}; on validation, loss "
                f"{scalars['validation/loss']:.3f} and AUC {scalars['validation/auc']:.3f}"
            )
            return
        epoch, done = divmod(news.step - 1, self._epoch_steps)
        if epoch != self._shown_epoch:  # The first step only starts the clock.
            self._shown_epoch = epoch
            stage = f"Epoch {epoch + 1} of at most {self._epochs}"
            self._progress.begin(stage, self._epoch_steps, "steps", done + 1)
        else:
            self._progress.advance(1)


def _save(plan: TrainingPlan, crew: Crew, state: State, best: Tensors) -> Model:
    def part(prefix: str) -> bytes:
        tensors = {k.removeprefix(prefix): v for k, v in best.items() if k.startswith(prefix)}
        return safetensors.torch.save(tensors)

    result = state.epochs[state.best_epoch - 1].validation
    metrics = {
        "validation": asdict(result),
        "pooling": "frames" if plan.options.pooling == "frames" else "top-k",
        "best_epoch": state.best_epoch,
        "trained_with": str(crew),
        "epochs": [
            {
                "loss": e.loss,
                "validation_loss": e.validation.loss,
                "validation_auc": e.validation.auc,
            }
            for e in state.epochs
        ],
    }
    weights = {"encoder": part("backbone.network."), "detector": part("head.")}
    return save_model(plan.job, plan.run, plan.labels, weights, result.threshold, metrics)
