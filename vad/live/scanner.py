"""Scans one segment at a time, and keeps the camera's history in memory between them."""

from collections import deque
from collections.abc import Sequence

from vad.archive.placer import Placer
from vad.catalog.catalog import metadata_of, recording_order, stored_cameras_file
from vad.motion.same_view import is_same_view
from vad.scan.score_planner import BLOCK_S
from vad.scan.steps import RunContext, ScanSteps
from vad.stages.camera_worker import CameraState
from vad.stages.file_worker import open_file
from vad.stages.history import recent_enough
from vad.stages.job import Job
from vad.stages.stored_video import StoredVideo
from vad.stages.tasks import FileTask
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord

LINKED_SEGMENTS = 16  # Even the shortest segments then span a detector's context on both sides.


def is_scanned(record: VideoRecord) -> bool:
    """Whether any recipe has finished a segment.

    A watch with another recipe does not go back over old segments.
    """
    is_scored = any(scoring.settings for scoring in record.scorings.values())
    return is_scored or record.status == "unreadable" or bool(record.pruned)


class _LiveJob:
    """The scan steps of one recipe or model, and its state for the camera."""

    def __init__(self, job: Job, ledger: Ledger, context: RunContext) -> None:
        self._job, self._ledger = job, ledger
        self.steps = ScanSteps(job, ledger, context, has_source=lambda _: True)
        context.prepare(job, self.steps.graph.stages)
        for stage in self.steps.graph.chunk_stages:
            stage.keep_loaded(job)
        self._planner = self.steps.score_planner
        self._camera: CameraState | None = None
        self._age_s = 0.0
        # These hold video ids. A provisional video joins the history once its context is complete.
        self._latest: deque[str] = deque(maxlen=LINKED_SEGMENTS)
        self._provisional: list[str] = []
        # A state never forgets, so each day a new one is built while idle, and replaces it.
        self._replay: tuple[CameraState, deque[StoredVideo]] | None = None

    def is_done(self, record: VideoRecord) -> bool:
        scoring = record.scorings.get(self._job.recipe.name)
        return bool(scoring and scoring.settings)

    def score(self, record: VideoRecord) -> None:
        """Score a segment, and score again those just before it, which it gives context to."""
        planner, committer = self._planner, self.steps.committer
        if not planner.is_ready(record):
            return
        if record.video_id not in self._provisional:
            self._provisional.append(record.video_id)
        if not self._replay and (not self._camera or self._age_s >= BLOCK_S):
            self._begin_replay(record)
        while not self._camera:
            self.replay_one()
        if record.video_id not in self._latest:
            self._latest.append(record.video_id)
        latest = planner.linked_videos(self._ledger[video_id] for video_id in self._latest)
        camera = self._camera
        for video in [video for video in latest if video.video_id in self._provisional]:
            is_final = latest[-1].ends - video.ends >= planner.context_s
            if not is_final and camera is self._camera:
                camera = camera.fork()
            committer.announce_scoring(self._ledger[video.video_id])
            self._ledger.save()
            committer.commit(camera.score(video, planner.keys))
            if is_final:
                self._provisional.remove(video.video_id)
                self._age_s += video.extraction.duration_s
                if self._replay:
                    self._replay[1].append(video)

    def _begin_replay(self, record: VideoRecord) -> None:
        """Start to build a new state from the camera's recent videos."""
        own = (other for other in self._ledger if other.place.camera == record.place.camera)
        so_far = (other for other in own if recording_order(other) <= recording_order(record))
        videos = self._planner.linked_videos(sorted(so_far, key=recording_order))
        self._latest = deque((video.video_id for video in videos), LINKED_SEGMENTS)
        past = [video for video in videos if video.video_id not in self._provisional]
        remembered = recent_enough(past, self._planner.history_hours)
        self._replay = CameraState(self._job, self.steps.graph), deque(remembered)

    def replay_one(self) -> bool:
        """Add one video to the state that is being built. Return False if none is being built."""
        if not self._replay:
            return False
        camera, videos = self._replay
        if not videos:
            self._camera, self._replay, self._age_s = camera, None, 0.0
        elif not self._ledger[(video := videos.popleft()).video_id].is_forgotten:
            camera.remember(video, self._planner.keys)
        return True


class Scanner:
    def __init__(self, jobs: Sequence[Job], ledger: Ledger, context: RunContext) -> None:
        """Load the jobs' models."""
        self._store, self._ledger = jobs[0].store, ledger
        self._jobs = [_LiveJob(job, ledger, context) for job in jobs]

    def scan(self, record: VideoRecord) -> None:
        """Scan one segment. After a failure that can be retried, the record is `postponed`."""
        record.postponed = None
        self._place(record)
        if not record.header:
            self._jobs[0].steps.committer.commit(open_file(FileTask.of(record)))
        for job in self._jobs:
            if not job.is_done(record):
                job.steps.process_chunks([record])
                self._place(record)
                job.score(record)
        self._ledger.save()

    def _place(self, record: VideoRecord) -> None:
        """Set a segment's camera, time and zones, including any zone that was just drawn."""
        placer = Placer(stored_cameras_file(self._store), self._store.zone, is_same_view)
        (record.place,) = placer.place([metadata_of(record)])
        self._ledger.put(record)

    def replay_while_idle(self) -> bool:
        """Do one step of rebuilding a camera's state, and return whether there was one to do."""
        return any(job.replay_one() for job in self._jobs)
