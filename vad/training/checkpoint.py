"""A fine-tuning run's checkpoint, as safetensors and JSON."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter
from safetensors.torch import load_file, save_file

from vad.detectors.fitting.validation import ValidationResult

BEST, LATEST, STATE = "best.safetensors", "latest.safetensors", "state.json"

Tensors = dict[str, torch.Tensor]


@dataclass(frozen=True)
class EpochResult:
    loss: float
    validation: ValidationResult


@dataclass
class TrainState:
    step: int = 0  # Counted over all epochs.
    loss_sum: float = 0.0  # Over the current epoch.
    epochs: list[EpochResult] = field(default_factory=list)
    best_epoch: int = 0  # Counted from 1.
    scaler: dict[str, Any] = field(default_factory=dict)


def snapshot(model: torch.nn.Module) -> Tensors:
    state = model.state_dict()
    return {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in state.items()}


def save(
    folder: Path,
    state: TrainState,
    model: torch.nn.Module,
    optimiser: torch.optim.Optimizer,
    best: Tensors,
) -> None:
    tensors = {f"model.{name}": tensor for name, tensor in snapshot(model).items()}
    for number, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"{number}.{name}": tensor.contiguous() for name, tensor in moments.items()}
    save_file(tensors, folder / LATEST)
    save_file(best, folder / BEST)
    (folder / STATE).write_bytes(TypeAdapter(TrainState).dump_json(state))


def read_best(folder: Path) -> tuple[TrainState, Tensors]:
    # Copies, since the file is mapped into memory and will be deleted.
    best = {name: tensor.clone() for name, tensor in load_file(folder / BEST).items()}
    return TypeAdapter(TrainState).validate_json((folder / STATE).read_bytes()), best


def restore(
    folder: Path, model: torch.nn.Module, optimiser: torch.optim.Optimizer
) -> tuple[TrainState, Tensors]:
    """Load the latest weights and optimiser state. Return the state and the best weights."""
    parts: dict[str, Tensors] = defaultdict(dict)
    for key, tensor in load_file(folder / LATEST).items():
        owner, _, name = key.partition(".")
        parts[owner][name] = tensor.clone()
    model.load_state_dict(parts.pop("model"))
    moments = {int(number): tensors for number, tensors in parts.items()}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    return read_best(folder)
