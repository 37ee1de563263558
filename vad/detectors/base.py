"""What every detector is shown of a video, and what it answers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Protocol, Self

import numpy as np

from vad.detectors.novelty.watch import Finding, Memory, Novelty, Rarity, Sightings
from vad.encoders.base import Encoder
from vad.options import Options
from vad.samplers.motion_grid import Box, Motion

NORMAL, UNUSUAL = "normal", "unusual"
BLOCK_ROWS = 2048


class Rows(Protocol):
    """An array, or one that is read from the store as it is sliced: a long video's vectors may
    not fit in memory."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> np.ndarray: ...


def in_blocks(rows: Rows) -> Iterator[np.ndarray]:
    return (rows[first : first + BLOCK_ROWS] for first in range(0, len(rows), BLOCK_ROWS))


@dataclass(frozen=True)
class Pictures:
    """A video's encoded frames or clips, in order. Times are in steps."""

    step: np.ndarray
    first_step: np.ndarray  # Of the window that each stands for.
    end_step: np.ndarray
    is_unchanged: np.ndarray  # Kept only because the view had long been still.
    vectors: Rows

    def shifted(self, steps: int) -> Self:
        moved = {name: getattr(self, name) + steps for name in ("step", "first_step", "end_step")}
        return replace(self, **moved)


@dataclass
class StepScores:
    score: np.ndarray
    label: np.ndarray
    reason: np.ndarray
    # The two kinds of evidence alone, where a detector can tell them apart.
    picture: np.ndarray | None = None
    motion: np.ndarray | None = None
    box: dict[int, Box] = field(default_factory=dict)  # Where it knows better than the motion.
    heat: dict[int, np.ndarray] = field(default_factory=dict)

    @classmethod
    def quiet(cls, count: int) -> Self:
        return cls(np.zeros(count), np.full(count, UNUSUAL, object), np.full(count, None))

    def explain(self, step: int, finding: Finding) -> None:
        self.label[step], self.reason[step] = UNUSUAL, finding.reason
        self.box[step], self.heat[step] = finding.box, finding.heat


@dataclass(frozen=True)
class Evidence:
    step_count: int
    pictures: Pictures
    motion: np.ndarray  # A row of `Motion.summary` for each step.
    # These are filled only for a detector that asks for them.
    sentences: Mapping[str, np.ndarray] = field(default_factory=dict)
    rarities: Sequence[Rarity] = ()
    opinions: Mapping[str, StepScores] = field(default_factory=dict)


class Detector(Options):
    needs_every_frame: ClassVar[bool] = False
    watches_vectors: ClassVar[bool] = False  # Whether its `sightings` read the pictures.

    name: str

    def score(self, evidence: Evidence) -> StepScores:
        raise NotImplementedError

    def labels(self) -> list[str]:
        """The classes that it can give an event."""
        raise NotImplementedError

    def suited_to(self, encoder: Encoder) -> Self:
        """Raise ValueError if it cannot read that encoder's vectors."""
        return self

    def texts(self) -> list[str]:
        """The sentences that it needs encoded."""
        return []

    def history(self) -> Novelty | None:
        """How footage is to be judged against the camera's past, if at all. A detector that says
        so has a `memory` and `sightings`, and is given `rarities`."""
        return None

    def memory(self, encoder: Encoder, step_s: float) -> Memory:
        """An empty one."""
        raise NotImplementedError

    def sightings(self, encoder: Encoder, motion: Motion, pictures: Pictures) -> Sightings:
        """Of one chunk."""
        raise NotImplementedError

    def trained_memory(self, encoder: Encoder, views: Sequence[str]) -> Memory | None:
        """What stands in for the camera's past, if it was trained on the video's view."""
        return None

    def doubt(self, views: Sequence[str], camera_s: float) -> str | None:
        """Why its scores of a video deserve less trust. `camera_s` is all its camera's footage."""
        return None

    def consults(self) -> dict[str, str]:
        """The results that it reads, by name, each with the key of its settings."""
        return {}

    def identity(self) -> object:
        """What decides the scores."""
        return self

    def check(self) -> None:
        """See that its weights load."""

    @property
    def awaits_training(self) -> bool:
        return False
