"""Reads back what was stored of one video, a chunk at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from vad.archive.placement import Place
from vad.detectors.base import ChunkFeatures, Embeddings, VideoFeatures
from vad.events.zone_masks import ZoneMasks
from vad.motion.grid import Box, Motion
from vad.objects.cells import object_cells
from vad.stages.job import Job
from vad.stages.objects.rows import tracklets_from
from vad.store import rows
from vad.store.extraction import Extraction
from vad.store.outputs import chunk_files
from vad.store.records import VideoRecord
from vad.store.tables import FEATURES, FRAMES, MOTION, TRACKLETS, VIEWS, Table

TIME_COLUMNS = ["time_s", "start_s", "end_s", "kept_for"]
SAMPLED_VIEWS = 4  # A long video gives from this many view signatures to twice as many.
QUARTER_HOUR_S = 900

ReadTable = Callable[[str], pa.Table]


@dataclass(frozen=True)
class StoredVideo:
    """A video whose extraction is complete."""

    video_id: str
    extraction: Extraction
    place: Place
    generation: int = 0
    # The files just before and after it, each with its first step counted from this one's start.
    neighbours: tuple[tuple[int, "StoredVideo"], ...] = ()
    # The file in which the recording carries on, with its start in seconds from this one's.
    successor: "tuple[float, StoredVideo] | None" = None

    @classmethod
    def of(cls, job: Job, record: VideoRecord) -> "StoredVideo":
        extraction = record.extractions[job.key(FRAMES)]
        return cls(record.video_id, extraction, record.place, record.generation)

    @property
    def ends(self) -> float:
        """The Unix time at which a dated video ends."""
        return self.place.time_at(self.extraction.duration_s)

    @property
    def views(self) -> list[str]:
        """The view signatures of a few frames, spread over the video."""
        chunks = self.extraction.in_order
        views = [view for chunk in chunks for view in (chunk.first_view, chunk.last_view) if view]
        return views[:: max(1, len(views) // SAMPLED_VIEWS)]

    def local_s(self, step_s: float) -> np.ndarray | None:
        """Each step's start by the camera's clock, in seconds from 1970, or None if undated."""
        if not self.place.anchors:
            return None
        unix = self.place.times_at(self.step_edges(step_s)[:-1])
        zone = ZoneInfo(self.place.timezone)
        # A time zone's offset changes only on a quarter of an hour.
        quarters, which = np.unique(unix // QUARTER_HOUR_S * QUARTER_HOUR_S, return_inverse=True)
        offsets = (datetime.fromtimestamp(quarter, zone).utcoffset() for quarter in quarters)
        offsets_s = np.array([(offset or timedelta()).total_seconds() for offset in offsets])
        return unix + offsets_s[which]

    def step_edges(self, step_s: float) -> np.ndarray:
        """The second at which each step starts, followed by that at which the last one ends."""
        duration_s = self.extraction.duration_s
        count = max(1, int(np.ceil(duration_s / step_s - 1e-6)))
        return np.append(np.round(np.arange(count) * step_s, 6), duration_s)

    def watched_s(self, step_s: float) -> np.ndarray:
        """The seconds of footage in each step."""
        return self._seconds_outside(self.extraction.missing, step_s)

    def decoded_s(self, step_s: float) -> np.ndarray:
        """The seconds of each step that the decoder did not skip."""
        return self._seconds_outside(self.extraction.skipped, step_s)

    def _seconds_outside(self, spans: list[tuple[float, float]], step_s: float) -> np.ndarray:
        edges = self.step_edges(step_s)
        left_s = np.diff(edges)
        for start_s, end_s in spans:
            first, last = int(start_s / step_s), int(end_s / step_s) + 2
            left_s[first : last - 1] -= np.diff(np.clip(edges[first:last], start_s, end_s))
        return np.maximum(left_s, 0)

    def has_tracklets(self, job: Job) -> bool:
        """Whether the job has searched it for objects. It cannot search a pruned video."""
        return TRACKLETS.name in job.keys and self.extraction.has_finished(job.key(TRACKLETS))

    def has_every_mover(self, job: Job) -> bool:
        """Whether its tracklets came from its source, and so include the unknown objects."""
        return self.has_tracklets(job) and not self.extraction.fallbacks.get(job.key(TRACKLETS))

    def features(self, job: Job, read_embeddings: ReadTable) -> VideoFeatures:
        """The video as a detector reads it. `read_embeddings` may cache the files that it reads."""
        return VideoFeatures(
            duration_s=self.extraction.duration_s,
            views=self.views,
            is_dated=self.place.time_source not in (None, "container"),
            chunks=lambda: self._full_chunks(job, read_embeddings),
        )

    def motion_chunks(self, job: Job) -> Iterator[ChunkFeatures]:
        """Its chunks in order, with their motion but no embeddings or frame statistics."""
        step_s, zone_masks = job.recipe.step_s, ZoneMasks(self.place.zones)
        watched_s, local_s = self.watched_s(step_s), self.local_s(step_s)
        files = self.files(job, MOTION)
        no_embeddings = _embeddings_in(FEATURES.schema.empty_table(), step_s)
        for index in range(len(self.extraction.plan.chunks)):
            first, end = self._steps_of_chunk(index, step_s, len(watched_s))
            motion, boxes = Motion.none(), dict[int, Box]()
            if index in files:
                motion, boxes = rows.motion_from(job.store.read_table(files[index]), step_s)
            motion = motion.between(first, min(end, len(watched_s)))
            yield ChunkFeatures(
                first_step=first,
                watched_s=watched_s[first:end],
                local_s=None if local_s is None else local_s[first:end],
                motion=motion.shifted(-first),
                region_mask=zone_masks.region_mask(motion, boxes),
                boxes={step - first: box for step, box in boxes.items()},
                embeddings=no_embeddings,
                frame_stats=[],
            )

    def _full_chunks(self, job: Job, read_embeddings: ReadTable) -> Iterator[ChunkFeatures]:
        step_s = job.recipe.step_s
        step_count = len(self.step_edges(step_s)) - 1
        embedding_files, stats_files = self.files(job, FEATURES), self.files(job, VIEWS)
        has_every_mover = self.has_every_mover(job)
        tracklet_files = self.files(job, TRACKLETS) if has_every_mover else {}
        for index, chunk in enumerate(self.motion_chunks(job)):
            first, end = self._steps_of_chunk(index, step_s, step_count)
            if file := embedding_files.get(index):
                own = _embeddings_in(read_embeddings(file), step_s).shifted(-first)
                nearby = list(self._nearby_embeddings(job, file, first, end, read_embeddings))
                chunk = replace(chunk, embeddings=own, nearby_embeddings=nearby)
            if file := stats_files.get(index):
                frame_stats = rows.frame_stats_from(job.store.read_table(file), step_s, first)
                chunk = replace(chunk, frame_stats=frame_stats)
            if len(chunk.motion.step) and has_every_mover:
                tracklets = []
                if file := tracklet_files.get(index):
                    tracklets = tracklets_from(job.store.read_table(file))
                cells = object_cells(tracklets, (first + chunk.motion.step) * step_s, step_s)
                chunk = replace(chunk, objects=cells)
            yield chunk

    def _steps_of_chunk(self, index: int, step_s: float, step_count: int) -> tuple[int, int]:
        """A chunk's first step, and the step after its last."""
        chunk = self.extraction.plan.chunks[index]
        end = step_count if chunk.end_s is None else round(chunk.end_s / step_s)
        return round(chunk.start_s / step_s), end

    def _nearby_embeddings(
        self, job: Job, own_file: str, first: int, end: int, read: ReadTable
    ) -> Iterator[Embeddings]:
        """Other chunks' embeddings just before and after these steps, counted from `first`."""
        step_s, context_s = job.recipe.step_s, job.recipe.detector.context_s()
        if not context_s:
            return
        for offset, video in ((0, self), *self.neighbours):
            since_s = (first - offset - 1) * step_s - context_s
            until_s = (end - offset + 1) * step_s + context_s
            for index, file in video.files(job, FEATURES).items():
                chunk = video.extraction.plan.chunks[index]
                if file == own_file or chunk.start_s > until_s or (chunk.end_s or np.inf) < since_s:
                    continue
                table = read(file)
                first_row, end_row = np.searchsorted(table["start_s"], [since_s, until_s])
                if first_row < end_row:
                    yield _embeddings_in(table[first_row:end_row], step_s).shifted(offset - first)

    def vectors(self, job: Job) -> "StoredVectors":
        return StoredVectors(job, list(self.files(job, FEATURES).values()))

    def embeddings(self, job: Job) -> Embeddings:
        """All its embeddings. Their vectors are read from the store as they are sliced."""
        vectors = self.vectors(job)
        return rows.embeddings_from(vectors.times, job.recipe.step_s, vectors)

    def files(self, job: Job, table: Table) -> dict[int, str]:
        """The file that holds each chunk's rows of one of the job's tables, by chunk index."""
        return chunk_files(self.video_id, self.extraction, table.name, job.key(table))


class StoredVectors:
    """A video's embedding vectors as `Rows`, with at most two chunks of them in memory."""

    def __init__(self, job: Job, files: list[str]) -> None:
        self._read = lru_cache(maxsize=2)(job.store.read_table)
        self._files = files
        tables = [self._read(file).select(TIME_COLUMNS) for file in files]
        self.times = pa.concat_tables([FEATURES.schema.empty_table().select(TIME_COLUMNS), *tables])
        self._starts = np.cumsum([0, *map(len, tables)])

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, wanted: slice) -> np.ndarray:
        first, end, _ = wanted.indices(len(self))
        parts = [
            rows.vectors_from(self._read(file))[max(0, first - start) : end - start]
            for file, start, stop in zip(self._files, self._starts, self._starts[1:], strict=False)
            if start < end and first < stop
        ]
        return np.concatenate(parts) if parts else np.zeros((0, 0), np.float32)


def _embeddings_in(table: pa.Table, step_s: float) -> Embeddings:
    return rows.embeddings_from(table, step_s, rows.vectors_from(table))
