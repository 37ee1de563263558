"""Reads a video's stored frames by their number."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from vad.detectors.fitting.dataset import Segment
from vad.errors import InputError, VadError
from vad.labels.records import LabelledVideo
from vad.registry.samplers import lacks_frames
from vad.stages.job import Job
from vad.store.ledger import Ledger
from vad.store.outputs import files_of
from vad.store.store import Store
from vad.store.tables import FRAMES
from vad.training.segments import segments_of


@dataclass(frozen=True)
class FrameIndex:
    """Says which file and row hold each stored frame of some videos."""

    store: Store
    chunk_ends: dict[str, list[int]]  # By video id: how many frames precede the end of each chunk.
    chunk_files: dict[str, dict[int, str]]  # By video id, then by chunk.

    @classmethod
    def of(cls, job: Job, ledger: Ledger, videos: Sequence[LabelledVideo]) -> Self:
        """The index of these videos. Raise InputError if one lacks the job's frames."""
        key, ends, files = job.key(FRAMES), {}, {}
        for video in (labelled.video for labelled in videos):
            record = ledger[video.video_id]
            extraction = record.extractions.get(key)
            if not extraction or not extraction.is_complete:
                raise InputError(lacks_frames(job, f"no frames of {video.path}"))
            ends[video.video_id] = np.cumsum([c.kept_frames for c in extraction.in_order]).tolist()
            files[video.video_id] = files_of(record, FRAMES, key)
        return cls(job.store, ends, files)

    def only(self, video_ids: Collection[str]) -> Self:
        """The index of these videos alone, which is smaller to send to a worker."""
        ends = {video_id: self.chunk_ends[video_id] for video_id in video_ids}
        files = {video_id: self.chunk_files[video_id] for video_id in video_ids}
        return replace(self, chunk_ends=ends, chunk_files=files)

    def read(self, video_id: str, frames: Sequence[int], column: str = "jpeg") -> list:
        """One column's values for these frames, whose numbers must ascend."""
        ends, numbers = self.chunk_ends[video_id], np.array(frames)
        chunks, cells = np.searchsorted(ends, numbers, side="right"), []
        for chunk in np.unique(chunks).tolist():
            rows = numbers[chunks == chunk] - (ends[chunk - 1] if chunk else 0)
            path = self.chunk_files[video_id][chunk]
            try:
                cells += self.store.read_cells(path, column, rows.tolist())
            except FileNotFoundError as error:
                raise VadError(f"{self.store.uri(path)}: is gone from the store") from error
        return cells

    def segments(self, video: LabelledVideo, classes: list[str]) -> list[Segment]:
        video_id = video.video.video_id
        count = self.chunk_ends[video_id][-1]
        column = cache(lambda name: np.array(self.read(video_id, range(count), name)))
        return segments_of(video, classes, count, column)
