"""What the ledger holds of one decoding pass over a video, and of all that is derived from it."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from vad.motion.same_view import is_same_view
from vad.store.tables import FEATURES, FRAMES, MOTION, VIEWS
from vad.video.spans import ChunkPlan, Coverage


@dataclass(frozen=True)
class ChunkRecord:
    """What decoding found in one chunk."""

    coverage: Coverage
    kept_frames: int = 0
    moving_steps: int = 0
    first_view: str | None = None
    last_view: str | None = None
    picture_size: tuple[int, int] | None = None

    @property
    def counts(self) -> dict[str, int]:
        """For each table that decoding writes, a number that is zero if it has no file."""
        return {
            FRAMES.name: self.kept_frames,
            MOTION.name: self.moving_steps,
            VIEWS.name: int(self.first_view is not None),
        }


@dataclass
class Extraction:
    """One decoding pass over a video, and the progress of the chunk stages that build on it."""

    plan: ChunkPlan
    chunks: dict[int, ChunkRecord] = field(default_factory=dict)
    # The rest is by stage key. A stage is listed before it starts, so that all it may have written
    # can be found. Each finished chunk has the stage's `count`; with zero, it has no files.
    derived: Annotated[dict[str, dict[int, int]], Field(alias="encoded")] = field(
        default_factory=dict
    )
    # The Unix time at which its last chunk was finished.
    derived_at: Annotated[dict[str, float], Field(alias="encoded_at")] = field(default_factory=dict)
    tables: dict[str, list[str]] = field(default_factory=dict)
    # The chunks that a stage finished without its optional inputs, as the source was not at hand.
    fallbacks: dict[str, list[int]] = field(default_factory=dict)

    def tables_of(self, key: str) -> list[str]:
        """The tables of a stage in `derived`. The first release wrote only one, and lists none."""
        return self.tables.get(key, [FEATURES.name])

    def has_finished(self, key: str) -> bool:
        """Whether decoding, and the stage with this key, have done every chunk."""
        return self.is_complete and len(self.derived.get(key, {})) == len(self.chunks)

    def leads_into(self, later: "Extraction") -> bool:
        """Whether its last picture shows the same view as another video's first."""
        last, first = self.in_order[-1].last_view, later.in_order[0].first_view
        return bool(last and first and is_same_view(last, first))

    @property
    def is_complete(self) -> bool:
        return len(self.chunks) == len(self.plan.chunks)

    @property
    def in_order(self) -> list[ChunkRecord]:
        return [self.chunks[index] for index in sorted(self.chunks)]

    @property
    def duration_s(self) -> float:
        return round(self.in_order[-1].coverage.end_s, 6)

    @property
    def frame_count(self) -> int:
        return sum(chunk.coverage.frame_count for chunk in self.chunks.values())

    @property
    def missing(self) -> list[tuple[float, float]]:
        return [span for chunk in self.in_order for span in chunk.coverage.missing]

    @property
    def skipped(self) -> list[tuple[float, float]]:
        return [span for chunk in self.in_order for span in chunk.coverage.skipped]

    @property
    def skipped_s(self) -> float:
        return sum(end_s - start_s for start_s, end_s in self.skipped)

    @property
    def longest_skip_s(self) -> float:
        return max((chunk.coverage.longest_skip_s for chunk in self.chunks.values()), default=0.0)

    @property
    def clock_jumps(self) -> list[tuple[float, float]]:
        return [jump for chunk in self.in_order for jump in chunk.coverage.clock_jumps]

    @property
    def clock_jumps_at_s(self) -> list[float]:
        return [round(at_s, 6) for at_s, _ in self.clock_jumps]

    @property
    def missing_s(self) -> float:
        return round(sum(end_s - start_s for start_s, end_s in self.missing), 6)

    @property
    def watched_s(self) -> float:
        return max(0.0, self.duration_s - self.missing_s)

    def holes(self, shortest_s: float) -> list[tuple[float, float]]:
        """The stretches with no frames that last longer than that, joined across chunks."""
        joined: list[tuple[float, float]] = []
        for start_s, end_s in self.missing:
            if joined and start_s <= joined[-1][1]:
                start_s = joined.pop()[0]
            joined.append((start_s, end_s))
        return [(start_s, end_s) for start_s, end_s in joined if end_s - start_s > shortest_s]

    @property
    def damage(self) -> str | None:
        return next((c.coverage.damage for c in self.in_order if c.coverage.damage), None)
