"""Lays labels over the videos and frames of a store."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vad.errors import InputError, VadError
from vad.stages.job import Job
from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.store import Store
from vad.training.labels.reading import check_both_kinds, read_labels
from vad.training.labels.records import Labelled, Labels, Video
from vad.training.segments import Segment, by_spans, whole_video


@dataclass(frozen=True)
class LabelRequest:
    files: Sequence[str] = ()  # With none, the labels are the class folders.
    normal: Sequence[str] = ()
    skip_unknown: bool = False

    def read(self, store: Store, ledger: Ledger) -> Labels:
        if not (videos := [_video(record) for record in ledger if record.is_wanted]):
            raise InputError(f"{store.root}: holds no videos; run `vad extract` first")
        labels = read_labels(self.files, videos, self.normal, self.skip_unknown)
        if not labels.videos:
            raise InputError(f"{labels.origin}: no labelled video can be used. {labels.notes[-1]}")
        check_both_kinds(labels)
        return labels


def _video(record: VideoRecord) -> Video:
    identity = record.video_id, record.path, record.file.uri, record.content or record.video_id
    if record.status == "unreadable":
        return Video(*identity, problem=f"unreadable: {record.error}")
    if not (reading := record.reading):
        return Video(*identity, problem="its extraction is not finished")
    seen_s = max(reading.duration_s - reading.missing_s, 1e-6)
    return Video(*identity, reading.duration_s, reading.frame_count / seen_s)


@dataclass(frozen=True)
class FrameShelf:
    """Finds stored frames by their place in their video."""

    store: Store
    sampler: str
    chunk_ends: dict[str, list[int]]  # By video: the frames so far, at the end of each chunk.

    @classmethod
    def of(cls, job: Job, ledger: Ledger, videos: Sequence[Labelled]) -> "FrameShelf":
        ends = {}
        for video in (labelled.video for labelled in videos):
            extraction = ledger[video.video_id].extractions.get(job.keys.sampler)
            if not extraction or not extraction.is_complete:
                raise InputError(lacks_frames(job, f"no frames of {video.path}"))
            ends[video.video_id] = np.cumsum([c.kept_frames for c in extraction.in_order]).tolist()
        return cls(job.store, job.keys.sampler, ends)

    def read(self, video_id: str, frames: Sequence[int], column: str = "jpeg") -> list:
        """`frames` are in order."""
        ends, places = self.chunk_ends[video_id], np.array(frames)
        chunks, cells = np.searchsorted(ends, places, side="right"), []
        for index in np.unique(chunks).tolist():
            rows = places[chunks == index] - (ends[index - 1] if index else 0)
            path = paths.chunk("frames", self.sampler, video_id, index)
            try:
                cells += self.store.read_cells(path, column, rows.tolist())
            except FileNotFoundError as error:
                raise VadError(f"{self.store.uri(path)}: is gone from the store") from error
        return cells

    def segments(self, video: Labelled, classes: list[str], window_s: float) -> list[Segment]:
        video_id = video.video.video_id
        count = self.chunk_ends[video_id][-1]
        if not video.spans:
            return whole_video(video, classes, count)
        times_s = np.array(self.read(video_id, range(count), "time_s"))
        return by_spans(video, classes, times_s, window_s)


def lacks_frames(job: Job, what: str = "no frames") -> str:
    if not job.models:
        advice = "run `vad extract` with the same --recipe and --set"
        return f"{job.store.root}: holds {what} made with this recipe's sampler settings; {advice}"
    return (
        f"{job.store.root}: holds {what} made with the sampler settings that the model "
        f"{job.recipe.name} needs; run `vad extract SOURCE STORE --model {job.models[0]}`"
    )
