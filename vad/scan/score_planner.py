"""Works out from the ledger which videos to score, and with what history. It changes nothing."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping

from vad.catalog.catalog import by_camera
from vad.scan.planner import ChunkPlanner
from vad.stages.graph import Graph
from vad.stages.history import recent_enough, with_neighbours
from vad.stages.job import Job
from vad.stages.stored_video import StoredVideo
from vad.stages.tasks import CameraTask
from vad.store.records import OUTDATED, Scoring, VideoRecord
from vad.store.tables import TIMELINES

# Each task replays its history, so it should score a fair share of footage in return.
BLOCK_S = 24 * 3600
BLOCK_VIDEOS = 500


class ScorePlanner:
    """Finds the videos whose scores are missing or out of date, and makes tasks to score them."""

    def __init__(
        self, job: Job, graph: Graph, records: Iterable[VideoRecord], chunks: ChunkPlanner
    ) -> None:
        """`records` is the ledger."""
        self._job, self._records, self._chunks = job, records, chunks
        self._name, stages = job.recipe.name, graph.camera_stages
        self.keys = frozenset(stage.key_in(job) for stage in stages)
        self._history_hours = {
            s.key_in(job): s.history_hours() for s in stages if s.history_hours()
        }
        self.history_hours = max(self._history_hours.values(), default=0.0)
        self._has_objects = graph.has_objects
        self.context_s = max(stage.context_s() for stage in stages)
        # A timeline's key covers the stages that it is made from. Extra ones need a check.
        covered = {TIMELINES.name, *graph.inputs_of([graph.writers[TIMELINES.name]])}
        self._extra_keys = self.keys - {job.keys[name] for name in covered}

    def needs_scoring(self, record: VideoRecord, rescore: bool = False) -> bool:
        """Whether a decoded video lacks results of the recipe as it is now."""
        if not (video := self._chunks.stored_video(record)):
            return False
        if rescore or not record.is_scored_with(self._name, self._job.key(TIMELINES)):
            return True
        scoring = record.scorings[self._name]
        # A stage that first ran without its optional inputs is redone under the same key.
        redone = self._chunks.fallback_keys & self._chunks.scoring_inputs
        if any(scoring.past_at < video.extraction.derived_at.get(key, 0.0) for key in redone):
            return True
        return not self._extra_keys.issubset(scoring.stage_keys)

    def is_ready(self, record: VideoRecord) -> bool:
        """Whether all that scoring reads is stored, other recipes' timelines included."""
        consulted = self._job.recipe.detector.member_keys().items()
        has_timelines = all(record.is_scored_with(name, key) for name, key in consulted)
        return has_timelines and self._chunks.has_scoring_inputs(record)

    def reusable_keys(self, record: VideoRecord) -> frozenset[str]:
        """The stages whose stored output is still valid, for a video that is not `outdated`."""
        scoring, video = record.scorings.get(self._name), self._chunks.stored_video(record)
        if not scoring or not video or scoring.settings in (None, OUTDATED):
            return frozenset()
        if scoring.zones != record.place.zones_key or scoring.past_at < self._arrived_at(video):
            return frozenset()
        return self.keys.intersection(scoring.stage_keys)

    def outdated(self) -> set[str]:
        """The ids of the videos whose scores rest on something that has changed since."""
        consulted = self._job.recipe.detector.member_keys()
        outdated = self._scored_before_history_changed() | self.scored_before_next_file(
            self._records
        )
        for record in self._records:
            if (scoring := record.scorings.get(self._name)) and self._chunks.stored_video(record):
                others = (its for name, its in record.scorings.items() if name in consulted)
                if scoring.settings == OUTDATED or any(o.past_at > scoring.past_at for o in others):
                    outdated.add(record.video_id)
        return outdated

    def scored_before_next_file(self, records: Iterable[VideoRecord]) -> set[str]:
        """The ids of those videos that were scored before the file that follows on arrived."""
        outdated = set()
        for its_records in by_camera(records).values():
            scorings = self._scorings(its_records)
            for video in self.linked_videos(its_records):
                later = [other for offset, other in video.neighbours if offset > 0]
                if self._has_objects and video.successor:  # A track may run on into it.
                    later.append(video.successor[1])
                arrivals = map(self._arrived_at, later)
                scoring = scorings.get(video.video_id)
                if scoring and scoring.past_at < max(arrivals, default=0.0):
                    outdated.add(video.video_id)
        return outdated

    def linked_videos(self, records: Iterable[VideoRecord]) -> list[StoredVideo]:
        """The decoded videos among one camera's ordered records, each with its neighbours."""
        videos = list(filter(None, map(self._chunks.stored_video, records)))
        return with_neighbours(videos, self._job.recipe.step_s, self.context_s)

    def tasks(self, due: Mapping[str, frozenset[str]]) -> list[CameraTask]:
        """One task for each block. `due` maps a video's id to the keys of the stages to run."""
        cameras = {record.place.camera for record in self._records if record.video_id in due}
        tasks = []
        for records in by_camera(r for r in self._records if r.place.camera in cameras).values():
            videos = self.linked_videos(records)
            for block in _blocks(videos):
                if any(videos[number].video_id in due for number in block):
                    tasks.append(self._task(videos[: block.stop], block, due))
        return tasks

    def _task(
        self, videos: list[StoredVideo], block: range, due: Mapping[str, frozenset[str]]
    ) -> CameraTask:
        ids = {number: videos[number].video_id for number in block}
        its_due = {video_id: due[video_id] for video_id in ids.values() if video_id in due}
        remembered_by = defaultdict(set)
        for key, hours in self._history_hours.items():
            if to_run := [number for number in block if key in due.get(ids[number], ())]:
                earlier = recent_enough(videos[: block.start], hours)
                for video in earlier + videos[block.start : to_run[-1]]:
                    remembered_by[video.video_id].add(key)
        shown = [v for v in videos if v.video_id in its_due or v.video_id in remembered_by]
        return CameraTask(shown, its_due, dict(remembered_by))

    def _scored_before_history_changed(self) -> set[str]:
        """The ids of the videos that were scored before some of their past arrived."""
        outdated = set()
        for records in by_camera(self._records).values() if self.history_hours else ():
            scorings, footage_s = self._scorings(records), 0.0
            # Each is a time of arrival, and where that video ends. The latest arrival is first.
            arrivals: deque[tuple[float, float]] = deque()
            for video in filter(None, map(self._chunks.stored_video, records)):
                while arrivals and footage_s - arrivals[0][1] >= 3600 * self.history_hours:
                    arrivals.popleft()
                scoring = scorings.get(video.video_id)
                if arrivals and scoring and scoring.past_at < arrivals[0][0]:
                    outdated.add(video.video_id)
                arrived_at = self._arrived_at(video)
                while arrivals and arrivals[-1][0] <= arrived_at:
                    arrivals.pop()
                footage_s += video.extraction.watched_s
                arrivals.append((arrived_at, footage_s))
        return outdated

    def _scorings(self, records: Iterable[VideoRecord]) -> dict[str, Scoring]:
        return {r.video_id: r.scorings[self._name] for r in records if self._name in r.scorings}

    def _arrived_at(self, video: StoredVideo) -> float:
        """The Unix time at which the last of its inputs to scoring was stored."""
        times = (video.extraction.derived_at.get(key, 0.0) for key in self._chunks.scoring_inputs)
        return max(times, default=0.0)


def _blocks(videos: list[StoredVideo]) -> Iterator[range]:
    """A camera's videos in blocks of about a day of footage.

    History is replayed from the same video for all of a block, whichever of its videos need
    scores. So a camera that is scanned night by night gets the scores of one scanned at once.
    """
    first, seconds = 0, 0.0
    for index, video in enumerate(videos):
        if seconds >= BLOCK_S or index - first >= BLOCK_VIDEOS:
            yield range(first, index)
            first, seconds = index, 0.0
        seconds += video.extraction.duration_s
    yield range(first, len(videos))
