"""The steps of a scan: open files, take their chunks through the stages, and score them.

A batch run, `watch` and the dry run all take their steps from here.
"""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial

from vad.catalog.supersede import schedule_reread
from vad.progress import Progress
from vad.scan import estimate
from vad.scan.commit import Committer
from vad.scan.executor import Executor, Operator, Workload
from vad.scan.planner import ChunkPlanner
from vad.scan.run_videos import RunVideos
from vad.scan.score_planner import ScorePlanner
from vad.scan.waves import with_threads
from vad.stages.base import ChunkStage, Resources, Stage
from vad.stages.camera_worker import score_videos
from vad.stages.chunk_worker import decode_chunk, process_chunks
from vad.stages.file_worker import open_file, read_first_view, survey_file
from vad.stages.graph import Graph
from vad.stages.job import Job
from vad.stages.tasks import ChunkTask, FileTask, Opened, PermanentFailure, Result, Scored, Surveyed
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord

FILES_PER_BATCH = 200
SURVEY_BATCH_BYTES = 2**30
SCORED_VIDEOS_PER_BATCH = 100
FILE_OVERHEAD_S = 1.0
SCORING_SHARE = 0.01  # Of the work of scanning the same footage, generously.

log = logging.getLogger(__name__)


@dataclass
class RunContext:
    """What the jobs of one run share."""

    executor: Executor
    progress: Progress = field(default_factory=Progress)
    timing: Callable[[str], AbstractContextManager[object]] = nullcontext
    prepares_stages: bool = True  # A dry run loads no model.
    run_id: str | None = None  # Of its row in `runs`, if it has one.
    _prepared: set[str] = field(default_factory=set)

    def prepare(self, job: Job, stages: Sequence[Stage]) -> None:
        """Have each stage fetch and check what it needs, once in a run."""
        for stage in stages:
            if self.prepares_stages and stage.key_in(job) not in self._prepared:
                stage.prepare(job, self.progress.say)
                self._prepared.add(stage.key_in(job))


class ScanSteps:
    """Each step asks a planner for tasks, gives them to the executor and commits the results."""

    def __init__(
        self,
        job: Job,
        ledger: Ledger,
        context: RunContext,
        has_source: Callable[[VideoRecord], bool],
        only_decodes: bool = False,
    ) -> None:
        self._job, self._ledger, self._context = job, ledger, context
        self.graph = graph = Graph(job.recipe)
        self.chunk_planner = ChunkPlanner(job, graph, ledger, has_source, only_decodes)
        self.score_planner = ScorePlanner(job, graph, ledger, self.chunk_planner)
        self.committer = Committer(job, graph, ledger, context.run_id)

    def start(self, stages: Sequence[Stage], files: int, footage_s: float) -> None:
        """Get these chunk stages, and the executor, ready for this much work."""
        on_gpu = (_resources(group).uses_gpu for group in _by_operator(stages))
        with self._context.timing("start"):
            self._context.prepare(self._job, stages)
            self._context.executor.start(Workload(files, footage_s, *on_gpu))

    def inspect(
        self,
        run_videos: RunVideos,
        sample: Callable[[list[VideoRecord]], list[VideoRecord]] = list,
    ) -> None:
        """Open the files that may be wanted, or a `sample` of them, and settle cameras and times.

        A header gives a file's length and time. A first frame shows whether a sub-stream has the
        same view as the main stream.
        """
        again = run_videos.to_read_again()
        tasks = dict(again)
        for record in sample(run_videos.unopened()):
            record.postponed, record.fps = None, run_videos.request.fps or record.fps
            self._ledger.put(record)
            tasks.setdefault(record.video_id, FileTask.of(record))
        for result in self._map_files("Opening", list(tasks.values()), open_file, run_videos):
            if isinstance(result, Opened | PermanentFailure) and result.video_id in again:
                record, task = self._ledger[result.video_id], again[result.video_id]
                duration_s = result.header.duration_s if isinstance(result, Opened) else None
                if record.holds_footage and not run_videos.is_selected(record, duration_s):
                    continue
                schedule_reread(self._ledger, record, task.file, task.fps)
            self.committer.commit(result)
        streams = list(map(FileTask.of, run_videos.lacking_a_view()))
        for result in self._map_files("Comparing streams", streams, read_first_view, run_videos):
            self.committer.commit(result)

    def _map_files(
        self,
        title: str,
        tasks: list[FileTask],
        read: Callable[[FileTask], Result],
        run_videos: RunVideos,
    ) -> Iterator[Result]:
        if not tasks:
            return
        executor, progress = self._context.executor, self._context.progress
        self.start(self.chunk_planner.stages, len(tasks), 0.0)
        progress.begin(title, len(tasks), "files")
        with self._context.timing("open"):
            for result in executor.map(tasks, [Operator(read)], lambda _: 1, FILES_PER_BATCH):
                yield result
                progress.advance(1)
            run_videos.place()

    def process_chunks(self, records: Sequence[VideoRecord], expected_s: float = 0.0) -> float:
        """Run the stages that these videos' chunks lack, and return the seconds that were decoded.

        `expected_s` is what the progress bar allowed for them.
        """
        job, graph, executor = self._job, self.graph, self._context.executor
        self._plan_chunks(records)
        tasks = with_threads(self.chunk_planner.tasks(records), executor)
        self._context.progress.revise(sum(task.expected_s for task in tasks) - expected_s)
        self.committer.announce_chunks(tasks)
        due = {key for task in tasks for key in task.due}
        decoding, others = _by_operator([s for s in graph.stages if s.key_in(job) in due])
        operators = [Operator(partial(decode_chunk, job, graph), _resources(decoding))]
        if others:
            process = partial(process_chunks, job, graph)
            operators.append(Operator(process, _resources(others), takes_batches=True))
        decoded_s = 0.0
        for task in executor.map(tasks, operators, _cost_s, graph.decode.cut_every_s):
            self.committer.commit(task)
            log.debug("%s: chunk %d: %s", task.video.file.uri, task.index, task.failure or "done")
            if graph.decode.key_in(job) in task.due:
                decoded_s += _decoded_s(task)
            self._context.progress.advance(task.expected_s)
            estimate.check_room(job.store)
        return decoded_s

    def _plan_chunks(self, records: Sequence[VideoRecord]) -> None:
        """Settle where each file is cut. A long one is surveyed by a worker for that."""
        long_files = []
        for record in filter(self.chunk_planner.needs_cut_points, records):
            if plan := self.chunk_planner.plan_without_survey(record):
                self.committer.commit(Surveyed(record.video_id, plan))
            else:
                long_files.append(FileTask.of(record))
        survey = [Operator(partial(survey_file, self.graph.decode))]
        for result in self._context.executor.map(
            long_files, survey, lambda task: task.file.size, SURVEY_BATCH_BYTES
        ):
            self.committer.commit(result)

    def score(self, records: Sequence[VideoRecord], may_reuse: Collection[str]) -> set[str]:
        """Run the camera stages on those of these videos that are ready, and return their ids.

        Videos whose ids are in `may_reuse` skip the stages whose stored output still holds.
        """
        planner, executor, due = self.score_planner, self._context.executor, {}
        for record in filter(planner.is_ready, records):
            reused = planner.reusable_keys(record) if record.video_id in may_reuse else frozenset()
            due[record.video_id] = planner.keys - reused
        if not due:
            return set()
        tasks = planner.tasks(due)
        footage_s = sum(video.extraction.duration_s for task in tasks for video in task.videos)
        self._context.prepare(self._job, self.graph.camera_stages)
        executor.start(Workload(len(due), SCORING_SHARE * footage_s))
        for video_id, keys in due.items():
            self.committer.announce_scoring(self._ledger[video_id], keys != planner.keys)
        self._ledger.save()
        score, scored = [Operator(partial(score_videos, self._job, self.graph))], set()
        for results in executor.map(tasks, score, lambda t: len(t.videos), SCORED_VIDEOS_PER_BATCH):
            for result in results:
                self.committer.commit(result)
                if isinstance(result, Scored):
                    scored.add(result.video_id)
        return scored


def _by_operator(stages: Sequence[Stage]) -> tuple[list[Stage], list[Stage]]:
    """The stages that run while a chunk is decoded, and those that then read its stored tables."""
    decoding = [stage for stage in stages if not isinstance(stage, ChunkStage)]
    return decoding, [stage for stage in stages if isinstance(stage, ChunkStage)]


def _resources(stages: Sequence[Stage]) -> Resources:
    """What one worker needs to run all of these stages."""
    each = [stage.resources() for stage in stages]
    return Resources(any(r.uses_gpu for r in each), sum(r.memory_bytes for r in each))


def _cost_s(task: ChunkTask) -> float:
    return task.expected_s + FILE_OVERHEAD_S


def _decoded_s(task: ChunkTask) -> float:
    if not task.record or not (coverage := task.record.coverage).frame_count:
        return 0.0
    missing_s = sum(end_s - start_s for start_s, end_s in coverage.missing)
    return coverage.end_s - task.chunk.start_s - missing_s
