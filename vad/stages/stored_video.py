"""Reads back what was stored of one video, a chunk at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from vad.archive.placement import Place
from vad.detectors.base import ChunkFeatures, Embeddings, VideoInfo
from vad.events.zone_masks import ZoneMasks
from vad.motion.grid import Box, Motion
from vad.stages.job import Job
from vad.store import rows
from vad.store.extraction import Extraction
from vad.store.outputs import chunk_files
from vad.store.records import VideoRecord
from vad.store.tables import FEATURES, FRAMES, MOTION, VIEWS, Table

TIMES = ["time_s", "start_s", "end_s", "kept_for"]
MOST_VIEWS = 4


@dataclass(frozen=True)
class StoredVideo:
    """A video whose extraction is complete."""

    video_id: str
    extraction: Extraction
    place: Place
    generation: int = 0
    # The files that run on into it or from it, each with the step at which it starts in this one.
    neighbours: tuple[tuple[int, "StoredVideo"], ...] = ()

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
        """Signatures of a few of its pictures."""
        ends = [
            view for c in self.extraction.in_order for view in (c.first_view, c.last_view) if view
        ]
        return ends[:: max(1, len(ends) // MOST_VIEWS)]

    @property
    def opening(self) -> VideoInfo:
        is_dated = self.place.time_source not in (None, "container")
        return VideoInfo(self.extraction.duration_s, self.views, is_dated)

    def local_s(self, step_s: float) -> np.ndarray | None:
        if not self.place.anchors:
            return None
        unix, zone = (
            self.place.times_at(self.step_edges(step_s)[:-1]),
            ZoneInfo(self.place.timezone),
        )
        # Clocks change only on a quarter of an hour.
        quarters, which = np.unique(unix // 900 * 900, return_inverse=True)
        offsets = (datetime.fromtimestamp(quarter, zone).utcoffset() for quarter in quarters)
        return (
            unix + np.array([(offset or timedelta()).total_seconds() for offset in offsets])[which]
        )

    def step_edges(self, step_s: float) -> np.ndarray:
        """Where each step starts, and where the last one ends."""
        duration_s = self.extraction.duration_s
        count = max(1, int(np.ceil(duration_s / step_s - 1e-6)))
        return np.append(np.round(np.arange(count) * step_s, 6), duration_s)

    def watched_s(self, step_s: float) -> np.ndarray:
        """How much footage each step holds."""
        return self._outside(self.extraction.missing, step_s)

    def decoded_s(self, step_s: float) -> np.ndarray:
        """How much of each step was not skipped."""
        return self._outside(self.extraction.skipped, step_s)

    def _outside(self, spans: list[tuple[float, float]], step_s: float) -> np.ndarray:
        edges = self.step_edges(step_s)
        left_s = np.diff(edges)
        for start_s, end_s in spans:
            first, last = int(start_s / step_s), int(end_s / step_s) + 2
            left_s[first : last - 1] -= np.diff(np.clip(edges[first:last], start_s, end_s))
        return np.maximum(left_s, 0)

    def stretches(
        self, job: Job, read_features: Callable[[str], pa.Table] | None
    ) -> Iterator[ChunkFeatures]:
        """Its chunks. They hold pictures and glimpses only if given a reader of features."""
        step_s, zone_masks = job.recipe.step_s, ZoneMasks(self.place.zones)
        watched, local_s = self.watched_s(step_s), self.local_s(step_s)
        features, moving, views = (self.files(job, table) for table in (FEATURES, MOTION, VIEWS))
        for index, chunk in enumerate(self.extraction.plan.chunks):
            first = round(chunk.start_s / step_s)
            end = len(watched) if chunk.end_s is None else round(chunk.end_s / step_s)
            motion, boxes = Motion.none(), dict[int, Box]()
            if index in moving:
                motion, boxes = rows.motion_from(job.store.read_table(moving[index]), step_s)
            motion = motion.between(first, min(end, len(watched)))
            table, frame_stats, nearby = FEATURES.schema.empty_table(), [], []
            if read_features and index in features:
                table = read_features(features[index])
                nearby = list(
                    self._nearby_pictures(job, features[index], first, end, read_features)
                )
            if read_features and index in views:
                frame_stats = rows.frame_stats_from(
                    job.store.read_table(views[index]), step_s, first
                )
            yield ChunkFeatures(
                first_step=first,
                watched_s=watched[first:end],
                local_s=None if local_s is None else local_s[first:end],
                motion=motion.shifted(-first),
                region_mask=zone_masks.region_mask(motion, boxes),
                boxes={step - first: box for step, box in boxes.items()},
                pictures=rows.embeddings_from(table, step_s, rows.vectors_from(table)).shifted(
                    -first
                ),
                frame_stats=frame_stats,
                nearby_pictures=nearby,
            )

    def _nearby_pictures(
        self, job: Job, own_file: str, first: int, end: int, read: Callable[[str], pa.Table]
    ) -> Iterator[Embeddings]:
        """Those of other chunks that lie just around these steps, counted from `first`."""
        step_s, context_s = job.recipe.step_s, job.recipe.detector.context_s()
        for offset, video in ((0, self), *self.neighbours) if context_s else ():
            since_s = (first - offset - 1) * step_s - context_s
            until_s = (end - offset + 1) * step_s + context_s
            for index, file in video.files(job, FEATURES).items():
                chunk = video.extraction.plan.chunks[index]
                if file == own_file or chunk.start_s > until_s or (chunk.end_s or np.inf) < since_s:
                    continue
                first_row, end_row = np.searchsorted(read(file)["start_s"], [since_s, until_s])
                if len(table := read(file)[first_row:end_row]):
                    pictures = rows.embeddings_from(table, step_s, rows.vectors_from(table))
                    yield pictures.shifted(offset - first)

    def vectors(self, job: Job) -> "StoredVectors":
        return StoredVectors(job, list(self.files(job, FEATURES).values()))

    def pictures(self, job: Job) -> Embeddings:
        vectors = self.vectors(job)
        return rows.embeddings_from(vectors.times, job.recipe.step_s, vectors)

    def files(self, job: Job, table: Table) -> dict[int, str]:
        """By chunk, the files of one of the job's chunk tables."""
        return chunk_files(self.video_id, self.extraction, table.name, job.key(table))


class StoredVectors:
    """`Rows` that hold no more than two chunks at once."""

    def __init__(self, job: Job, files: list[str]) -> None:
        self._read = lru_cache(maxsize=2)(job.store.read_table)
        self._files = files
        tables = [self._read(file).select(TIMES) for file in files]
        self.times = pa.concat_tables([FEATURES.schema.empty_table().select(TIMES), *tables])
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
