"""Goes through a camera's footage step by step, judging each by its view's routine."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from vad.detectors.base import UNUSUAL, ChunkFeatures, VideoFeatures
from vad.detectors.prompts import Prompts, Resemblance
from vad.detectors.routine.cue import Cue
from vad.detectors.routine.motion_cues import motion_cues
from vad.detectors.routine.picture_cues import confirmed, picture_cue
from vad.detectors.routine.triggers import Triggers
from vad.detectors.routine.views import Views
from vad.detectors.spans import ScoredSpan
from vad.motion.frame_stats import FrameStats
from vad.motion.tracker import Moment, Tracker

BESIDE_THE_FRAME = 0.05  # Off the odds, so that the peak falls on the step that the model saw.
PAUSE_S, LEAD_IN_S = 5.0, 3.0

Found = tuple[range, Cue, bool]  # And whether a picture gave it.


class RoutineLookout:
    def __init__(
        self, prompts: Prompts, sentences: Mapping[str, np.ndarray], step_s: float
    ) -> None:
        self._prompts, self._sentences, self._step_s = prompts, sentences, step_s
        self._views, self._figures = Views(), Tracker(step_s)
        self._triggers, self._duration_s = Triggers(), 0.0
        self._steps, self._local_end_s = 0, np.nan  # Of all that it has been shown.
        # What the file's last chunk ended on. Its steps count back from this chunk's start.
        self._glimpse: FrameStats | None = None
        self._earlier_moments: dict[int, Moment] = {}

    def begin(self, opening: VideoFeatures) -> None:
        self._views.begin(opening.is_dated)
        self._duration_s, self._glimpse, self._earlier_moments = opening.duration_s, None, {}

    def learn(self, stretch: ChunkFeatures) -> None:
        """It has to judge too, to keep incidents out of the routine."""
        list(self._cues(stretch))

    def judge(self, stretch: ChunkFeatures) -> list[ScoredSpan]:
        return [
            ScoredSpan(cue.odds, cue.reason, steps, cue.label or UNUSUAL, kind, cue.cells)
            for steps, cue, kind in self._cues(stretch)
        ]

    def _cues(self, stretch: ChunkFeatures) -> Iterator[Found]:
        step_s, count = self._step_s, len(stretch.watched_s)
        moments = self._earlier_moments | dict(self._moments(stretch))
        self._earlier_moments = {
            step - count: moment
            for step, moment in moments.items()
            if (count - step - 1) * step_s < LEAD_IN_S
        }
        frame_stats, due = (
            {g.step: g for g in stretch.frame_stats},
            self._pictures_by_last_step(stretch),
        )
        glimpse, wait, last_view = self._glimpse, None, self._views.current
        if not stretch.first_step:
            start_s = None if stretch.local_s is None else stretch.local_s[0]
            wait = self._triggers.wait_before(start_s, self._duration_s)
        for step in np.flatnonzero(stretch.watched_s).tolist():
            found: list[Found] = []
            # A camera that takes a frame every few seconds has steps with none.
            self._glimpse = glimpse = frame_stats.get(step, glimpse and glimpse.repeated())
            moment = moments.get(step)
            moving = float((moment.cover > 0).mean()) if moment else 0.0
            if glimpse and (tampering := self._views.see(glimpse, moving, step_s)):
                cue, since_s = tampering
                since = step + 1 - max(1, round(since_s / step_s))
                found.append((range(since, step + 1), cue, False))
            if not (view := self._views.current):
                continue
            if wait and view is last_view:
                view.habits.note_emptiness(*wait)
            wait = None
            hour = None if stretch.local_s is None else int(stretch.local_s[step] // 3600 % 24)
            if moment and (cues := motion_cues(moment, view.habits, hour)):
                found += self._of_motion(step, max(cues, key=lambda cue: cue.odds), moments)
            margins = []
            for row, resemblance in due.get(step, ()):
                found += self._of_picture(stretch, row, resemblance, moments)
                margins.append(resemblance.margins)
            is_high = any(cue.odds >= 0 for _, cue, _ in found)
            view.habits.note(moment, margins, hour, step_s, is_high)
            yield from found

    def _moments(self, stretch: ChunkFeatures) -> Iterator[tuple[int, Moment]]:
        """A figure is followed into the next file only if the clock shows no pause."""
        clock = (
            stretch.local_s if stretch.local_s is not None and stretch.local_s.size else [np.nan]
        )
        if not stretch.first_step and not abs(clock[0] - self._local_end_s) <= PAUSE_S:
            self._figures = Tracker(self._step_s)
        self._local_end_s = clock[-1] + self._step_s
        for row, step in enumerate(stretch.motion.step.tolist()):
            region_mask = stretch.region_mask[row]
            moment = self._figures.follow(stretch.motion, row, self._steps + step, region_mask)
            if region_mask.any():
                yield step, moment
        self._steps += len(stretch.watched_s)

    def _of_motion(self, step: int, cue: Cue, moments: Mapping[int, Moment]) -> list[Found]:
        """A figure is known for one only after a few strides, which belong to its event too."""
        first = step
        while cue.odds >= 0 and first - 1 in moments and (step - first) * self._step_s < LEAD_IN_S:
            first -= 1
        lead_in = (range(first, step), replace(cue, odds=cue.odds / 2, cells=None), False)
        return [(range(step, step + 1), cue, False), *[lead_in] * (first < step)]

    def _pictures_by_last_step(
        self, stretch: ChunkFeatures
    ) -> dict[int, list[tuple[int, Resemblance]]]:
        pictures, due = stretch.embeddings, defaultdict(list)
        watched = np.flatnonzero(stretch.watched_s)
        if len(pictures.step) and len(watched):
            last_steps = watched[np.maximum(np.searchsorted(watched, pictures.end_step) - 1, 0)]
            shown = [pictures, *stretch.nearby_embeddings]
            vectors = np.concatenate([each.vectors[:] for each in shown])
            compared = self._prompts.compare(vectors, self._sentences)
            compared = confirmed(self._prompts, compared, shown, self._step_s)
            for row, resemblance in enumerate(compared[: len(pictures.step)]):
                due[int(last_steps[row])].append((row, resemblance))
        return due

    def _of_picture(
        self,
        stretch: ChunkFeatures,
        row: int,
        resemblance: Resemblance,
        moments: Mapping[int, Moment],
    ) -> list[Found]:
        pictures, view = stretch.embeddings, self._views.current
        window, seen = range(pictures.first_step[row], pictures.end_step[row]), pictures.step[row]
        its_moments = [moments[step] for step in window if step in moments]
        if not view or (not its_moments and any(step in stretch.boxes for step in window)):
            return []  # All that moved lies in an ignored zone.
        is_unchanged = bool(pictures.is_unchanged[row])
        cue = picture_cue(self._prompts, resemblance, its_moments, view.habits, is_unchanged)
        beside = replace(cue, odds=cue.odds - BESIDE_THE_FRAME)
        return [(window, beside, True), (range(seen, seen + 1), cue, True)]
