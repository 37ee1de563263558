"""A camera's past, as a pure function of the motion stored for its earlier videos."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vad.archive.placement import Place
from vad.detectors.novelty import Memory, Novelty, Rarity
from vad.samplers.motion_grid import Box, Motion
from vad.stages.job import Job
from vad.store import paths, rows
from vad.store.records import Extraction

# Bounds what a work item reads when a camera records in very short files.
MOST_FILES = 2000


@dataclass(frozen=True)
class Footage:
    """A video whose extraction is complete."""

    video_id: str
    extraction: Extraction
    place: Place

    def step_edges(self, step_s: float) -> np.ndarray:
        """Where each step starts, and where the last one ends."""
        duration_s = self.extraction.duration_s
        count = max(1, int(np.ceil(duration_s / step_s - 1e-6)))
        return np.append(np.round(np.arange(count) * step_s, 6), duration_s)

    def watched_s(self, step_s: float) -> np.ndarray:
        """How much footage each step holds."""
        edges = self.step_edges(step_s)
        watched = np.diff(edges)
        for start_s, end_s in self.extraction.missing:
            first, last = int(start_s / step_s), int(end_s / step_s) + 2
            watched[first : last - 1] -= np.diff(np.clip(edges[first:last], start_s, end_s))
        return np.maximum(watched, 0)

    def motion_by_chunk(self, job: Job) -> Iterator[tuple[Motion, np.ndarray, dict[int, Box]]]:
        """Each chunk's motion, footage per step and boxes. Steps count from the chunk's start,
        except in the boxes."""
        step_s = job.recipe.step_s
        watched = self.watched_s(step_s)
        for index, chunk in enumerate(self.extraction.plan.chunks):
            first = round(chunk.start_s / step_s)
            end = len(watched) if chunk.end_s is None else round(chunk.end_s / step_s)
            motion, boxes = Motion.none(), dict[int, Box]()
            if self.extraction.chunks[index].moving_steps:
                path = paths.chunk("motion", job.keys.sampler, self.video_id, index)
                motion, boxes = rows.motion_from(job.store.read_table(path), step_s)
            yield motion.between(first, end).shifted(-first), watched[first:end], boxes


def recent_enough(earlier: Sequence[Footage], history_hours: float) -> list[Footage]:
    """The videos that `History` would still remember after being shown all of them."""
    kept: list[Footage] = []
    seconds = 0.0
    for footage in reversed(earlier[-MOST_FILES:]):
        if seconds >= history_hours * 3600:
            break
        kept.append(footage)
        seconds += footage.extraction.duration_s
    return kept[::-1]


class History:
    """Is shown a camera's chunks in order, and judges each by those before it."""

    def __init__(self, novelty: Novelty, step_s: float) -> None:
        self._novelty, self._step_s = novelty, step_s
        self._videos: deque[tuple[Footage, Memory]] = deque()
        self._memory = Memory.empty()
        self._duration_s = 0.0
        # The last moments are remembered too, but are held back until they are old enough.
        self._latest, self._latest_watched = Motion.none(), np.zeros(0)

    def begin(self, footage: Footage) -> None:
        """Forget what is too old to matter to this video."""
        while self._videos:
            oldest, memory = self._videos[0]
            rest_s = self._duration_s - oldest.extraction.duration_s
            if len(self._videos) <= MOST_FILES and rest_s < self._novelty.history_hours * 3600:
                break
            self._videos.popleft()
            self._memory, self._duration_s = self._memory - memory, rest_s
        self._videos.append((footage, Memory.empty()))
        self._duration_s += footage.extraction.duration_s

    def judge(self, motion: Motion, watched_s: np.ndarray) -> list[Rarity]:
        lead = len(self._latest_watched)
        settled = self._memory - Memory.of(self._latest, self._latest_watched.sum())
        rarities = self._novelty.judge(
            *self._after_latest(motion, watched_s), settled, self._step_s
        )
        return [replace(r, step=r.step - lead) for r in rarities if r.step >= lead]

    def learn(self, motion: Motion, watched_s: np.ndarray) -> None:
        memory = Memory.of(motion, watched_s.sum())
        self._memory += memory
        self._videos[-1] = (self._videos[-1][0], self._videos[-1][1] + memory)
        motion, watched_s = self._after_latest(motion, watched_s)
        first = max(0, len(watched_s) - round(self._novelty.learn_after_s / self._step_s))
        self._latest = motion.between(first, len(watched_s)).shifted(-first)
        self._latest_watched = watched_s[first:]

    def _after_latest(self, motion: Motion, watched_s: np.ndarray) -> tuple[Motion, np.ndarray]:
        joined = Motion.joined([self._latest, motion.shifted(len(self._latest_watched))])
        return joined, np.concatenate([self._latest_watched, watched_s])
