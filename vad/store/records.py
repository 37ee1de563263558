"""What the store remembers about each video. An output counts only once it is recorded here."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Literal

from vad.archive.placement import Live, Place
from vad.events.bursts import Burst
from vad.storage.base import FileInfo
from vad.store import paths
from vad.video.spans import Coverage, Header, Plan

Status = Literal["ok", "partial", "unreadable"]


@dataclass(frozen=True)
class ChunkRecord:
    coverage: Coverage
    kept_frames: int = 0
    moving_steps: int = 0
    first_view: str | None = None
    last_view: str | None = None
    picture_size: tuple[int, int] | None = None


@dataclass
class Extraction:
    """One sampler's pass over a video."""

    plan: Plan
    chunks: dict[int, ChunkRecord] = field(default_factory=dict)
    # An encoder is listed before it starts, so that all it may have written can be found.
    # Under it is the number of frames that were encoded in each finished chunk.
    encoded: dict[str, dict[int, int]] = field(default_factory=dict)
    encoded_at: dict[str, float] = field(default_factory=dict)  # Unix time, of the last chunk.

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
    def damage(self) -> str | None:
        return next((c.coverage.damage for c in self.in_order if c.coverage.damage), None)


@dataclass(frozen=True)
class Scoring:
    path: str
    settings: str | None = None  # None from just before the timeline is written until just after.
    bursts: list[Burst] = field(default_factory=list)
    times: str | None = None  # A digest of the wall-clock times that the timeline bears.
    drafts: list[str] = field(default_factory=list)  # Where an unfinished move may have put it.
    zones: str | None = None  # The key of the camera's zones that it was scored with.
    past_at: float = 0.0  # Unix time at which its camera's past was taken.
    sampler: str | None = None  # The key of the pass that it is of.


@dataclass(frozen=True)
class Origin:
    """The archive that a video was last seen in."""

    root: str
    name: str  # For a camera whose paths give none.
    prefix: str = ""  # Of its paths: where the root lies in a wider archive, or which site it is.


@dataclass(frozen=True)
class Pruning:
    what: Literal["pictures", "everything"]
    kept: (
        list[tuple[float, float]] | None
    )  # The spans that still have pictures; None if unfinished.


@dataclass
class VideoRecord:
    video_id: str
    file: FileInfo
    origin: Origin
    path: str
    place: Place = field(default_factory=lambda: Place("", ""))
    former_camera: str | None = None  # Before a scan of a parent folder lengthened its path.
    header: Header | None = None
    is_wanted: bool = False  # False for a file that was only looked at, and not asked for.
    content: str | None = None  # A digest of its two ends, by which it is known after a move.
    fps: float | None = None  # The user's, if the file records none.
    refusal: str | None = None  # Why it could not be opened.
    postponed: str | None = None  # Why the last try was given up; the next run tries again.
    extractions: dict[str, Extraction] = field(default_factory=dict)
    scorings: dict[str, Scoring] = field(default_factory=dict)
    # Outputs of an earlier version, listed until deleted so that a crash leaves none behind.
    stale: list[str] = field(default_factory=list)
    live: Live | None = None  # For a segment that `watch` recorded into the store.
    pruned: Pruning | None = None

    @property
    def is_forgotten(self) -> bool:
        """Its record is kept only so that no scan takes it for new."""
        return self.pruned is not None and self.pruned.what == "everything"

    @property
    def reading(self) -> Extraction | None:
        """A finished pass, which tells what the file holds. One that skips may miss damage."""
        finished = (e for e in self.extractions.values() if e.is_complete)
        return min(finished, key=lambda e: e.longest_skip_s, default=None)

    @property
    def status(self) -> Status | None:
        """None until the file has been read to its end."""
        if not (reading := self.reading):
            return "unreadable" if self.refusal else None
        return "unreadable" if not reading.frame_count else "partial" if reading.damage else "ok"

    @property
    def error(self) -> str | None:
        if not (reading := self.reading):
            return self.refusal
        return reading.damage or (None if reading.frame_count else "no frame could be decoded")

    @property
    def duration_s(self) -> float | None:
        """As read, or else as the header has it."""
        if reading := self.reading:
            return reading.duration_s if reading.frame_count else None
        return self.header.duration_s if self.header else None

    @property
    def warning(self) -> str | None:
        warnings = [self.place.doubt]
        if self.header and self.header.assumed_fps and not self.fps:
            warnings.append(
                f"it records no frame rate, so its times assume {self.header.assumed_fps:g} "
                "a second; give the true rate with --fps"
            )
        return None if self.status == "unreadable" else "; ".join(filter(None, warnings)) or None

    def between_pauses(self) -> list[tuple[float, float, float]]:
        """Each unbroken stretch: its start and end in the file, and its start in Unix time. An
        undated file has none."""
        anchors = self.place.anchors
        edges_s = [*(at_s for at_s, _ in anchors), self.duration_s or 0.0]
        return [
            (at_s, end_s, unix) for (at_s, unix), end_s in zip(anchors, edges_s[1:], strict=True)
        ]

    def fullest_pass(self, recipes: Collection[str | None]) -> Extraction | None:
        """Of those behind these recipes' results, the one that skipped least."""
        keys = {its.sampler for name, its in self.scorings.items() if name in recipes}
        passes = (its for key, its in self.extractions.items() if key in keys)
        return min(passes, key=lambda its: its.longest_skip_s, default=None)

    def has_vectors_of(self, encoder: str) -> bool:
        return any(
            its.is_complete and len(its.encoded.get(encoder, {})) == len(its.chunks)
            for its in self.extractions.values()
        )

    def is_scored_with(self, recipe: str, settings: str) -> bool:
        """And with the zones that its camera has now."""
        scoring = self.scorings.get(recipe)
        wanted = settings, self.place.zones_key
        return scoring is not None and (scoring.settings, scoring.zones) == wanted

    def outputs(self) -> Iterator[str]:
        """Every file that may have been written for this video."""
        for sampler, extraction in self.extractions.items():
            for index in range(len(extraction.plan.chunks)):
                for table in ("frames", "motion", "views"):
                    yield paths.chunk(table, sampler, self.video_id, index)
                for encoder in extraction.encoded:
                    yield paths.chunk("features", encoder, self.video_id, index)
        for scoring in self.scorings.values():
            yield from (scoring.path, *scoring.drafts)
