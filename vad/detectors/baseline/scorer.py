"""The online scorer, which takes each step of a camera's footage through every cue, in order."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from vad.detectors.base import ChunkFeatures, VideoFeatures
from vad.detectors.baseline.motion_cues import strongest_motion_cue
from vad.detectors.baseline.resemblance_cue import confirmed, resemblance_cue
from vad.detectors.baseline.scene import SceneBaseline
from vad.detectors.baseline.triggers import TriggeredRecording
from vad.detectors.baseline.views import CameraViews
from vad.detectors.prompts import Prompts, Resemblance
from vad.detectors.spans import ScoredSpan
from vad.motion.frame_stats import FrameStats
from vad.motion.tracker import TrackedMotion, Tracker

# The rest of a frame's window gets this much less logit, so the peak is the step that was embedded.
OFF_FRAME_PENALTY = 0.05
LONGEST_PAUSE_S = 5.0  # Objects are tracked into the next file across a pause no longer than this.
LEAD_IN_S = 3.0  # How much of the motion just before an event is counted as part of it.


class CameraBaseline:
    """All that the online scorer carries from one of a camera's videos to the next."""

    def __init__(self, sentences: Mapping[str, np.ndarray], step_s: float) -> None:
        self.sentences, self.step_s = sentences, step_s  # What it was measured with.
        self.views = CameraViews(step_s)  # Each has its own scene baseline.
        self.tracker = Tracker(step_s)
        self.recording = TriggeredRecording()
        self.steps_seen = 0
        self.local_end_s = np.nan  # When the last chunk ended, by the camera's clock.


class OnlineScorer:
    """Scores the chunks of one video, in order, against its camera's baseline."""

    def __init__(self, prompts: Prompts, camera: CameraBaseline, video: VideoFeatures) -> None:
        self._prompts, self._camera, self._step_s = prompts, camera, camera.step_s
        self._duration_s = video.duration_s
        self._stats: FrameStats | None = None  # Of the latest step.
        # By step of the current chunk. The last few steps of the chunk before it are negative.
        self._tracked: dict[int, TrackedMotion] = {}
        camera.views.start_video(video.is_dated)

    def score(self, chunk: ChunkFeatures) -> list[ScoredSpan]:
        """Score each step against the scene's baseline, then add the step to it.

        The steps of the spans count from the chunk's start.
        """
        views, view_before = self._camera.views, self._camera.views.current
        idle_time = self._idle_time_before(chunk)
        self._track(chunk)
        frame_stats = {stats.step: stats for stats in chunk.frame_stats}
        resemblances = self._resemblances_by_last_step(chunk)
        spans = []
        for step in np.flatnonzero(chunk.watched_s).tolist():
            found = self._score_view(step, frame_stats.get(step))
            view = views.current
            if view is None:
                continue
            if idle_time and view is view_before:
                view.baseline.add_empty_time(*idle_time)
            idle_time = None
            hour = None if chunk.local_s is None else int(chunk.local_s[step] // 3600 % 24)
            found += self._score_motion(step, view.baseline, hour)
            margins = []
            for row, resemblance in resemblances.get(step, ()):
                found += self._score_embedding(chunk, row, resemblance, view.baseline)
                margins.append(resemblance.margins)
            is_event = any(span.logit >= 0 for span in found)
            view.baseline.add_step(self._tracked.get(step), margins, hour, self._step_s, is_event)
            spans += found
        self._keep_lead_in(len(chunk.watched_s))
        return spans

    def _idle_time_before(self, chunk: ChunkFeatures) -> tuple[float, float] | None:
        """When the camera was waiting for motion before this chunk, if the chunk starts a clip."""
        if chunk.first_step:
            return None
        start_s = None if chunk.local_s is None else chunk.local_s[0]
        return self._camera.recording.add_clip(start_s, self._duration_s)

    def _track(self, chunk: ChunkFeatures) -> None:
        """Run the tracker over the chunk, and keep the steps with motion inside the region mask."""
        camera, start_s, end_s = self._camera, np.nan, np.nan
        if chunk.local_s is not None and chunk.local_s.size:
            start_s, end_s = chunk.local_s[0], chunk.local_s[-1] + self._step_s
        follows_on = abs(start_s - camera.local_end_s) <= LONGEST_PAUSE_S  # False if undated.
        if chunk.first_step == 0 and not follows_on:
            camera.tracker = Tracker(self._step_s)
        for row, step in enumerate(chunk.motion.step.tolist()):
            mask = chunk.region_mask[row]
            tracked = camera.tracker.update(
                chunk.motion, row, camera.steps_seen + step, mask, chunk.objects
            )
            if mask.any():
                self._tracked[step] = tracked
        camera.local_end_s = end_s
        camera.steps_seen += len(chunk.watched_s)

    def _keep_lead_in(self, step_count: int) -> None:
        """Keep only the motion that could lead in to an event in the next chunk."""
        self._tracked = {
            step - step_count: tracked
            for step, tracked in self._tracked.items()
            if (step_count - step - 1) * self._step_s < LEAD_IN_S
        }

    def _score_view(self, step: int, stats: FrameStats | None) -> list[ScoredSpan]:
        """Find which view the step shows, and return a span if the camera is tampered with."""
        if stats is None:  # A camera that takes a frame every few seconds has steps with none.
            if self._stats is None:
                return []
            stats = self._stats.repeated()
        self._stats, tracked = stats, self._tracked.get(step)
        moving_share = float((tracked.cover > 0).mean()) if tracked else 0.0
        span = self._camera.views.update(stats, moving_share)
        return [span.shifted(step)] if span else []

    def _score_motion(
        self, step: int, baseline: SceneBaseline, hour: int | None
    ) -> list[ScoredSpan]:
        tracked = self._tracked.get(step)
        span = strongest_motion_cue(tracked, baseline, hour) if tracked else None
        if span is None:
            return []
        spans = [span.shifted(step)]
        if span.logit >= 0:
            # The tracker confirms an object only after a few strides, which belong to the event.
            first = step
            while first - 1 in self._tracked and (step - first) * self._step_s < LEAD_IN_S:
                first -= 1
            if first < step:
                spans.append(ScoredSpan(span.logit / 2, span.reason, range(first, step)))
        return spans

    def _resemblances_by_last_step(
        self, chunk: ChunkFeatures
    ) -> dict[int, list[tuple[int, Resemblance]]]:
        """Each embedding's row and resemblance, under the last step of footage in its window."""
        own, watched = chunk.embeddings, np.flatnonzero(chunk.watched_s)
        if not len(own.step) or not len(watched):
            return {}
        last_steps = watched[np.maximum(np.searchsorted(watched, own.end_step) - 1, 0)]
        embeddings = [own, *chunk.nearby_embeddings]
        vectors = np.concatenate([part.vectors[:] for part in embeddings])
        resemblances = self._prompts.compare(vectors, self._camera.sentences)
        resemblances = confirmed(self._prompts, resemblances, embeddings, self._step_s)
        by_step = defaultdict(list)
        for row, last_step in enumerate(last_steps.tolist()):
            by_step[last_step].append((row, resemblances[row]))
        return by_step

    def _score_embedding(
        self, chunk: ChunkFeatures, row: int, resemblance: Resemblance, baseline: SceneBaseline
    ) -> list[ScoredSpan]:
        embeddings = chunk.embeddings
        window = range(embeddings.first_step[row], embeddings.end_step[row])
        motion = [self._tracked[step] for step in window if step in self._tracked]
        if not motion and any(step in chunk.boxes for step in window):
            return []  # All that moved lies outside the region mask.
        moving = [step for step in motion if step.cover.any()]
        if moving and all(step.is_insect for step in moving):
            return []  # Close to the lens, a moth looks like smoke.
        is_unchanged = bool(embeddings.is_unchanged[row])
        span = resemblance_cue(self._prompts, resemblance, motion, baseline, is_unchanged)
        return [
            replace(span, logit=span.logit - OFF_FRAME_PENALTY, steps=window),
            span.shifted(embeddings.step[row]),
        ]
