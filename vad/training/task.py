"""What a fine-tuning worker is asked to do, and what it tells of its progress."""

from dataclasses import dataclass, field

from vad.detectors.neural import ClassHead
from vad.encoders.timm_model import Timm
from vad.training.options import Training
from vad.training.segments import Segment


@dataclass(frozen=True)
class Task:
    encoder: Timm
    head: ClassHead
    options: Training
    train: list[Segment]
    validation: list[Segment]


@dataclass(frozen=True)
class Started:
    step: int  # Above zero after a checkpoint.
    epoch_steps: int


@dataclass(frozen=True)
class Measured:
    """After a step, or after an epoch's validation."""

    step: int
    scalars: dict[str, float] = field(default_factory=dict)
    epoch: int | None = None
