"""Lays labels over the videos and frames of a store."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from vad.errors import InputError, VadError
from vad.labels.normal_footage import in_normal_folders
from vad.labels.reading import check_both_kinds, read_labels
from vad.labels.records import Labelled, Labels, Video
from vad.labels.regions import Regions, labels_from_masks, read_boxes, read_masks
from vad.registry.samplers import lacks_frames
from vad.stages.job import Job
from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.store import Store
from vad.store.tables import FRAMES
from vad.training.segments import Segment, segments_of


@dataclass(frozen=True)
class LabelRequest:
    files: Sequence[str] = ()  # With none, the labels are the class folders.
    normal: Sequence[str] = ()
    skip_unknown: bool = False
    boxes: str | None = None
    masks: str | None = None

    def read(self, store: Store, ledger: Ledger, encoders: Sequence[str] = ()) -> Labels:
        """`encoders` are those whose vectors will do in place of pruned pictures."""
        videos = _videos(store, ledger, encoders)
        if self.boxes and not self.files:
            raise InputError("--boxes: needs --labels too, which say what is normal")
        if self.masks and not self.files:
            labels = labels_from_masks(self.regions(store, ledger), videos, self.masks)
        else:
            labels = read_labels(self.files, videos, self.normal, self.skip_unknown)
        check_both_kinds(_usable(labels))
        return labels

    def read_normal(self, store: Store, ledger: Ledger) -> Labels:
        """For a recipe that needs no incidents."""
        videos = _videos(store, ledger)
        if not self.files:
            return _usable(in_normal_folders(videos, self.normal))
        return _usable(read_labels(self.files, videos, self.normal, self.skip_unknown))

    def regions(self, store: Store, ledger: Ledger) -> Regions:
        if self.boxes and self.masks:
            raise InputError("give --boxes or --masks, not both")
        if self.masks:
            return read_masks(self.masks, _videos(store, ledger), self.skip_unknown)
        return (
            read_boxes(self.boxes, _videos(store, ledger), self.skip_unknown) if self.boxes else {}
        )


def _videos(store: Store, ledger: Ledger, encoders: Sequence[str] = ()) -> list[Video]:
    # A label names a path, and so speaks of the footage that is there now.
    named = (record for record in ledger if record.is_wanted and not record.is_replaced)
    if not (videos := [video_of(record, encoders) for record in named]):
        raise InputError(f"{store.root}: holds no videos; run `vad extract` first")
    return videos


def _usable(labels: Labels) -> Labels:
    if not labels.videos:
        raise InputError(f"{labels.origin}: no labelled video can be used. {labels.notes[-1]}")
    return labels


def video_of(record: VideoRecord, encoders: Sequence[str]) -> Video:
    identity = record.video_id, record.path, record.file.uri, record.content or record.video_id
    if record.status == "unreadable":
        return Video(*identity, problem=f"unreadable: {record.error}")
    if record.pruned and not (encoders and all(map(record.has_finished, encoders))):
        return Video(*identity, problem="its pictures were pruned")
    if not (reading := record.reading):
        return Video(*identity, problem="its extraction is not finished")
    seen_s = max(reading.watched_s, 1e-6)
    size = next(filter(None, (chunk.picture_size for chunk in reading.in_order)), None)
    return Video(*identity, reading.duration_s, reading.frame_count / seen_s, size=size)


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
            extraction = ledger[video.video_id].extractions.get(job.key(FRAMES))
            if not extraction or not extraction.is_complete:
                raise InputError(lacks_frames(job, f"no frames of {video.path}"))
            ends[video.video_id] = np.cumsum([c.kept_frames for c in extraction.in_order]).tolist()
        return cls(job.store, job.key(FRAMES), ends)

    def read(self, video_id: str, frames: Sequence[int], column: str = "jpeg") -> list:
        """`frames` are in order."""
        ends, places = self.chunk_ends[video_id], np.array(frames)
        chunks, cells = np.searchsorted(ends, places, side="right"), []
        for index in np.unique(chunks).tolist():
            rows = places[chunks == index] - (ends[index - 1] if index else 0)
            path = paths.chunk(FRAMES.name, self.sampler, video_id, index)
            try:
                cells += self.store.read_cells(path, column, rows.tolist())
            except FileNotFoundError as error:
                raise VadError(f"{self.store.uri(path)}: is gone from the store") from error
        return cells

    def segments(self, video: Labelled, classes: list[str]) -> list[Segment]:
        video_id = video.video.video_id
        count = self.chunk_ends[video_id][-1]
        column = cache(lambda name: np.array(self.read(video_id, range(count), name)))
        return segments_of(video, classes, count, column)
