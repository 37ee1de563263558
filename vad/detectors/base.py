"""What every detector is shown of a video, and what it answers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Protocol, Self

import numpy as np

from vad.detectors.findings import NORMAL as NORMAL
from vad.detectors.findings import UNUSUAL as UNUSUAL
from vad.detectors.findings import Rarity
from vad.encoders.base import Encoder
from vad.motion.frame_stats import FrameStats
from vad.motion.grid import Box, Motion
from vad.options import Options

BLOCK_ROWS = 2048


class Rows(Protocol):
    """An array, or one that is read from the store as it is sliced: a long video's vectors may
    not fit in memory."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> np.ndarray: ...


def in_blocks(rows: Rows) -> Iterator[np.ndarray]:
    return (rows[first : first + BLOCK_ROWS] for first in range(0, len(rows), BLOCK_ROWS))


@dataclass(frozen=True)
class Embeddings:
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
    box: dict[int, Box | None] = field(default_factory=dict)  # If better than the motion's.
    heat: dict[int, np.ndarray | None] = field(default_factory=dict)

    @classmethod
    def quiet(cls, count: int) -> Self:
        return cls(np.zeros(count), np.full(count, UNUSUAL, object), np.full(count, None))

    @classmethod
    def of(cls, rarities: Sequence[Rarity], count: int) -> Self:
        """Each step takes its strongest finding."""
        scores = cls.quiet(count)
        scores.picture, scores.motion = picture, motion = np.zeros((2, count))
        for rarity in sorted(rarities, key=lambda rarity: rarity.finding.score):
            finding = rarity.finding
            for step in range(max(0, rarity.steps.start), min(rarity.steps.stop, count)):
                (picture if finding.is_pictured else motion)[step] = finding.score
                scores.score[step], scores.label[step] = finding.score, finding.label
                scores.reason[step] = finding.reason
                scores.box[step], scores.heat[step] = finding.box, finding.heat
        return scores


@dataclass(frozen=True)
class ChunkFeatures:
    """A chunk of a video. Steps count from its start."""

    first_step: int
    watched_s: np.ndarray  # The footage in each step.
    local_s: np.ndarray | None  # Each step's start by the camera's clock, in seconds from 1970.
    motion: Motion
    region_mask: np.ndarray  # For each step of the motion, the cells that its zones leave in.
    boxes: dict[int, Box]  # Around each step's motion.
    pictures: Embeddings
    frame_stats: Sequence[FrameStats]
    # Those within the detector's `context_s` before and after it, in any chunk or file.
    nearby_pictures: Sequence[Embeddings] = ()


@dataclass(frozen=True)
class VideoInfo:
    """What is known of a video before its first step."""

    duration_s: float
    views: Sequence[str]
    is_dated: bool  # By its recorder.


class OnlineScorer(Protocol):
    """Is shown a camera's footage in order, and judges each part by what came before it."""

    def begin(self, opening: VideoInfo) -> None: ...

    def judge(self, stretch: ChunkFeatures) -> list[Rarity]:
        """And learn."""

    def learn(self, stretch: ChunkFeatures) -> None: ...


@dataclass(frozen=True)
class Evidence:
    step_count: int
    pictures: Embeddings
    motion: np.ndarray  # A row of `Motion.summary` for each step.
    # These are filled only for a detector that asks for them.
    sentences: Mapping[str, np.ndarray] = field(default_factory=dict)
    rarities: Sequence[Rarity] = ()
    opinions: Mapping[str, StepScores] = field(default_factory=dict)


class Detector(Options):
    needs_every_frame: ClassVar[bool] = False
    is_causal: ClassVar[bool] = True  # It looks at most a few seconds ahead.
    heeds_zones: ClassVar[bool] = False  # If not, it is overruled when only ignored things move.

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

    def baseline_hours(self) -> float:
        """How much of a camera's past its `lookout` is shown."""
        return 0.0

    def context_s(self) -> float:
        """How far before and after a chunk its `lookout` is shown pictures."""
        return 0.0

    def at_threshold(self, threshold: float) -> Self:
        """The detector for a run whose events start at this score."""
        return self

    def lookout(
        self, encoder: Encoder, step_s: float, sentences: Mapping[str, np.ndarray]
    ) -> OnlineScorer | None:
        """One with no past yet, whose findings become the evidence's `rarities`."""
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
