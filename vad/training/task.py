"""What a fine-tuning worker is asked to do, and what it reports."""

from dataclasses import dataclass, field

from vad.detectors.fitting.dataset import Segment
from vad.detectors.fitting.options import Training
from vad.detectors.neural import ClassHead
from vad.encoders.timm_model import Timm


@dataclass(frozen=True)
class FineTuningTask:
    encoder: Timm
    head: ClassHead
    options: Training
    train: list[Segment]
    validation: list[Segment]


@dataclass(frozen=True)
class LoopStarted:
    """Reported when the workers start, and again after each restart."""

    step: int  # Above zero if it resumes from a checkpoint.
    epoch_steps: int


@dataclass(frozen=True)
class LoopMetrics:
    """Reported after each step, and after each epoch's validation."""

    step: int
    scalars: dict[str, float] = field(default_factory=dict)
    epoch: int | None = None  # Counted from 1, and set only after validation.
