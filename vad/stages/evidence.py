"""Gathers from the store the evidence that a detector is given of one video."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from vad.detectors.base import ChunkFeatures, Evidence, StepScores
from vad.events.zone_masks import ZoneMasks
from vad.motion.grid import Box
from vad.motion.tracker import Tracker
from vad.stages.history import History
from vad.stages.job import Job
from vad.stages.stored_video import StoredVideo
from vad.store import paths


class Activity:
    """The steps of one video in which something moved, and what the camera's zones say of them.

    It measures the chunks as they pass through `measuring`, so that the motion is read only
    once. If any chunk has not passed by the time of first use, it reads the motion itself.
    """

    def __init__(self, job: Job, video: StoredVideo) -> None:
        self._job, self._video, step_s = job, video, job.recipe.step_s
        self._zone_masks, self._tracker = ZoneMasks(video.place.zones), Tracker(step_s)
        # Motion is measured between two frames, which may be several short steps apart.
        self._steps_per_pair = max(1, round(job.recipe.sampler.differencing.stride_s / step_s))
        # With objects, visits take the place of the alerts that motion sets off.
        self._finds_alerts = self._zone_masks.has_alerts and not video.has_every_mover(job)
        self._chunks_measured = 0
        self._boxes: dict[int, Box] = {}
        self._ignored: set[int] = set()
        self._alerts: dict[int, str] = {}

    @property
    def boxes(self) -> dict[int, Box]:
        """By step, the bounding box of the motion."""
        self._finish()
        return self._boxes

    @property
    def ignored(self) -> set[int]:
        """The steps in which all the motion lies outside the region mask."""
        self._finish()
        return self._ignored

    @property
    def alerts(self) -> dict[int, str]:
        """By step, the reason for the zone's alert that the motion sets off."""
        self._finish()
        return self._alerts

    def measuring(self, chunks: Iterable[ChunkFeatures]) -> Iterator[ChunkFeatures]:
        """Yield the video's chunks unchanged, and measure those that are new."""
        for index, chunk in enumerate(chunks):
            if index == self._chunks_measured:
                self._add_boxes(chunk)
                if self._finds_alerts:
                    self._add_alerts(chunk)
                self._chunks_measured += 1
            yield chunk

    def _finish(self) -> None:
        if self._chunks_measured < len(self._video.extraction.plan.chunks):
            for _ in self.measuring(self._video.motion_chunks(self._job)):
                pass

    def _add_boxes(self, chunk: ChunkFeatures) -> None:
        unmasked = set(chunk.motion.step[chunk.region_mask.any(axis=(1, 2))].tolist())
        for last_step, box in chunk.boxes.items():
            end = chunk.first_step + last_step + 1
            steps = range(end - self._steps_per_pair, end)
            for step in steps:
                self._boxes.setdefault(step, box)
            if last_step not in unmasked:
                self._ignored.update(steps)

    def _add_alerts(self, chunk: ChunkFeatures) -> None:
        for row, step in enumerate(chunk.motion.step.tolist()):
            video_step = chunk.first_step + step
            tracked = self._tracker.update(chunk.motion, row, video_step, chunk.region_mask[row])
            local_s = None if chunk.local_s is None else chunk.local_s[step]
            if reason := self._zone_masks.alert(tracked.is_active, chunk.boxes[step], local_s):
                self._alerts[video_step] = reason


def gather(job: Job, video: StoredVideo, history: History) -> tuple[Evidence, Activity]:
    """A video's evidence, and its activity. Scoring the evidence adds the video to the history."""
    activity, features = Activity(job, video), history.features_of(video)
    if history.baseline is None:
        summary = _motion_summary(activity.measuring(video.motion_chunks(job)))
    else:
        summary = np.zeros((0, 0), np.float32)
    consulted = job.recipe.detector.member_keys()
    evidence = Evidence(
        step_count=len(video.step_edges(job.recipe.step_s)) - 1,
        embeddings=video.embeddings(job),
        motion=summary,
        sentences=history.sentences,
        member_scores={name: _stored_scores(job, video, name) for name in consulted},
        video=replace(features, chunks=lambda: activity.measuring(features.chunks())),
        baseline=history.baseline,
    )
    return evidence, activity


def _motion_summary(chunks: Iterable[ChunkFeatures]) -> np.ndarray:
    """A row for each step, which summarises the motion inside the region mask."""
    summaries = []
    for chunk in chunks:
        masked = replace(chunk.motion, cover=chunk.motion.cover * chunk.region_mask)
        summaries.append(masked.summary(len(chunk.watched_s)))
    return np.concatenate(summaries)


def _stored_scores(job: Job, video: StoredVideo, recipe_name: str) -> StepScores:
    table = job.store.read_table(paths.timeline(recipe_name, video.place, video.video_id))
    return StepScores(*(table[column].to_numpy() for column in ("score", "label", "reason")))
