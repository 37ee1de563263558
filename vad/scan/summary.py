"""What a run did, and what went wrong in it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Self

from vad import wording
from vad.catalog.selection import SelectedVideos
from vad.catalog.streams import redundant_streams
from vad.results.events import select_events
from vad.results.problems import (
    Problem,
    hours_of,
    not_video,
    problems_of,
    problems_of_alerts,
    problems_of_pruned,
    problems_of_range,
    problems_of_undated,
)
from vad.scan.planner import ChunkPlanner
from vad.scan.run_videos import RunVideos
from vad.stages.job import Job
from vad.stages.stored_video import StoredVideo
from vad.store.records import VideoRecord
from vad.store.tables import FRAMES, TIMELINES

NOT_EXTRACTED = "its frames have not all been extracted with this recipe; run `vad scan`"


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

    @classmethod
    def of(cls, job: Job) -> Self:
        """The summary of a job that has done nothing yet."""
        recipe, is_trained = job.recipe, bool(job.models)
        awaits_training = recipe.detector.awaits_training
        return cls(job.store.root, job.store.zone.key, recipe.name, is_trained, awaits_training)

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


def describe_selection(
    summary: Summary,
    job: Job,
    run_videos: RunVideos,
    planner: ChunkPlanner,
    was_unreadable: set[str],
) -> None:
    """Fill in what the store holds of the run's selection, now that the run is over."""
    request, ledger = run_videos.request, run_videos.ledger
    choice = run_videos.choose(run_videos.listed if request.listing else ledger)
    records = [r for r in choice.chosen if r.is_wanted and request.covers(r.video_id)]
    unreadable = {record.video_id for record in records if record.status == "unreadable"}
    spare = {record.video_id for record in choice.chosen} & redundant_streams(run_videos.catalog)
    summary.times = request.selection.describe_times()
    summary.videos, summary.hours = len(records), hours_of(records)
    passes = list(filter(None, (record.extractions.get(job.key(FRAMES)) for record in records)))
    summary.skipped_hours = sum(each.skipped_s for each in passes) / 3600
    summary.longest_skip_s = max((each.longest_skip_s for each in passes), default=0.0)
    summary.newly_unreadable = len(unreadable - was_unreadable)
    summary.readable_videos = sum(record.holds_footage for record in records)
    summary.problems += run_videos.problems + problems_of(records)
    summary.problems += problems_of_request(run_videos, choice, spare)
    summary.problems += problems_of_pruned(
        [record for record in run_videos.listed if record.is_forgotten]
        + [record for record in records if record.pruned and not planner.stored_video(record)]
    )
    if not request.listing:
        summary.problems += [
            Problem(record.path, "not finished", NOT_EXTRACTED)
            for record in records
            if record.video_id not in unreadable
            if planner.lacks_extraction(record)
            if not (record.pruned or record.is_replaced or record.awaits_rereading)
        ]
    if request.makes_results:
        summary.problems += _object_caveats(job, run_videos, planner)
        summary.problems += _detector_caveats(job, records, ledger)
        ranked = select_events(job.store, request.selection, job.recipe.name, ledger=ledger)
        summary.events = len(ranked.events)


def problems_of_request(
    run_videos: RunVideos, choice: SelectedVideos, spare: Collection[str]
) -> list[Problem]:
    """What a run left out on purpose, for its summary."""
    catalog = run_videos.catalog
    problems = [Problem("cameras file", "warning", cause) for cause in catalog.warnings]
    problems += problems_of(r for r in choice.undated if r.refusal or r.postponed)
    problems += problems_of_undated(choice.undated)
    found = {record.place.camera for record in choice.chosen}
    problems += problems_of_range(
        [r for r in choice.outside if r.place.camera not in found or r.place.time_warning]
    )
    for camera, count in Counter(r.place.camera for r in catalog if r.video_id in spare).items():
        cause = f"{wording.count(count, 'file')} that its other stream covers"
        problems.append(Problem(camera, "left out", cause))
    if listing := run_videos.request.listing:
        if count := len(listing.skipped_folders):
            cause = f"{wording.count(count, 'date folder')} outside the range"
            problems.append(Problem(listing.folder, "left out", cause))
        cause = "it was written too lately for --settle, and is left for the next run"
        problems += [Problem(path, "left out", cause) for path in listing.unsettled]
        problems += [Problem(entry.uri, "not finished", entry.cause) for entry in listing.unlisted]
        problems += map(not_video, listing.not_video)
    return problems


def _object_caveats(job: Job, run_videos: RunVideos, planner: ChunkPlanner) -> list[Problem]:
    """Warnings for the videos whose objects were not found from their source."""
    if not job.recipe.objects:
        return []
    # A scan also works on the store's videos whose files are gone.
    records, causes = run_videos.choose(run_videos.ledger).chosen, []
    if count := sum(map(planner.has_fallback_output, records)):
        causes.append(
            f"{wording.count(count, 'video')} got objects from stored frames, since the source was "
            "not at hand. Those are small pictures, about one every 2 s of motion, so small "
            "objects and `unknown` movers are missed, and paths and counts are rough. To redo "
            "them in full, run `vad scan` on the source"
        )
    if count := sum(map(planner.was_pruned_too_soon, records)):
        causes.append(
            f"{wording.count(count, 'video')} could get no objects, since `vad prune` has removed "
            "the pictures"
        )
    return [Problem(job.store.root, "warning", cause) for cause in causes]


def _detector_caveats(
    job: Job, records: list[VideoRecord], known: Iterable[VideoRecord]
) -> list[Problem]:
    """Warnings for the videos on which the detector is less reliable than usual."""
    camera_s: dict[str, float] = defaultdict(float)
    for record in known:
        camera_s[record.place.camera] += 3600 * hours_of([record])
    problems = []
    for record in records:
        if record.is_scored_with(job.recipe.name, job.key(TIMELINES)):
            views = StoredVideo.of(job, record).views
            if caveat := job.recipe.detector.caveat(views, camera_s[record.place.camera]):
                problems.append(Problem(record.path, "warning", caveat))
    return problems + problems_of_alerts(records)
