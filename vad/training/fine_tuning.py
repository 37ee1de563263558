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

from vad.encoders import devices
from vad.encoders.device_pictures import ahead, from_jpegs
from vad.errors import VadError
from vad.training import checkpoint
from vad.training.augment import augmented
from vad.training.batches import RUN_FRAMES, Sample, epoch_batches, in_runs
from vad.training.checkpoint import Epoch, State
from vad.training.classifier import Classifier
from vad.training.task import Measured, Started, Task
from vad.training.validation import Validation, most_anomalous, validate

LARGEST_GRADIENT = 1.0
PICTURES_AT_ONCE = {"cpu": 8, "cuda": 128}  # Where no gradient is kept.


class Team(Protocol):
    """A worker's link to the others, to the stored frames and to the user."""

    rank: int
    size: int
    device: torch.device

    def feed(self, samples: Sequence[Sample]) -> Iterator[list[bytes]]:
        """Each sample's JPEGs, in order."""

    def tell(self, news: Started | Measured) -> None: ...

    def keep(self, write: Callable[[Path], None]) -> None:
        """Every worker calls it at once, and the first has a checkpoint written."""


class FineTuning:
    def __init__(self, task: Task, team: Team, resume_from: Path | None = None) -> None:
        self._task, self._team, self._options = task, team, task.options
        self._model = Classifier(task.encoder, task.head, task.options).to(team.device)
        self._optimiser = self._model.optimiser()
        self._state, self._best = State(), checkpoint.Tensors()
        if resume_from:
            self._state, self._best = checkpoint.restore(resume_from, self._model, self._optimiser)
        self._dtype = devices.autocast_dtype(team.device.type, task.options.precision)
        self._scaler = torch.amp.GradScaler(team.device.type, enabled=self._dtype == torch.float16)
        if self._state.scaler:
            self._scaler.load_state_dict(self._state.scaler)
        self._shared: nn.Module = self._model
        if team.size > 1:
            gpus = [team.device] if team.device.type == "cuda" else None
            self._shared = nn.parallel.DistributedDataParallel(self._model, gpus)
        self._epoch_steps = len(epoch_batches(task.train, task.options, 0))

    def run(self) -> None:
        state, options = self._state, self._options
        self._team.tell(Started(state.step, self._epoch_steps))
        while len(state.epochs) < min(options.epochs, state.best_epoch + options.patience):
            self._train_epoch()
            result = self._validate()
            state.epochs.append(epoch := Epoch(state.loss_sum / self._epoch_steps, result))
            state.loss_sum = 0.0
            if all(result.merit > earlier.validation.merit for earlier in state.epochs[:-1]):
                state.best_epoch = len(state.epochs)
                self._best = checkpoint.snapshot(self._model) if self._team.rank == 0 else {}
            self._keep()
            scalars = {"train/epoch_loss": epoch.loss, "validation/loss": result.loss}
            scalars |= {"validation/auc": result.auc}
            self._team.tell(Measured(state.step, scalars, len(state.epochs)))

    def _keep(self) -> None:
        self._state.scaler = self._scaler.state_dict()
        parts = {"model": self._model, "optimiser": self._optimiser, "best": self._best}
        self._team.keep(partial(checkpoint.save, state=self._state, **parts))  # type: ignore[arg-type]

    def _train_epoch(self) -> None:
        state, team, epoch = self._state, self._team, len(self._state.epochs)
        done = state.step - epoch * self._epoch_steps
        batches = epoch_batches(self._task.train, self._options, epoch)[done:]
        mine = [batch[team.rank :: team.size] for batch in batches]
        for batch, pixels in zip(mine, self._pixels(mine), strict=True):
            scalars = self._step(batch, pixels)
            state.step += 1
            state.loss_sum += scalars["train/loss"]
            if state.step % self._options.checkpoint_steps == 0 and batch is not mine[-1]:
                self._keep()
            team.tell(Measured(state.step, scalars))

    def _step(self, batch: list[Sample], pixels: torch.Tensor) -> dict[str, float]:
        options, team, step = self._options, self._team, self._state.step
        bags = self._worst(pixels.split([len(sample.frames) for sample in batch]))
        lanes = range(team.rank, options.batch_size, team.size)
        draws = [
            np.random.default_rng([options.seed, step, lane]).uniform(-1, 1, (len(bag), 3))
            for lane, bag in zip(lanes, bags, strict=True)
        ]
        rows = [(s, len(bag)) for s, bag in zip(batch, bags, strict=True) for _ in bag]
        labels = torch.tensor([sample.label for sample, _ in rows], device=team.device)
        shares = torch.tensor([sample.weight / size for sample, size in rows], device=team.device)
        pixels = augmented(torch.cat(bags), options.augment, np.concatenate(draws))
        # Dropout too repeats after a checkpoint.
        torch.manual_seed(np.random.default_rng([options.seed, step, team.rank]).integers(2**63))
        self._model.train()
        with self._autocast():
            logits = self._shared(pixels)
        errors = nn.functional.cross_entropy(logits.float(), labels, reduction="none")
        loss = errors @ shares / options.batch_size
        self._optimiser.zero_grad()
        self._scaler.scale(loss * team.size).backward()  # DDP takes the mean of the workers.
        self._scaler.unscale_(self._optimiser)
        norm = nn.utils.clip_grad_norm_(self._model.parameters(), LARGEST_GRADIENT)
        for group in self._optimiser.param_groups:
            group["lr"] = group["peak"] * self._pace()
        self._scaler.step(self._optimiser)
        self._scaler.update()
        total = loss.detach()
        if team.size > 1:
            distributed.all_reduce(total)
        if not total.isfinite():
            raise VadError("training diverged; lower training.learning_rate")
        return {
            "train/loss": total.item(),
            "train/gradient_norm": norm.item(),
            "train/learning_rate": options.learning_rate * self._pace(),
        }

    def _pace(self) -> float:
        """A straight rise, then half a cosine."""
        steps, step = self._options.epochs * self._epoch_steps, self._state.step
        if step < (rise := round(self._options.warm_up * steps)):
            return (step + 1) / rise
        return (1 + math.cos(math.pi * (step - rise) / (steps - rise))) / 2

    def _worst(self, bags: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """Only a bag's top frames get a gradient, so only they need be run with one."""
        top_k, chosen = self._options.top_k, list(bags)
        if large := [number for number, bag in enumerate(bags) if len(bag) > top_k]:
            logits = self._logits_by_bag([bags[number] for number in large])
            for number, its_logits in zip(large, logits, strict=True):
                chosen[number] = bags[number][most_anomalous(its_logits, top_k).tolist()]
        return chosen

    def _validate(self) -> Validation:
        """Workers take turns at the runs of frames, with none repeated or dropped to even out."""
        segments, team, top_k = self._task.validation, self._team, self._options.top_k
        runs = [(n, run) for n, segment in enumerate(segments) for run in in_runs(segment)]
        mine = runs[team.rank :: team.size]
        if team.size > 1:  # Batch statistics may have drifted apart since the last step.
            for buffer in self._model.buffers():
                distributed.broadcast(buffer, 0)
        found = []
        size = max(1, PICTURES_AT_ONCE[team.device.type] // RUN_FRAMES)
        groups = [mine[first : first + size] for first in range(0, len(mine), size)]
        batches = [[run for _, run in group] for group in groups]
        for group, pixels in zip(groups, self._pixels(batches), strict=True):
            bags = pixels.split([len(run.frames) for _, run in group])
            for (number, _), logits in zip(group, self._logits_by_bag(bags), strict=True):
                found.append((number, logits[most_anomalous(logits, top_k)], len(logits)))
        everyones: list[Any] = [found] * team.size
        if team.size > 1:
            distributed.all_gather_object(everyones, found)
        parts, frames = defaultdict(list), 0
        for number, logits, count in (result for results in everyones for result in results):
            parts[number].append(logits)
            frames += count
        joined = [np.concatenate(parts[number]) for number in range(len(segments))]
        tops = [logits[most_anomalous(logits, top_k)] for logits in joined]
        return validate([segment.label for segment in segments], tops, frames)

    def _pixels(self, batches: list[list[Sample]]) -> Iterator[torch.Tensor]:
        """All the frames of each batch, on the device."""
        device, side = self._team.device, self._model.backbone.side
        bags = self._team.feed([sample for batch in batches for sample in batch])
        jpegs = ([jpeg for bag in islice(bags, len(batch)) for jpeg in bag] for batch in batches)
        return ahead(jpegs, partial(from_jpegs, side=side, device=device), device)

    @torch.no_grad()
    def _logits_by_bag(self, bags: Sequence[torch.Tensor]) -> list[np.ndarray]:
        self._model.eval()
        batches = torch.cat(list(bags)).split(PICTURES_AT_ONCE[self._team.device.type])
        with self._autocast():
            logits = torch.cat([self._model(pixels) for pixels in batches]).float().cpu()
        return [part.numpy() for part in logits.split([len(bag) for bag in bags])]

    def _autocast(self) -> torch.autocast:
        is_mixed = self._dtype != torch.float32
        return torch.autocast(self._team.device.type, self._dtype, enabled=is_mixed)
