"""What the store remembers about each video. An output counts only once it is recorded here."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Literal

from vad.archive.placement import LiveSegment, Place
from vad.events.bursts import Burst
from vad.fs.base import FileInfo
from vad.fs.checksum import Checksum
from vad.store.extraction import Extraction
from vad.video.spans import Header

ReadStatus = Literal["ok", "partial", "unreadable"]
# Stands in for a scoring's `settings` once the video's camera, time, history or footage has
# changed. It matches no recipe's key, so the video is scored again.
OUTDATED = "moved"
SHORTEST_GAP_S = 10.0  # Names hold whole seconds, and recorders drop a few between files.


@dataclass(frozen=True)
class Scoring:
    """One recipe's results for a video: what its camera stages wrote, and the events found."""

    path: str  # Of the timeline.
    # The key of the timeline. It is None from just before the file is written until just after.
    settings: str | None = None
    bursts: list[Burst] = field(default_factory=list)
    times: str | None = None  # A digest of the wall-clock times in the timeline.
    drafts: list[str] = field(default_factory=list)  # Where an unfinished move may have a copy.
    zones: str | None = None  # The key of the camera's zones that it was scored with.
    past_at: float = 0.0  # Unix time at which its camera's history was read.
    sampler: str | None = None  # The key of the decoding pass that was scored.
    tables: list[str] = field(default_factory=list)  # Other tables that may have a file for it.
    stage_keys: list[str] = field(default_factory=list)  # Of the stages that are finished.
    has_objects: bool = False  # Whether the video was searched for objects.


@dataclass(frozen=True)
class Origin:
    """The archive that a video was last seen in."""

    root: str
    name: str  # Names the camera of a file whose path names none.
    prefix: str = ""  # Of its paths: where the root lies in a wider archive, or which site it is.


@dataclass(frozen=True)
class Pruning:
    """What `vad prune` has removed of a video."""

    what: Literal["pictures", "everything"]
    # The spans that still have images, or None while the pruning is unfinished.
    kept: list[tuple[float, float]] | None


@dataclass
class VideoRecord:
    """A video's entry in the ledger. `vad.store.outputs` lists the files that it stands for."""

    video_id: str
    file: FileInfo
    origin: Origin
    path: str
    place: Place = field(default_factory=lambda: Place("", ""))
    former_camera: str | None = None  # Its name before a scan of a parent folder changed it.
    header: Header | None = None
    is_wanted: bool = False  # False for a file that was only looked at, and not asked for.
    content: str | None = None  # A digest of its two ends, by which it is known after a move.
    fps: float | None = None  # The frame rate that the user gave, if the file records none.
    refusal: str | None = None  # Why it could not be opened.
    postponed: str | None = None  # Why the last try was given up; the next run tries again.
    extractions: dict[str, Extraction] = field(default_factory=dict)  # By the decoding pass's key.
    scorings: dict[str, Scoring] = field(default_factory=dict)  # By recipe.
    # Outputs of an earlier version, listed until deleted so that a crash leaves none behind.
    stale: list[str] = field(default_factory=list)
    live: LiveSegment | None = None  # For a segment that `watch` recorded into the store.
    pruned: Pruning | None = None
    arrived_at: float | None = None  # Unix time at which it was added to the store.
    checksum: Checksum | None = None  # Known once a pass has read the whole file.
    view: str | None = None  # A signature of its first frame, to match two streams by.
    # The next three are for a file that is read again, for example because it has grown.
    former_contents: list[str] = field(default_factory=list)
    former_reading: Extraction | None = None  # It stands in until a new pass is finished.
    superseded: list[str] = field(default_factory=list)  # Old outputs, kept until replaced.
    # The last three are for a file name that a recorder reuses.
    generation: int = 0  # Rises each time that other footage takes the name.
    is_replaced: bool = False  # Other footage has its name now.
    kept_start: float | None = None  # The Unix time that the cameras file gave it until then.

    @property
    def is_forgotten(self) -> bool:
        """Whether all of it was pruned. The record stays so that no scan takes it for new."""
        return self.pruned is not None and self.pruned.what == "everything"

    @property
    def reading(self) -> Extraction | None:
        """The finished decoding pass that best tells what the file holds.

        That is the one that skipped least, since a pass that skips frames may miss damage.
        """
        finished = (e for e in self.extractions.values() if e.is_complete)
        fullest = min(finished, key=lambda e: e.longest_skip_s, default=None)
        return fullest if fullest and fullest.frame_count else self.former_reading or fullest

    @property
    def holds_footage(self) -> bool:
        """Whether frames were ever read from it, or it has been pruned."""
        return bool(self.pruned) or self.status in ("ok", "partial")

    @property
    def awaits_rereading(self) -> bool:
        """Whether its file must be read again, and no new pass has finished yet."""
        return self.former_reading is not None and self.reading is self.former_reading

    @property
    def opening_view(self) -> str | None:
        """The view signature of its first frame, if that is known."""
        reading = self.reading
        return (reading.in_order[0].first_view if reading else None) or self.view

    def has_held(self, content: str | None) -> bool:
        """Whether its footage is, or starts with, that of this content digest."""
        return content == self.content or content in self.former_contents

    @property
    def status(self) -> ReadStatus | None:
        """How well the file could be read, or None until it has been read to its end."""
        if not (reading := self.reading):
            return "unreadable" if self.refusal else None
        if not reading.frame_count:
            return "unreadable"
        return "partial" if reading.damage else "ok"

    @property
    def error(self) -> str | None:
        """Why the file is unreadable, or could be read only in part."""
        if not (reading := self.reading):
            return self.refusal
        return reading.damage or (None if reading.frame_count else "no frame could be decoded")

    @property
    def duration_s(self) -> float | None:
        """The length as decoded, or else as the header states it."""
        if reading := self.reading:
            return reading.duration_s if reading.frame_count else None
        return self.header.duration_s if self.header else None

    def fullest_pass(self, recipes: Collection[str | None]) -> Extraction | None:
        """The pass that skipped least, of those behind these recipes' results."""
        keys = {scoring.sampler for name, scoring in self.scorings.items() if name in recipes}
        passes = (extraction for key, extraction in self.extractions.items() if key in keys)
        return min(passes, key=lambda extraction: extraction.longest_skip_s, default=None)

    def has_finished(self, key: str) -> bool:
        """Whether the chunk stage with this key has done the whole video."""
        return any(extraction.has_finished(key) for extraction in self.extractions.values())

    def has_results(self, recipe: str | None) -> bool:
        """Whether it has a finished timeline of this recipe, even an outdated one."""
        scoring = self.scorings.get(recipe or "")
        return bool(scoring and scoring.settings)

    def has_objects(self, recipe: str) -> bool:
        """Whether it has results of this recipe, and they include objects."""
        return self.has_results(recipe) and self.scorings[recipe].has_objects

    def is_scored_with(self, recipe: str, settings: str) -> bool:
        """Whether it has results of these settings, made with its camera's present zones."""
        scoring = self.scorings.get(recipe)
        wanted = settings, self.place.zones_key
        return scoring is not None and (scoring.settings, scoring.zones) == wanted

    def mark_outdated(self) -> None:
        """Mark the video to be scored again. Its results stay in use until then."""
        for name, scoring in self.scorings.items():
            self.scorings[name] = replace(scoring, settings=scoring.settings and OUTDATED)
