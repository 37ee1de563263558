"""The fine-tuning loop of one worker. Several take the same steps as one would alone."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import distributed, nn

from vad.detectors.fitting.validation import ValidationResult, validate
from vad.detectors.logits import most_anomalous
from vad.encoders import devices
from vad.encoders.device_pictures import from_jpegs, prefetched
from vad.errors import VadError
from vad.training import checkpoint
from vad.training.augment import augmented
from vad.training.batches import RUN_FRAMES, TrainingSample, epoch_batches, frame_runs
from vad.training.checkpoint import EpochResult, TrainState
from vad.training.classifier import Classifier
from vad.training.task import FineTuningTask, LoopMetrics, LoopStarted

MAX_GRADIENT_NORM = 1.0
PICTURES_AT_ONCE = {"cpu": 8, "cuda": 128}  # Where no gradient is kept.


class TrainContext(Protocol):
    """A worker's place among the others, and its link to the stored frames and the driver."""

    rank: int
    world_size: int
    device: torch.device

    def read_frames(self, samples: Sequence[TrainingSample]) -> Iterator[list[bytes]]:
        """Each sample's JPEGs, in order."""

    def report(self, metrics: LoopStarted | LoopMetrics) -> None:
        """Send the first worker's progress to the driver."""

    def save_checkpoint(self, write: Callable[[Path], None]) -> None:
        """Have the first worker `write` a checkpoint into a folder. All must call it together."""


class FineTuner:
    def __init__(
        self, task: FineTuningTask, context: TrainContext, resume_from: Path | None = None
    ) -> None:
        self._task, self._context, self._options = task, context, task.options
        self._model = Classifier(task.encoder, task.head, task.options).to(context.device)
        self._optimiser = self._model.optimiser()
        self._state, self._best = TrainState(), checkpoint.Tensors()
        if resume_from:
            self._state, self._best = checkpoint.restore(resume_from, self._model, self._optimiser)
        self._dtype = devices.autocast_dtype(context.device.type, task.options.precision)
        self._scaler = torch.amp.GradScaler(
            context.device.type, enabled=self._dtype == torch.float16
        )
        if self._state.scaler:
            self._scaler.load_state_dict(self._state.scaler)
        self._parallel_model: nn.Module = self._model
        if context.world_size > 1:
            gpus = [context.device] if context.device.type == "cuda" else None
            self._parallel_model = nn.parallel.DistributedDataParallel(self._model, gpus)
        self._epoch_steps = len(epoch_batches(task.train, task.options, 0))

    def run(self) -> None:
        state, options = self._state, self._options
        self._context.report(LoopStarted(state.step, self._epoch_steps))
        while len(state.epochs) < min(options.epochs, state.best_epoch + options.patience):
            self._train_epoch()
            result = self._validate()
            epoch = EpochResult(state.loss_sum / self._epoch_steps, result)
            state.epochs.append(epoch)
            state.loss_sum = 0.0
            if all(result.sort_key > earlier.validation.sort_key for earlier in state.epochs[:-1]):
                state.best_epoch = len(state.epochs)
                self._best = checkpoint.snapshot(self._model) if self._context.rank == 0 else {}
            self._save_checkpoint()
            scalars = {"train/epoch_loss": epoch.loss, "validation/loss": result.loss}
            scalars |= {"validation/auc": result.auc}
            self._context.report(LoopMetrics(state.step, scalars, len(state.epochs)))

    def _save_checkpoint(self) -> None:
        self._state.scaler = self._scaler.state_dict()
        self._context.save_checkpoint(
            lambda folder: checkpoint.save(
                folder, self._state, self._model, self._optimiser, self._best
            )
        )

    def _train_epoch(self) -> None:
        state, context, epoch = self._state, self._context, len(self._state.epochs)
        done = state.step - epoch * self._epoch_steps
        batches = epoch_batches(self._task.train, self._options, epoch)[done:]
        own = [batch[context.rank :: context.world_size] for batch in batches]
        for batch, pixels in zip(own, self._pixels(own), strict=True):
            scalars = self._step(batch, pixels)
            state.step += 1
            state.loss_sum += scalars["train/loss"]
            if state.step % self._options.checkpoint_steps == 0 and batch is not own[-1]:
                self._save_checkpoint()
            context.report(LoopMetrics(state.step, scalars))

    def _step(self, batch: list[TrainingSample], pixels: torch.Tensor) -> dict[str, float]:
        options, context, step = self._options, self._context, self._state.step
        bags = self._top_frames(pixels.split([len(sample.frames) for sample in batch]))
        lanes = range(context.rank, options.batch_size, context.world_size)
        draws = [
            np.random.default_rng([options.seed, step, lane]).uniform(-1, 1, (len(bag), 3))
            for lane, bag in zip(lanes, bags, strict=True)
        ]
        rows = [(s, len(bag)) for s, bag in zip(batch, bags, strict=True) for _ in bag]
        labels = torch.tensor([sample.label for sample, _ in rows], device=context.device)
        shares = torch.tensor(
            [sample.weight / size for sample, size in rows], device=context.device
        )
        pixels = augmented(torch.cat(bags), options.augment, np.concatenate(draws))
        # Seed each step, so that dropout is the same in a resumed run.
        torch.manual_seed(np.random.default_rng([options.seed, step, context.rank]).integers(2**63))
        self._model.train()
        with self._autocast():
            logits = self._parallel_model(pixels)
        errors = nn.functional.cross_entropy(logits.float(), labels, reduction="none")
        loss = errors @ shares / options.batch_size
        self._optimiser.zero_grad()
        self._scaler.scale(
            loss * context.world_size
        ).backward()  # DDP takes the mean of the workers.
        self._scaler.unscale_(self._optimiser)
        norm = nn.utils.clip_grad_norm_(self._model.parameters(), MAX_GRADIENT_NORM)
        for group in self._optimiser.param_groups:
            group["lr"] = group["peak"] * self._schedule()
        self._scaler.step(self._optimiser)
        self._scaler.update()
        total = loss.detach()
        if context.world_size > 1:
            distributed.all_reduce(total)
        if not total.isfinite():
            raise VadError("training diverged; lower training.learning_rate")
        return {
            "train/loss": total.item(),
            "train/gradient_norm": norm.item(),
            "train/learning_rate": options.learning_rate * self._schedule(),
        }

    def _schedule(self) -> float:
        """The current share of the peak learning rate: a linear warm-up, then cosine decay."""
        steps, step = self._options.epochs * self._epoch_steps, self._state.step
        warm_up_steps = round(self._options.warm_up * steps)
        if step < warm_up_steps:
            return (step + 1) / warm_up_steps
        return (1 + math.cos(math.pi * (step - warm_up_steps) / (steps - warm_up_steps))) / 2

    def _top_frames(self, bags: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """Each bag's k most anomalous frames. Only they need a pass with gradients."""
        top_k, chosen = self._options.top_k, list(bags)
        if large := [number for number, bag in enumerate(bags) if len(bag) > top_k]:
            logits = self._logits_by_bag([bags[number] for number in large])
            for number, bag_logits in zip(large, logits, strict=True):
                chosen[number] = bags[number][most_anomalous(bag_logits, top_k).tolist()]
        return chosen

    def _validate(self) -> ValidationResult:
        """Measure the validation segments. The workers share the frames, and each counts once."""
        segments, context, top_k = self._task.validation, self._context, self._options.top_k
        runs = [(n, run) for n, segment in enumerate(segments) for run in frame_runs(segment)]
        own = runs[context.rank :: context.world_size]
        if context.world_size > 1:  # Batch statistics may have drifted apart since the last step.
            for buffer in self._model.buffers():
                distributed.broadcast(buffer, 0)
        found = []
        size = max(1, PICTURES_AT_ONCE[context.device.type] // RUN_FRAMES)
        groups = [own[first : first + size] for first in range(0, len(own), size)]
        batches = [[run for _, run in group] for group in groups]
        for group, pixels in zip(groups, self._pixels(batches), strict=True):
            bags = pixels.split([len(run.frames) for _, run in group])
            for (number, _), logits in zip(group, self._logits_by_bag(bags), strict=True):
                found.append((number, logits[most_anomalous(logits, top_k)], len(logits)))
        gathered: list[Any] = [found] * context.world_size
        if context.world_size > 1:
            distributed.all_gather_object(gathered, found)
        parts, frames = defaultdict(list), 0
        for number, logits, count in (result for results in gathered for result in results):
            parts[number].append(logits)
            frames += count
        joined = [np.concatenate(parts[number]) for number in range(len(segments))]
        tops = [logits[most_anomalous(logits, top_k)] for logits in joined]
        return validate([segment.label for segment in segments], tops, frames)

    def _pixels(self, batches: list[list[TrainingSample]]) -> Iterator[torch.Tensor]:
        """All the frames of each batch, on the device."""
        device, side = self._context.device, self._model.backbone.side
        bags = self._context.read_frames([sample for batch in batches for sample in batch])
        jpegs = ([jpeg for bag in islice(bags, len(batch)) for jpeg in bag] for batch in batches)
        return prefetched(jpegs, partial(from_jpegs, side=side, device=device), device)

    @torch.no_grad()
    def _logits_by_bag(self, bags: Sequence[torch.Tensor]) -> list[np.ndarray]:
        self._model.eval()
        batches = torch.cat(list(bags)).split(PICTURES_AT_ONCE[self._context.device.type])
        with self._autocast():
            logits = torch.cat([self._model(pixels) for pixels in batches]).float().cpu()
        return [part.numpy() for part in logits.split([len(bag) for bag in bags])]

    def _autocast(self) -> torch.autocast:
        is_mixed = self._dtype != torch.float32
        return torch.autocast(self._context.device.type, self._dtype, enabled=is_mixed)
