"""A camera's past, as a pure function of what was stored for its earlier videos."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Self

import numpy as np

from vad.detectors.base import ChunkFeatures
from vad.detectors.findings import Rarity
from vad.detectors.novelty.watch import MOST_VIDEOS
from vad.stages.job import Job
from vad.stages.stored_video import StoredVideo

RUN_VIDEOS = 10
LONGEST_OVERLAP_S = 2.0  # Of two files that follow one another: names hold whole seconds.
CACHED_CHUNKS = 8  # Neighbours read each other's features.


def with_neighbours(
    videos: Sequence[StoredVideo], step_s: float, context_s: float
) -> list[StoredVideo]:
    """A camera's videos, in order, each linked to those within `context_s` of it."""
    neighbours = defaultdict(list)
    recent: dict[tuple[bool, int], list[StoredVideo]] = defaultdict(list)  # Of each stream.
    for video in videos:
        if not context_s or (start := video.place.start) is None:
            continue
        stream = recent[video.place.is_sub_stream, video.generation]
        stream[:] = [earlier for earlier in stream if start - earlier.ends < context_s]
        for earlier in stream:
            if (pause_s := start - earlier.ends) >= -LONGEST_OVERLAP_S:
                offset = round((earlier.extraction.duration_s + pause_s) / step_s)
                neighbours[earlier.video_id].append((offset, video))
                neighbours[video.video_id].append((-offset, earlier))
        stream.append(video)
    return [replace(video, neighbours=tuple(neighbours[video.video_id])) for video in videos]


def recent_enough(earlier: Sequence[StoredVideo], history_hours: float) -> list[StoredVideo]:
    """Of too many short files, the latest are kept, and runs of the rest at even intervals."""
    first, seconds = len(earlier), 0.0
    while first and seconds < history_hours * 3600:
        first -= 1
        seconds += earlier[first].extraction.watched_s
    if len(earlier) - first <= MOST_VIDEOS:
        return list(earlier[first:])
    latest = len(earlier) - MOST_VIDEOS // 2
    starts = np.linspace(first, latest - RUN_VIDEOS, MOST_VIDEOS // 2 // RUN_VIDEOS).astype(int)
    return [
        *(f for start in starts for f in earlier[start : start + RUN_VIDEOS]),
        *earlier[latest:],
    ]


class History:
    """Is shown a camera's videos in order. For a detector that reads no past, it does nothing."""

    def __init__(self, job: Job, sentences: Mapping[str, np.ndarray]) -> None:
        self._job, self.sentences, recipe = job, sentences, job.recipe
        self._lookout = recipe.detector.lookout(recipe.encoder, recipe.step_s, sentences)
        cached = CACHED_CHUNKS if recipe.detector.context_s() else 0
        self._read = lru_cache(cached)(job.store.read_table) if self._lookout else None

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        """A copy with a baseline of its own, which shares the job and the cache of files."""
        fork = copy.copy(self)
        fork._lookout = copy.deepcopy(self._lookout)
        return fork

    def remember(self, footage: StoredVideo) -> None:
        """Add a video to the past, without scoring it."""
        if self._lookout:
            self._lookout.begin(footage.opening)
            for stretch in footage.stretches(self._job, self._read):
                self._lookout.learn(stretch)

    def judge(self, footage: StoredVideo) -> Iterator[tuple[ChunkFeatures, list[Rarity]]]:
        """The video then joins the past."""
        if self._lookout:
            self._lookout.begin(footage.opening)
        for stretch in footage.stretches(self._job, self._read):
            rarities = self._lookout.judge(stretch) if self._lookout else []
            yield stretch, [rarity.shifted(stretch.first_step) for rarity in rarities]
