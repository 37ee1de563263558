"""Works out from the ledger which chunks still lack which stages. It changes nothing."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from vad.stages.base import ChunkStage, FrameStage, Stage
from vad.stages.graph import Graph
from vad.stages.job import Job
from vad.stages.stored_video import StoredVideo
from vad.stages.tasks import ChunkTask, FileTask
from vad.store.extraction import Extraction
from vad.store.records import VideoRecord
from vad.video.spans import ChunkPlan

MANY_CLIPS = 12


class _Lacking(NamedTuple):
    """The keys of the stages that a chunk lacks."""

    due: set[str]
    blocked: set[str]  # These need a source that is not at hand, or read from a stage that does.


class ChunkPlanner:
    """Compares each video's record with the recipe's chunk stages, and makes tasks of the gap."""

    def __init__(
        self,
        job: Job,
        graph: Graph,
        records: Iterable[VideoRecord],
        has_source: Callable[[VideoRecord], bool],
        only_decodes: bool = False,
    ) -> None:
        """`records` is the ledger. `has_source` says whether this run can read a video's file."""
        self._job, self._graph, self._records = job, graph, records
        self._has_source, self._decode_key = has_source, graph.decode.key_in(job)
        self._stages: list[FrameStage | ChunkStage] = [*graph.frame_stages]
        if not only_decodes:
            self._stages += graph.chunk_stages
        self.stages: tuple[Stage, ...] = (graph.decode, *self._stages)  # What a new file needs.
        self._frame_keys = {stage.key_in(job) for stage in graph.frame_stages}
        inputs = graph.inputs_of(graph.camera_stages)
        chunk_tables = (name for name in inputs if graph.writers[name].scope == "chunk")
        # The stages, besides decoding, that a video must have finished before it can be scored.
        self.scoring_inputs = {job.keys[name] for name in chunk_tables} - {self._decode_key}
        # By stage key, those of its required inputs and of its optional ones.
        self._inputs = {
            stage.key_in(job): (_keys(job, stage.reads), _keys(job, stage.optional_reads))
            for stage in graph.stages
        }
        self.fallback_keys = {key for key, (_, optional) in self._inputs.items() if optional}
        required = {key for keys, _ in self._inputs.values() for key in keys}
        optional = {key for _, keys in self._inputs.values() for key in keys}
        self._required_frame_keys = self._frame_keys - (optional - required)

    def needs_decoding(self, record: VideoRecord) -> bool:
        """Whether this run has to read the video's file."""
        if not record.header or record.status == "unreadable" or record.pruned:
            return False
        return self._has_source(record) and not self.is_decoded(record)

    def is_decoded(self, record: VideoRecord) -> bool:
        """Whether every stage that reads the source has done the whole video."""
        extraction = record.extractions.get(self._decode_key)
        if not extraction or not extraction.is_complete:
            return False
        return all(map(extraction.has_finished, self._frame_keys))

    def lacks_extraction(self, record: VideoRecord) -> bool:
        """Whether the video cannot be finished until its source has been read."""
        video = self.stored_video(record)
        return not video or not all(map(video.extraction.has_finished, self._required_frame_keys))

    def has_fallback_output(self, record: VideoRecord) -> bool:
        """Whether a stage did any of the video's chunks without its optional inputs."""
        extraction = record.extractions.get(self._decode_key)
        return extraction is not None and not self.fallback_keys.isdisjoint(extraction.fallbacks)

    def was_pruned_too_soon(self, record: VideoRecord) -> bool:
        """Whether the video is scored with no rows of a stage, for lack of its pruned pictures."""
        if not record.pruned or not (video := self.stored_video(record)):
            return False
        return not all(map(video.extraction.has_finished, self.scoring_inputs))

    def needs_processing(self, record: VideoRecord) -> bool:
        """Whether a decoded video has a chunk on which this run can run a stage."""
        if record.pruned or not (video := self.stored_video(record)):
            return False
        return any(self._lacking(record, index).due for index in video.extraction.chunks)

    def due_stages(self, record: VideoRecord) -> list[Stage]:
        """The stages that this run would run on any of a video's chunks."""
        if not (extraction := record.extractions.get(self._decode_key)):
            return list(self.stages)
        chunks = range(len(extraction.plan.chunks))
        due = {key for index in chunks for key in self._lacking(record, index).due}
        return [stage for stage in self.stages if stage.key_in(self._job) in due]

    def has_scoring_inputs(self, record: VideoRecord) -> bool:
        """Whether all that the camera stages read of a video is stored."""
        if not (video := self.stored_video(record)):
            return False
        lacking = (keys for i in video.extraction.chunks for keys in self._lacking(record, i))
        return bool(record.pruned) or all(map(self.scoring_inputs.isdisjoint, lacking))

    def stored_video(self, record: VideoRecord) -> StoredVideo | None:
        """The video, if it is decoded and pruning has left enough of it to score."""
        extraction = record.extractions.get(self._decode_key)
        if not extraction or not extraction.is_complete or not extraction.frame_count:
            return None
        if record.is_forgotten:
            return None
        if record.pruned and not all(self._will_do(extraction, k) for k in self.scoring_inputs):
            return None
        return StoredVideo.of(self._job, record)

    def _will_do(self, pruned: Extraction, key: str) -> bool:
        """Whether a pruned video can be scored with what it has of the stage with this key.

        A stage with optional inputs may be missing, unless the video has its tables from other
        settings. Scoring it again would then lose the results that rest on those.
        """
        if pruned.has_finished(key):
            return True
        if key not in self.fallback_keys:
            return False
        tables = {name for name, its_key in self._job.keys.items() if its_key == key}
        finished = filter(pruned.has_finished, pruned.derived)
        return all(tables.isdisjoint(pruned.tables_of(other)) for other in finished)

    def needs_cut_points(self, record: VideoRecord) -> bool:
        """Whether it is not yet known where to cut an opened file."""
        return bool(record.header) and self._decode_key not in record.extractions

    def plan_without_survey(self, record: VideoRecord) -> ChunkPlan | None:
        """The plan of a file that is short enough to be one chunk."""
        assert record.header
        return ChunkPlan.in_one_piece(
            record.header, record.file.size, self._graph.decode.cut_every_s
        )

    def tasks(self, records: Iterable[VideoRecord]) -> Iterator[ChunkTask]:
        """A task for each chunk of these videos that lacks a stage which this run can run."""
        clips = Counter(r.place.camera for r in self._records if self._clips_per_period(r) > 1)
        for record in records:
            if not (extraction := record.extractions.get(self._decode_key)):
                continue
            # Every file keeps a still frame of its view. Of a camera's many short clips,
            # only enough are embedded to give about one still frame for each period.
            every = (
                self._clips_per_period(record) if clips[record.place.camera] >= MANY_CLIPS else 1
            )
            for index, chunk in enumerate(extraction.plan.chunks):
                if due := self._lacking(record, index).due:
                    yield ChunkTask(
                        FileTask.of(record),
                        index,
                        chunk,
                        expected_s=(chunk.end_s or extraction.plan.expected_s) - chunk.start_s,
                        due=frozenset(due),
                        record=extraction.chunks.get(index),
                        counts={
                            k: n for k, n in _counts(extraction, index).items() if k not in due
                        },
                        may_skip_still_frames=int(record.video_id, 16) % every != 0,
                    )

    def _lacking(self, record: VideoRecord, index: int) -> _Lacking:
        extraction = record.extractions[self._decode_key]
        chunk, counts = extraction.chunks.get(index), _counts(extraction, index)
        due: set[str] = set() if chunk else {self._decode_key}
        blocked: set[str] = set()
        for stage in self._stages:
            key = stage.key_in(self._job)
            inputs, optional = self._inputs[key]
            can_do_better = index in extraction.fallbacks.get(key, ()) and not optional & blocked
            is_outdated = can_do_better or (inputs | optional) & due
            if chunk and key in counts and stage.is_enough(counts[key], chunk) and not is_outdated:
                continue
            lacks_source = key in self._frame_keys and not self._has_source(record)
            (blocked if lacks_source or inputs & blocked else due).add(key)
        return _Lacking(due, blocked)

    def _clips_per_period(self, record: VideoRecord) -> int:
        duration_s = record.header.duration_s if record.header else None
        return max(1, round(self._job.recipe.sampler.period_s / duration_s)) if duration_s else 1


def _keys(job: Job, tables: Iterable[str]) -> set[str]:
    return {job.keys[name] for name in tables}


def _counts(extraction: Extraction, index: int) -> dict[str, int]:
    return {key: chunks[index] for key, chunks in extraction.derived.items() if index in chunks}
