"""A ledger in memory, with no footage, whose work the tests commit as workers would have."""

from dataclasses import replace

import pytest

from vad.archive.placement import Place
from vad.fs.base import FileInfo
from vad.options import digest
from vad.recipe import load_recipe
from vad.scan.executor import InProcessExecutor
from vad.scan.steps import RunContext, ScanSteps
from vad.stages.graph import make_job
from vad.stages.tasks import Scored, Surveyed
from vad.store.extraction import ChunkRecord
from vad.store.ledger import Ledger
from vad.store.records import Origin, Scoring, VideoRecord
from vad.store.store import Store
from vad.video.spans import Chunk, ChunkPlan, Coverage, Header

KEPT_FRAMES = 5


class Planning:
    def __init__(self, folder):
        self.store = Store.open(str(folder), may_be_new=True)
        self.ledger = Ledger(self.store, is_dry_run=True)
        self.use()

    def use(self, *settings, recipe="default", has_source=True, only_decodes=False):
        """Plan with this recipe from now on."""
        self.job = make_job(self.store, load_recipe(recipe, ["objects=false", *settings]))
        context = RunContext(InProcessExecutor())
        steps = ScanSteps(self.job, self.ledger, context, lambda _: has_source, only_decodes)
        self.chunks, self.scores = steps.chunk_planner, steps.score_planner
        self.committer, self._graph = steps.committer, steps.graph

    def add(self, start=0.0, length_s=240.0, camera="gate"):
        """An opened file, cut every 240 s."""
        path = f"{camera}/{start}.mp4"
        place = Place(camera, camera, [(0.0, start)])
        file, header = FileInfo(path, 1, ""), Header(length_s, True, None, None, None)
        record = VideoRecord(digest(path), file, Origin("", ""), path, place, header=header)
        self.ledger.put(record)
        starts = list(range(0, int(length_s), 240))
        plan = ChunkPlan(list(map(Chunk, starts, [*starts[1:], None])), length_s)
        self.committer.commit(Surveyed(record.video_id, plan))
        return record

    def tables(self, keys):
        """The first table of each of these stages."""
        return [s.writes[0].name for s in self._graph.stages if s.key_in(self.job) in keys]

    def due(self, record):
        return {task.index: self.tables(task.due) for task in self.chunks.tasks([record])}

    def finish_chunks(self, record, indices=None, count=KEPT_FRAMES):
        tasks = [t for t in self.chunks.tasks([record]) if indices is None or t.index in indices]
        self.committer.announce_chunks(tasks)
        for task in tasks:
            found = ChunkRecord(Coverage(100, task.chunk.start_s + task.expected_s), KEPT_FRAMES)
            counts = dict.fromkeys(task.due - {self.job.keys["frames"]}, count)
            self.committer.commit(replace(task, record=found, counts=task.counts | counts))
        return record

    def finish_scoring(self, record):
        self.committer.announce_scoring(record)
        scoring = Scoring("", self.job.keys["timelines"], stage_keys=sorted(self.scores.keys))
        self.committer.commit(Scored(record.video_id, scoring))
        return record

    def scanned(self, *where, **more):
        return self.finish_scoring(self.finish_chunks(self.add(*where, **more)))


@pytest.fixture
def planning(tmp_path):
    return Planning(tmp_path)
