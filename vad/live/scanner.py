"""Takes one segment through the stages of a scan, in this process, with its past kept in memory."""

from collections import deque
from collections.abc import Sequence

from vad.archive.placement import Placer
from vad.samplers.view import is_same_view
from vad.stages.backlog import SCORE_ITEM_S, Backlog, file_work
from vad.stages.catalogue import clues_of, recording_order, stored_cameras_file
from vad.stages.detect import score_video
from vad.stages.encode import encode_chunk, prepare_sentences, read_sentences
from vad.stages.extract import extract_chunk, open_file, survey_file
from vad.stages.footage import Footage
from vad.stages.history import History, recent_enough
from vad.stages.job import Job
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord

LINKED_SEGMENTS = 16  # Even of the shortest, they span a detector's context on both sides.


def is_scanned(record: VideoRecord) -> bool:
    """By any recipe: a watch with another does not go over old segments."""
    is_scored = any(scoring.settings for scoring in record.scorings.values())
    return is_scored or record.status == "unreadable" or bool(record.pruned)


class _Pass:
    """Of one recipe or model."""

    def __init__(self, job: Job, ledger: Ledger) -> None:
        self._job, self._ledger, self._backlog = job, ledger, Backlog(job, ledger)
        self._sentences = read_sentences(job, prepare_sentences(job))
        self._history: History | None = None
        self._age_s = 0.0
        # Video ids. The provisional ones join the history once their context is complete.
        self._latest: deque[str] = deque(maxlen=LINKED_SEGMENTS)
        self._provisional: list[str] = []
        # A history only grows, so each day another is replayed in spare moments to replace it.
        self._next: tuple[History, deque[Footage]] | None = None

    def is_done(self, record: VideoRecord) -> bool:
        scoring = record.scorings.get(self._job.recipe.name)
        return bool(scoring and scoring.settings)

    def read(self, record: VideoRecord) -> None:
        job, backlog = self._job, self._backlog
        for work in backlog.plan_short_files([record]):
            backlog.book(survey_file(job, work))
        backlog.announce_encoding(chunks := list(backlog.chunks([record], encodes=True)))
        for chunk in chunks:
            backlog.book(encode_chunk(job, extract_chunk(job, chunk)))

    def score(self, record: VideoRecord) -> None:
        """Score the segment, and again those just before it, whose last pictures it may confirm."""
        job, backlog = self._job, self._backlog
        if not backlog.is_ready_to_score(record):
            return
        if record.video_id not in self._provisional:
            self._provisional.append(record.video_id)
        if not self._next and (not self._history or self._age_s >= SCORE_ITEM_S):
            self._begin_replay(record)
        while not self._history:
            self.replay_one()
        if record.video_id not in self._latest:
            self._latest.append(record.video_id)
        latest = backlog.linked_footage(self._ledger[video_id] for video_id in self._latest)
        history = self._history
        for video in [video for video in latest if video.video_id in self._provisional]:
            is_final = latest[-1].ends - video.ends >= job.recipe.detector.context_s()
            if not is_final and history is self._history:
                history = history.fork()
            path = backlog.announce_timelines([self._ledger[video.video_id]])[video.video_id]
            backlog.book(score_video(job, video, path, self._sentences, history))
            if is_final:
                self._provisional.remove(video.video_id)
                self._age_s += video.extraction.duration_s
                if self._next:
                    self._next[1].append(video)

    def _begin_replay(self, record: VideoRecord) -> None:
        own = (other for other in self._ledger if other.place.camera == record.place.camera)
        so_far = (other for other in own if recording_order(other) <= recording_order(record))
        videos = self._backlog.linked_footage(sorted(so_far, key=recording_order))
        self._latest = deque((video.video_id for video in videos), LINKED_SEGMENTS)
        past = [video for video in videos if video.video_id not in self._provisional]
        remembered = recent_enough(past, self._job.recipe.detector.remembered_hours())
        self._next = History(self._job, self._sentences), deque(remembered)

    def replay_one(self) -> bool:
        """Whether there was anything to do."""
        if not self._next:
            return False
        history, videos = self._next
        if not videos:
            self._history, self._next, self._age_s = history, None, 0.0
        elif not self._ledger[(footage := videos.popleft()).video_id].is_forgotten:
            history.remember(footage)
        return True


class Scanner:
    def __init__(self, jobs: Sequence[Job], ledger: Ledger) -> None:
        self._store, self._ledger, self._backlog = jobs[0].store, ledger, Backlog(jobs[0], ledger)
        self._passes = [_Pass(job, ledger) for job in jobs]

    def scan(self, record: VideoRecord) -> None:
        """If it fails for a passing cause, the record is left `postponed`."""
        record.postponed = None
        self._place(record)
        if not record.header:
            self._backlog.book(open_file(file_work(record)))
        for each in self._passes:
            if not each.is_done(record):
                each.read(record)
                self._place(record)
                each.score(record)
        self._ledger.save()

    def _place(self, record: VideoRecord) -> None:
        """The zones are read each time, so that one drawn in the page holds at once."""
        placer = Placer(stored_cameras_file(self._store), self._store.zone, is_same_view)
        (record.place,) = placer.place([clues_of(record)])
        self._ledger.put(record)

    def use_spare_moment(self) -> bool:
        return any(each.replay_one() for each in self._passes)
