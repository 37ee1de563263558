"""A camera's history, which depends only on what was stored for its earlier videos."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Self

import numpy as np

from vad.detectors.base import MOST_BASELINE_VIDEOS, VideoFeatures
from vad.objects.tracking.tracklet import LONGEST_GAP_S
from vad.stages.job import Job
from vad.stages.stored_video import StoredVideo

CONSECUTIVE_VIDEOS = 10  # When a history is thinned, its older videos are kept in runs this long.
LONGEST_OVERLAP_S = 2.0  # Consecutive files may seem to overlap, as names hold whole seconds.
CACHED_CHUNKS = 8  # Neighbouring chunks read each other's embeddings.


def with_neighbours(
    videos: Sequence[StoredVideo], step_s: float, context_s: float
) -> list[StoredVideo]:
    """A camera's videos, in order, each linked to those within `context_s` of it."""
    neighbours = defaultdict(list)
    recent_by_stream: dict[tuple[bool, int], list[StoredVideo]] = defaultdict(list)
    for video in videos:
        start = video.place.start
        if not context_s or start is None:
            continue
        recent = recent_by_stream[video.place.is_sub_stream, video.generation]
        recent[:] = [earlier for earlier in recent if start - earlier.ends < context_s]
        for earlier in recent:
            pause_s = start - earlier.ends
            if pause_s >= -LONGEST_OVERLAP_S:
                offset = round((earlier.extraction.duration_s + pause_s) / step_s)
                neighbours[earlier.video_id].append((offset, video))
                neighbours[video.video_id].append((-offset, earlier))
        recent.append(video)
    successors = dict(_successors(videos))
    return [
        replace(v, neighbours=tuple(neighbours[v.video_id]), successor=successors.get(v.video_id))
        for v in videos
    ]


def _successors(videos: Sequence[StoredVideo]) -> Iterator[tuple[str, tuple[float, StoredVideo]]]:
    """The id of each video that another carries on from, with its `successor`."""
    last_by_stream: dict[tuple[bool, bool, int], StoredVideo] = {}
    for video in videos:
        stream = video.place.start is None, video.place.is_sub_stream, video.generation
        earlier, last_by_stream[stream] = last_by_stream.get(stream), video
        if not earlier:
            continue
        if video.place.start is None:
            pause_s = 0.0
            follows_on = earlier.place.day == video.place.day
            follows_on = follows_on and earlier.extraction.leads_into(video.extraction)
        else:
            pause_s = video.place.start - earlier.ends
            follows_on = -LONGEST_OVERLAP_S <= pause_s <= LONGEST_GAP_S
        if follows_on:
            # Names hold whole seconds, so a pause of under one is more likely none.
            pause_s = pause_s if pause_s > 1 else 0.0
            yield earlier.video_id, (earlier.extraction.duration_s + pause_s, video)


def recent_enough(earlier: Sequence[StoredVideo], history_hours: float) -> list[StoredVideo]:
    """The latest of a camera's earlier videos, enough to make up `history_hours` of footage.

    If that is over `MOST_BASELINE_VIDEOS` files, half of that number are the very latest, and the
    other half are short runs at even intervals among the rest.
    """
    first, seconds = len(earlier), 0.0
    while first and seconds < history_hours * 3600:
        first -= 1
        seconds += earlier[first].extraction.watched_s
    if len(earlier) - first <= MOST_BASELINE_VIDEOS:
        return list(earlier[first:])
    half = MOST_BASELINE_VIDEOS // 2
    latest, run_count = len(earlier) - half, half // CONSECUTIVE_VIDEOS
    starts = np.linspace(first, latest - CONSECUTIVE_VIDEOS, run_count).astype(int)
    runs = [video for start in starts for video in earlier[start : start + CONSECUTIVE_VIDEOS]]
    return [*runs, *earlier[latest:]]


class History:
    """Holds the detector's baseline for one camera, and reads that camera's videos for it."""

    def __init__(self, job: Job, sentences: Mapping[str, np.ndarray]) -> None:
        self._job, self.sentences, recipe = job, sentences, job.recipe
        self.baseline = recipe.detector.new_baseline(recipe.encoder, recipe.step_s, sentences)
        cached = CACHED_CHUNKS if recipe.detector.context_s() else 0
        self._read_table = lru_cache(cached)(job.store.read_table)

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        """A copy with a baseline of its own, which shares the job and the cache of files."""
        fork = copy.copy(self)
        fork.baseline = copy.deepcopy(self.baseline)
        return fork

    def features_of(self, video: StoredVideo) -> VideoFeatures:
        """The video as a detector reads it. Nothing is read until its chunks are asked for."""
        return video.features(self._job, self._read_table)

    def remember(self, video: StoredVideo) -> None:
        """Add a video to the baseline, without scoring it."""
        self._job.recipe.detector.learn(self.features_of(video), self.baseline)
