"""What a run did, and what went wrong in it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal

from vad import wording
from vad.archive.formats import is_packed
from vad.stages.catalogue import Catalogue, by_camera
from vad.stages.choose import Choice
from vad.stages.footage import Footage
from vad.stages.job import Job
from vad.stages.request import Request
from vad.storage.base import ARCHIVED, FORBIDDEN
from vad.store.records import Extraction, VideoRecord

Kind = Literal[
    "unreadable",
    "partial",
    "not finished",
    "forbidden",
    "archived",
    "warning",
    "left out",
    "not video",
]
OUT_OF_REACH: dict[str, Kind] = {ARCHIVED: "archived", FORBIDDEN: "forbidden"}


@dataclass(frozen=True)
class Problem:
    path: str
    kind: Kind
    cause: str | None = None


@dataclass
class Summary:
    store: str
    timezone: str
    recipe: str
    is_trained: bool = False
    awaits_training: bool = False
    times: str | None = None  # The range asked for.
    videos: int = 0  # Selected in the source; for `score`, in the store.
    hours: float = 0.0
    decoded_hours: float = 0.0  # By this run.
    skipped_hours: float = 0.0  # Of `hours`: only their keyframes were looked at.
    longest_skip_s: float = 0.0
    scored_videos: int = 0
    newly_unreadable: int = 0
    readable_videos: int = 0  # Of `videos`.
    events: int | None = None  # In the store, for this recipe and selection; None after `extract`.
    elapsed_s: float = 0.0
    problems: list[Problem] = field(default_factory=list)

    @property
    def unfinished(self) -> list[Problem]:
        return [p for p in self.problems if p.kind in ("not finished", "forbidden")]

    @property
    def read_nothing(self) -> bool:
        """Whether it met files that it could not read, and none that it could."""
        has_no_footage = self.videos > 0 and not self.readable_videos
        return has_no_footage or (self.newly_unreadable > 0 and not self.decoded_hours)

    @property
    def exit_code(self) -> int:
        if self.unfinished or (self.videos and not self.readable_videos):
            return 1
        return 3 if self.newly_unreadable or any(p.kind == "archived" for p in self.problems) else 0


def problems_of(records: Iterable[VideoRecord]) -> list[Problem]:
    problems = []
    for record in records:
        if record.postponed:
            problems.append(postponement(record, record.postponed))
        if record.status == "partial" or record.status == "unreadable":
            problems.append(Problem(record.path, record.status, _fault_of(record)))
        if record.warning:
            problems.append(Problem(record.path, "warning", record.warning))
    return problems


def postponement(record: VideoRecord, error: str) -> Problem:
    cause = error.removeprefix(f"{record.file.uri}: ")
    return Problem(record.path, OUT_OF_REACH.get(cause, "not finished"), cause)


def _fault_of(record: VideoRecord) -> str | None:
    if record.status != "partial" or not record.reading or record.reading.missing_s < 1:
        return record.error
    return f"{record.error}; missing in all: {wording.duration(record.reading.missing_s)}"


def doubts_of(job: Job, records: list[VideoRecord], known: Iterable[VideoRecord]) -> list[Problem]:
    """Where the detector's silence would mean little."""
    camera_s: dict[str, float] = defaultdict(float)
    for record in known:
        camera_s[record.place.camera] += 3600 * hours_of([record])
    problems = []
    for record in records:
        if record.is_scored_with(job.recipe.name, job.keys.scores):
            views = Footage.of(job, record).views
            if doubt := job.recipe.detector.doubt(views, camera_s[record.place.camera]):
                problems.append(Problem(record.path, "warning", doubt))
    return problems + problems_of_alerts(records)


def problems_of_alerts(records: Iterable[VideoRecord]) -> list[Problem]:
    undated = Counter(
        record.place.camera
        for record in records
        if record.reading and not record.place.anchors
        if any(not hours.is_always for zone in record.place.zones for hours in zone.alert)
    )
    cause = "with no known time got no alert by hours; give a start in the cameras file"
    return [
        Problem(camera, "warning", f"{wording.count(count, 'file')} {cause}")
        for camera, count in undated.items()
    ]


def problems_of_request(
    request: Request, catalogue: Catalogue, choice: Choice, spare: Collection[str]
) -> list[Problem]:
    """All that a run passed over on purpose, so that none of it goes unsaid."""
    problems = [Problem("cameras file", "warning", cause) for cause in catalogue.complaints]
    problems += problems_of(r for r in choice.undated if r.refusal or r.postponed)
    problems += problems_of_undated(choice.undated)
    found = {record.place.camera for record in choice.chosen}
    problems += _problems_of_range(
        [r for r in choice.outside if r.place.camera not in found or r.place.doubt]
    )
    for camera, count in Counter(r.place.camera for r in catalogue if r.video_id in spare).items():
        cause = f"{wording.count(count, 'file')} that its other stream covers"
        problems.append(Problem(camera, "left out", cause))
    if listing := request.listing:
        if count := len(listing.passed_folders):
            cause = f"{wording.count(count, 'date folder')} outside the range"
            problems.append(Problem(listing.folder, "left out", cause))
        cause = "it was written too lately for --settle, and is left for the next run"
        problems += [Problem(path, "left out", cause) for path in listing.unsettled]
        problems += [Problem(entry.uri, "not finished", entry.cause) for entry in listing.unlisted]
        problems += map(not_video, listing.not_video)
    return problems


def not_video(path: str) -> Problem:
    return Problem(path, "not video", "unpack it if it holds footage" if is_packed(path) else None)


def _problems_of_range(outside: list[VideoRecord]) -> list[Problem]:
    """Dates that were misread would otherwise look like a quiet night."""
    problems = []
    for camera, records in by_camera(outside).items():
        days = sorted(record.place.day for record in records if record.place.day)
        cause = f"{wording.count(len(records), 'file')} outside the range, dated {days[0]}"
        cause += f" to {days[-1]}" * (days[0] != days[-1])
        doubt = next(filter(None, (record.place.doubt for record in records)), None)
        problems.append(
            Problem(camera, "left out", f"{cause}; of one, {doubt}" if doubt else cause)
        )
    return problems


def problems_of_undated(undated: list[VideoRecord]) -> list[Problem]:
    counts = Counter(record.place.camera for record in undated if not record.refusal)
    advice = "drop --since and --until, or give a start in the cameras file"
    return [
        Problem(camera, "left out", f"{wording.count(count, 'file')} with no known time; {advice}")
        for camera, count in counts.items()
    ]


def problems_of_pruned(pruned: Iterable[VideoRecord]) -> list[Problem]:
    return [
        Problem(camera, "left out", f"{wording.count(count, 'file')} that `vad prune` has pruned")
        for camera, count in Counter(record.place.camera for record in pruned).items()
    ]


def skimmed(passes: Iterable[Extraction | None]) -> str | None:
    """So that no reader takes a triage for a full scan."""
    if not (skipping := [its for its in passes if its and its.longest_skip_s]):
        return None
    skipped = wording.duration(sum(its.skipped_s for its in skipping))
    return (
        f"{wording.count(len(skipping), 'video')} only skimmed: {skipped} not looked at, up to "
        f"{max(its.longest_skip_s for its in skipping):.3g} s at a time"
    )


def hours_of(records: Iterable[VideoRecord]) -> float:
    """The hours of footage that have been read, without the time that has no frames."""
    return sum(r.reading.watched_s for r in records if r.reading and r.reading.frame_count) / 3600
