"""A worker's side of scoring: it takes a camera's videos through the camera stages, in order."""

import copy
from collections.abc import Container, Iterator, Mapping
from typing import Any, Self

import pyarrow as pa

from vad.errors import VadError
from vad.stages.base import CameraStage, VideoContext
from vad.stages.graph import Graph
from vad.stages.job import Job
from vad.stages.stored_video import StoredVideo
from vad.stages.tasks import CameraTask, RetryableFailure, Scored
from vad.stages.threshold import Threshold
from vad.store import paths, rows
from vad.store.records import Scoring
from vad.store.tables import FRAMES, TIMELINES, Table


def score_videos(job: Job, graph: Graph, task: CameraTask) -> list[Scored | RetryableFailure]:
    results: list[Scored | RetryableFailure] = []
    camera = CameraState(job, graph)
    try:
        for video in task.videos:
            due_keys = task.due.get(video.video_id, frozenset())
            camera.remember(video, task.remembered_by.get(video.video_id, set()) - due_keys)
            if video.video_id in task.due:
                results.append(camera.score(video, due_keys))
    except (VadError, FileNotFoundError) as error:
        cause = f"a file of the store is gone: {error}" if isinstance(error, OSError) else error
        done = {result.video_id for result in results}
        results += [RetryableFailure(other, str(cause)) for other in task.due if other not in done]
    return results


class CameraState:
    """What the camera stages have gathered from the videos that they were shown so far."""

    def __init__(self, job: Job, graph: Graph) -> None:
        self._job, self._graph = job, graph
        self._states: dict[str, Any] = {}  # By stage key.

    def fork(self) -> Self:
        """A copy that can be shown more videos without changing this one."""
        fork = copy.copy(self)
        fork._states = copy.deepcopy(self._states)
        return fork

    def remember(self, video: StoredVideo, keys: Container[str]) -> None:
        """Add a video to the past of the stages with these keys, without running them."""
        tables = _VideoTables(self._job, self._graph, video)
        for stage in self._graph.camera_stages:
            if stage.key_in(self._job) in keys:
                stage.remember(tables, self._context(stage, video))

    def score(self, video: StoredVideo, keys: Container[str]) -> Scored:
        """Run the stages with these keys on a video, and store their tables."""
        job, stages = self._job, self._graph.camera_stages
        tables = _VideoTables(job, self._graph, video)
        for stage in stages:
            if stage.key_in(job) in keys:
                self._run(stage, tables, video)
                for table in stage.writes:
                    path = tables.path(table)
                    job.store.write_table(path, tables[table.name], table.rows_per_group)
        (threshold,) = (stage for stage in stages if isinstance(stage, Threshold))
        scoring = Scoring(
            tables.path(TIMELINES),
            job.key(TIMELINES),
            threshold.bursts(tables, video),
            rows.times_digest(video.place),
            zones=video.place.zones_key,
            sampler=job.key(FRAMES),
            tables=self._graph.video_tables(),
            stage_keys=[stage.key_in(job) for stage in stages],
            has_objects=video.has_tracklets(job),
        )
        return Scored(video.video_id, scoring)

    def timeline(self, video: StoredVideo) -> pa.Table:
        """The video's timeline, made without storing anything."""
        tables = _VideoTables(self._job, self._graph, video)
        for stage in self._graph.camera_stages:
            self._run(stage, tables, video)
            if TIMELINES in stage.writes:
                break
        return tables[TIMELINES.name]

    def _run(self, stage: CameraStage, tables: "_VideoTables", video: StoredVideo) -> None:
        outputs = stage.declared_tables(stage.run(tables, self._context(stage, video)))
        for table in stage.writes:
            made = outputs[table.name]
            tables.made[table.name] = table.as_stored(made, video.video_id, self._job.recipe.name)

    def _context(self, stage: CameraStage, video: StoredVideo) -> VideoContext:
        if (key := stage.key_in(self._job)) not in self._states:
            self._states[key] = stage.initial_state(self._job)
        return VideoContext(self._job, video, self._states[key])


class _VideoTables(Mapping[str, pa.Table]):
    """One video's rows of each table, read from the store when they are first looked up."""

    def __init__(self, job: Job, graph: Graph, video: StoredVideo) -> None:
        self._job, self._graph, self._video = job, graph, video
        self.made: dict[str, pa.Table] = {}

    def __getitem__(self, name: str) -> pa.Table:
        if name not in self.made:
            table = self._graph.tables[name]
            if self._graph.writers[name].scope == "chunk":
                files = list(self._video.files(self._job, table).values())
            else:
                files = [self.path(table)]
            parts = [self._job.store.read_table(file) for file in files]
            self.made[name] = pa.concat_tables(parts) if parts else table.schema.empty_table()
        return self.made[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._graph.tables)

    def __len__(self) -> int:
        return len(self._graph.tables)

    def path(self, table: Table) -> str:
        """Where a camera stage's table lies."""
        recipe, video = self._job.recipe.name, self._video
        if table.is_partitioned:
            return paths.timeline(recipe, video.place, video.video_id)
        return paths.video_file(table.name, recipe, video.video_id)
