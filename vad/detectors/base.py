"""The interface of every detector: it is given a video's `Evidence`, and returns `StepScores`.

A step is the unit of time that gets one score, which is a second by default.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from vad.detectors.spans import UNUSUAL as UNUSUAL
from vad.detectors.spans import ScoredSpan
from vad.encoders.base import Encoder
from vad.motion.frame_stats import FrameStats
from vad.motion.grid import Box, Motion
from vad.motion.tracker import ObjectCells
from vad.options import Options

NORMAL = "normal"  # The label of footage with no anomaly.
BLOCK_ROWS = 2048
MOST_BASELINE_VIDEOS = 2000  # Bounds what is read when a camera records in very short files.


class Rows(Protocol):
    """A 2-D array that is read by slicing, so that it need not all be in memory."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> np.ndarray: ...


def in_blocks(rows: Rows) -> Iterator[np.ndarray]:
    """The rows in order, at most `BLOCK_ROWS` at a time."""
    return (rows[first : first + BLOCK_ROWS] for first in range(0, len(rows), BLOCK_ROWS))


@dataclass(frozen=True)
class Embeddings:
    """The embeddings of sampled frames or clips, in order. Each field has a row for each one."""

    step: np.ndarray  # The step of the frame, or of the clip's middle frame.
    # The window of steps that it was sampled from. The end is exclusive.
    first_step: np.ndarray
    end_step: np.ndarray
    is_unchanged: np.ndarray  # True if it was sampled only because the view had long been still.
    vectors: Rows

    def shifted(self, steps: int) -> Self:
        return replace(
            self,
            step=self.step + steps,
            first_step=self.first_step + steps,
            end_step=self.end_step + steps,
        )


@dataclass(frozen=True)
class ChunkFeatures:
    """What was extracted from one chunk of a video. Steps count from the chunk's start."""

    first_step: int  # Where the chunk starts in the video.
    watched_s: np.ndarray  # The seconds of footage in each step.
    local_s: np.ndarray | None  # Each step's start by the camera's clock, in seconds from 1970.
    motion: Motion
    region_mask: np.ndarray  # Shaped like `motion.cover`: the cells that the zones leave in.
    boxes: dict[int, Box]  # By step, the bounding box of the motion.
    embeddings: Embeddings
    frame_stats: Sequence[FrameStats]
    # The embeddings within the detector's `context_s` of the chunk, in any other chunk or file.
    nearby_embeddings: Sequence[Embeddings] = ()
    objects: ObjectCells | None = None  # None if the recipe finds no objects.


@dataclass(frozen=True)
class VideoFeatures:
    """A video that is read a chunk at a time, so that its length does not affect memory use."""

    duration_s: float = 0.0
    views: Sequence[str] = ()  # The view signatures of a few of its frames.
    is_dated: bool = False  # True if its start time has a better source than the file's metadata.
    chunks: Callable[[], Iterable[ChunkFeatures]] = tuple  # Each call reads them anew, in order.


@dataclass
class StepScores:
    """A detector's output for one video. Each array has a value for every step."""

    score: np.ndarray  # From 0 to 1.
    label: np.ndarray
    reason: np.ndarray
    # The scores from appearance alone and from motion alone, if the detector can tell them apart.
    picture: np.ndarray | None = None
    motion: np.ndarray | None = None
    # By step. A step that has no box here gets the bounding box of its motion.
    box: dict[int, Box | None] = field(default_factory=dict)
    heat: dict[int, np.ndarray | None] = field(default_factory=dict)

    @classmethod
    def quiet(cls, count: int) -> Self:
        """Scores of zero for `count` steps."""
        return cls(np.zeros(count), np.full(count, UNUSUAL, object), np.full(count, None))

    @classmethod
    def from_spans(cls, spans: Iterable[ScoredSpan], count: int) -> Self:
        """Scores for `count` steps, each taken from the highest-scoring span that covers it."""
        scores = cls.quiet(count)
        scores.picture, scores.motion = picture, motion = np.zeros((2, count))
        for span in sorted(spans, key=lambda span: span.score):
            score, box, heat = span.score, span.box(), span.heat_map()
            of_its_kind = picture if span.is_resemblance else motion
            for step in range(max(0, span.steps.start), min(span.steps.stop, count)):
                scores.score[step] = of_its_kind[step] = score
                scores.label[step], scores.reason[step] = span.label, span.reason
                scores.box[step], scores.heat[step] = box, heat
        return scores


@dataclass(frozen=True)
class Evidence:
    """All that a detector is given to score one video. Steps count from the video's start."""

    step_count: int
    embeddings: Embeddings
    # A row of `Motion.summary` for each step. It is empty for a detector that has a baseline,
    # which reads the full motion from `video`.
    motion: np.ndarray
    sentences: Mapping[str, np.ndarray] = field(default_factory=dict)  # Embeddings of `texts()`.
    member_scores: Mapping[str, StepScores] = field(
        default_factory=dict
    )  # The scores in `member_keys()`.
    video: VideoFeatures = field(default_factory=VideoFeatures)
    baseline: Any = None  # What `new_baseline` returned, with the camera's earlier videos in it.


class Detector(Options):
    """Scores each step of a video. Its fields are its options.

    Every detector implements `score` and `labels`. One that compares a video with its camera's
    past also implements `new_baseline`, `learn` and `baseline_hours`. It is then given the
    camera's videos in order, all with the same baseline: those that need scores go to `score`,
    and the others go to `learn`.
    """

    needs_every_frame: ClassVar[bool] = False  # If False, some still frames may not be embedded.
    is_causal: ClassVar[bool] = True  # It looks at most a few seconds ahead, so it can run live.
    # It applies the region mask itself. If not, steps where only ignored things move score zero.
    applies_region_mask: ClassVar[bool] = False

    name: str

    def score(self, evidence: Evidence) -> StepScores:
        """Score every step of one video, and add the video to `evidence.baseline`, if any."""
        raise NotImplementedError

    def labels(self) -> list[str]:
        """The classes that it can give an event."""
        raise NotImplementedError

    def new_baseline(
        self, encoder: Encoder, step_s: float, sentences: Mapping[str, np.ndarray]
    ) -> Any:
        """The baseline of a camera with no past, or None if the detector keeps none.

        It can be any object that `copy.deepcopy` works on. Only this detector looks inside it.
        """
        return None

    def learn(self, video: VideoFeatures, baseline: Any) -> None:
        """Add a video to the baseline exactly as `score` would, without returning scores."""

    def baseline_hours(self) -> float:
        """How many hours of a camera's earlier footage `learn` is given before the first score."""
        return 0.0

    def context_s(self) -> float:
        """How many seconds before and after a chunk its `nearby_embeddings` must cover."""
        return 0.0

    def texts(self) -> list[str]:
        """The sentences whose embeddings it needs in `Evidence.sentences`."""
        return []

    def member_keys(self) -> dict[str, str]:
        """The recipes whose scores it needs as `member_scores`, each with its timeline key."""
        return {}

    def suited_to(self, encoder: Encoder) -> Self:
        """The detector adapted to an encoder. Raises ValueError if it cannot use that encoder."""
        return self

    def at_threshold(self, threshold: float) -> Self:
        """The detector for a run whose events start at this score."""
        return self

    def caveat(self, views: Sequence[str], camera_s: float) -> str | None:
        """A warning that its scores of a video are less reliable than usual, or None.

        `views` are the video's view signatures, and `camera_s` is the length of all the footage
        from its camera.
        """
        return None

    def identity(self) -> object:
        """Everything that decides the scores, in a form that can go into a key."""
        return self

    def check(self) -> None:
        """Raise an error if its weights cannot be loaded."""

    @property
    def awaits_training(self) -> bool:
        """Whether it must be trained before it can score."""
        return False
