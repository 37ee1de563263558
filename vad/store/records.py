"""What the store remembers about each video. An output counts only once it is recorded here."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from vad import wording
from vad.archive.placement import Live, Place
from vad.events.bursts import Burst
from vad.storage.base import FileInfo
from vad.storage.checksum import Checksum
from vad.store import paths
from vad.video.spans import Coverage, Header, Plan

Status = Literal["ok", "partial", "unreadable"]
# As a scoring's settings, it matches no recipe's: the video's place, past or footage has changed.
OUTDATED = "moved"
SHORTEST_GAP_S = 10.0  # Names hold whole seconds, and recorders drop a few between files.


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
    arrived_at: float | None = None  # Unix time at which the store took its footage in.
    checksum: Checksum | None = None  # Once a pass has read the whole file.
    view: str | None = None  # A signature of its first picture, to match two streams by.
    # Of a file that is read again, as when it has grown:
    former_contents: list[str] = field(default_factory=list)
    former_reading: Extraction | None = None  # It stands in until a new pass is finished.
    superseded: list[str] = field(default_factory=list)  # Outputs, until they are replaced.
    # Of a name that a recorder reuses:
    generation: int = 0  # Rises each time that other footage takes the names.
    is_replaced: bool = False
    kept_start: float | None = None  # Unix time, from the cameras file while it had the name.

    @property
    def is_forgotten(self) -> bool:
        """Its record is kept only so that no scan takes it for new."""
        return self.pruned is not None and self.pruned.what == "everything"

    @property
    def reading(self) -> Extraction | None:
        """A finished pass, which tells what the file holds. One that skips may miss damage."""
        finished = (e for e in self.extractions.values() if e.is_complete)
        fullest = min(finished, key=lambda e: e.longest_skip_s, default=None)
        return fullest if fullest and fullest.frame_count else self.former_reading or fullest

    @property
    def holds_footage(self) -> bool:
        """Whether frames were ever read from it, or it has been pruned."""
        return bool(self.pruned) or self.status in ("ok", "partial")

    @property
    def awaits_rereading(self) -> bool:
        return self.former_reading is not None and self.reading is self.former_reading

    @property
    def opening_view(self) -> str | None:
        reading = self.reading
        return (reading.in_order[0].first_view if reading else None) or self.view

    def has_held(self, content: str | None) -> bool:
        """Whether its footage is, or starts with, that of this content digest."""
        return content == self.content or content in self.former_contents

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
        if self.awaits_rereading:
            warnings.append("it has not been read since it changed, so its results may be short")
        elif (reading := self.reading) and reading.missing_s > reading.watched_s + SHORTEST_GAP_S:
            missing, whole = map(wording.duration, (reading.missing_s, reading.duration_s))
            warnings.append(f"it has no frames for {missing} of its {whole}")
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

    def mark_outdated(self) -> None:
        """Have it scored again. Its results stand until then."""
        for name, scoring in self.scorings.items():
            self.scorings[name] = replace(scoring, settings=scoring.settings and OUTDATED)

    def outputs(self) -> Iterator[str]:
        """Every file that may have been written for this video."""
        yield from dict.fromkeys([*self.superseded, *self.chunk_outputs()])
        for scoring in self.scorings.values():
            yield from (scoring.path, *scoring.drafts)

    def chunk_outputs(self) -> Iterator[str]:
        for sampler, extraction in self.extractions.items():
            for index in range(len(extraction.plan.chunks)):
                for table in ("frames", "motion", "views"):
                    yield paths.chunk(table, sampler, self.video_id, index)
                for encoder in extraction.encoded:
                    yield paths.chunk("features", encoder, self.video_id, index)
