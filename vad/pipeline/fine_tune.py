"""Fine-tuning from the driver's side: the checks, the progress, and the saved model."""

from dataclasses import asdict, replace

import safetensors.torch

from vad import wording
from vad.detectors.fitting.validation import epoch_metrics
from vad.detectors.neural import ClassHead
from vad.encoders.timm_model import Timm
from vad.errors import InputError
from vad.learn.training_log import TrainingLog
from vad.learn.training_plan import TrainingPlan
from vad.pipeline.ray_executor import RayExecutor
from vad.pipeline.ray_session import will_start_ray
from vad.pipeline.scaling import ScalingConfig, ScalingRequest
from vad.progress import Progress
from vad.registry.models import Model, save_model
from vad.training.checkpoint import Tensors, TrainState, read_best
from vad.training.classifier import Classifier
from vad.training.task import FineTuningTask, LoopMetrics, LoopStarted


def fine_tune(
    plan: TrainingPlan, requested: ScalingRequest, executor: RayExecutor, progress: Progress
) -> Model:
    """Train the encoder and the head together with Ray Train, and save the best epoch."""
    recipe, options = plan.job.recipe, plan.options
    assert isinstance(recipe.encoder, Timm) and isinstance(recipe.detector, ClassHead)
    is_private = will_start_ray()
    uses_gpus = True
    if is_private:  # Refuse what this machine cannot do before Ray starts, which is slow.
        uses_gpus = _checked(requested.on_this_machine(), plan).has_gpus
    progress.say(f"Loading {recipe.encoder.model}")
    encoder = Classifier(recipe.encoder, recipe.detector, options).backbone.encoder
    executor.start_ray(uses_gpus)
    from vad.pipeline.ray_data import count_of
    from vad.pipeline.ray_train import last_checkpoint

    if is_private:  # Ray obeys a container's limits, so it may count fewer CPUs and GPUs.
        scaling = requested.within(count_of("CPU"), count_of("GPU"), "this machine")
    else:  # A cluster that scales has no workers until it is asked for them.
        scaling = requested.for_gpus(count_of("GPU"))
    progress.say(f"Training with {_checked(scaling, plan)}")
    task = FineTuningTask(encoder, recipe.detector, options, plan.train, plan.validation)
    callback = _ProgressCallback(plan, progress)
    try:
        with last_checkpoint(plan, task, scaling, callback.on_report) as checkpoint:
            job = replace(plan.job, recipe=recipe.model_copy(update={"encoder": encoder}))
            return _save(replace(plan, job=job), scaling, *read_best(checkpoint))
    finally:
        callback.log.flush()


def _checked(scaling: ScalingConfig, plan: TrainingPlan) -> ScalingConfig:
    if scaling.workers > (size := plan.options.batch_size):
        raise InputError(
            f"training.batch_size: {size} is shared among the workers, so it cannot feed "
            f"{scaling.workers}; raise it"
        )
    return scaling


class _ProgressCallback:
    """Shows the workers' reports to the user, and logs their metrics for TensorBoard."""

    def __init__(self, plan: TrainingPlan, progress: Progress) -> None:
        self.log = TrainingLog(plan.job.store, plan.job.recipe.name, plan.run)
        self._progress, self._epochs = progress, plan.options.epochs
        self._epoch_steps = 0
        self._shown_epoch: int | None = None

    def on_report(self, report: LoopStarted | LoopMetrics | str) -> None:
        if isinstance(report, str):
            self._progress.say(report)
            return
        if isinstance(report, LoopStarted):
            if self._epoch_steps or report.step:
                cause = "A worker was lost. " if self._epoch_steps else ""
                steps = wording.count(report.step, "step")
                self._progress.say(f"{cause}Resuming after {steps}")
            self._epoch_steps, self._shown_epoch = report.epoch_steps, None
            self.log.start(report.step)
            return
        scalars = report.scalars
        self.log.add(report.step, scalars)
        if report.epoch:
            self.log.flush()
            self._progress.say(
                f"Epoch {report.epoch}: loss {scalars['train/epoch_loss']:.3f}; on validation, "
                f"loss {scalars['validation/loss']:.3f} and AUC {scalars['validation/auc']:.3f}"
            )
            return
        epoch, done = divmod(report.step - 1, self._epoch_steps)
        if epoch != self._shown_epoch:  # The first step only starts the clock.
            self._shown_epoch = epoch
            stage = f"Epoch {epoch + 1} of at most {self._epochs}"
            self._progress.begin(stage, self._epoch_steps, "steps", done + 1)
        else:
            self._progress.advance(1)


def _save(plan: TrainingPlan, scaling: ScalingConfig, state: TrainState, best: Tensors) -> Model:
    def part(prefix: str) -> bytes:
        tensors = {k.removeprefix(prefix): v for k, v in best.items() if k.startswith(prefix)}
        return safetensors.torch.save(tensors)

    result = state.epochs[state.best_epoch - 1].validation
    metrics = {
        "validation": asdict(result),
        "pooling": "frames" if plan.options.pooling == "frames" else "top-k",
        "best_epoch": state.best_epoch,
        "trained_with": str(scaling),
        "epochs": [epoch_metrics(epoch.loss, epoch.validation) for epoch in state.epochs],
    }
    weights = {"encoder": part("backbone.network."), "detector": part("head.")}
    return save_model(plan.job, plan.run, plan.labels, weights, result.threshold, metrics)
