"""Lines up one recipe's or model's scores with the labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vad.detectors.base import NORMAL
from vad.detectors.fitting.roc import RankedScores
from vad.events.bursts import EventRules
from vad.labels.records import Interval, LabelledVideo
from vad.labels.spelling import canonical
from vad.motion.grid import Box

OTHER = "(other)"  # Flagged, as a class that the labels lack.


@dataclass(frozen=True)
class ScoredSteps:
    """One video's timeline, with a value for each step."""

    edges_s: np.ndarray  # One more than there are steps.
    score: np.ndarray  # Zero where footage is missing: an incident there was not found.
    label: np.ndarray
    is_active: np.ndarray
    # Only when boxes or masks are given.
    box: Sequence[Box | None] = ()
    heat: Sequence[np.ndarray | None] = ()
    is_watched: np.ndarray | bool = True  # Missing footage is no sign of few false events.


class Predictions:
    """The timelines of the test videos, together with their labels."""

    def __init__(
        self,
        videos: Sequence[LabelledVideo],
        timelines: Sequence[ScoredSteps],
        rules: EventRules,
        classes: list[str],
    ) -> None:
        self.videos, self.rules, self.classes = videos, rules, classes
        self._timelines = timelines
        self._incidents = [[(s.start_s, s.end_s) for s in v.incident_spans] for v in videos]
        self._normal_s = [
            _overlap(timeline.edges_s, video.normal_intervals) * timeline.is_watched
            for video, timeline in zip(videos, timelines, strict=True)
        ]
        self.is_incident = np.array([video.is_incident for video in videos])
        # The peak of a normal video is sought only where it is known to be normal.
        self._peak_steps = [
            int(np.where(video.is_incident | (normal_s > 0), timeline.score, -1).argmax())
            for video, timeline, normal_s in zip(videos, timelines, self._normal_s, strict=True)
        ]
        self.peaks = np.array(
            [t.score[s] for t, s in zip(timelines, self._peak_steps, strict=True)]
        )

    def by_video(self) -> RankedScores:
        numbers = np.arange(len(self.videos))
        return RankedScores.of(self.peaks, self.is_incident, ~self.is_incident, numbers)

    def by_frame(self, with_normal_videos: bool = True) -> RankedScores:
        """The steps' scores, weighted by their seconds, which is the same as counting frames.

        An incident video whose label has no times is left out.
        """
        columns: list[list[np.ndarray]] = [[np.zeros(0, int)] * 4]
        for number, (video, timeline) in enumerate(zip(self.videos, self._timelines, strict=True)):
            is_counted = bool(video.spans) if video.is_incident else with_normal_videos
            if is_counted:
                positive = _overlap(timeline.edges_s, self._incidents[number])
                owner = np.full(len(positive), number)
                columns.append([timeline.score, positive, self._normal_s[number], owner])
        return RankedScores.of(*map(np.concatenate, zip(*columns, strict=True)))

    def predicted_labels(self) -> list[str]:
        """The label at each video's peak. With one kind of incident, any alarm is that kind."""
        known = {canonical(name): name for name in self.classes[1:]}
        fallback = self.classes[1] if len(self.classes) == 2 else OTHER
        return [
            known.get(canonical(timeline.label[step] or ""), fallback)
            if timeline.score[step] >= self.rules.threshold
            else NORMAL
            for timeline, step in zip(self._timelines, self._peak_steps, strict=True)
        ]

    def event_counts(self, threshold: float | None = None) -> np.ndarray:
        """Five counts for each video, of shape (videos, 5).

        They are its incidents, the incidents found, its false events, its normal seconds, and the
        normal seconds that were flagged.
        """
        rules = self.rules.model_copy(update={"threshold": threshold or self.rules.threshold})
        counts = np.zeros((len(self.videos), 5))
        for number, timeline in enumerate(self._timelines):
            edges, incidents = timeline.edges_s, self._incidents[number]
            normal_s = self._normal_s[number]
            columns = {"start_s": edges[:-1], "end_s": edges[1:], "score": timeline.score}
            bursts = rules.burst_steps(columns)
            events = [(edges[b[0]] - rules.pad_s, edges[b[-1] + 1] + rules.pad_s) for b in bursts]
            starts, ends = np.array(events).reshape(-1, 2).T[:, :, None]
            since, until = np.array(incidents).reshape(-1, 2).T
            meets = (starts < until) & (since < ends)
            is_in_normal = np.array([normal_s[burst].any() for burst in bursts], bool)
            false = (~meets.any(axis=1) & is_in_normal).sum()
            flagged_s = normal_s[timeline.score >= rules.threshold].sum()
            counts[number] = (
                len(incidents),
                meets.any(axis=0).sum(),
                false,
                normal_s.sum(),
                flagged_s,
            )
        return counts


def baselines(
    videos: Sequence[LabelledVideo], timelines: Sequence[ScoredSteps], classes: list[str]
) -> dict[str, Predictions]:
    """The predictions of trivial baselines, which do not look at what happens, by name."""
    lengths = np.array([video.video.duration_s for video in videos])
    scores_by_name: dict[str, list] = {
        "always normal": [0.0] * len(videos),
        "video length": list(lengths / (lengths + np.median(lengths) + 1e-3)),
        "any motion": [timeline.is_active for timeline in timelines],
    }
    guesses = {
        name: list(map(_rescored, timelines, scores)) for name, scores in scores_by_name.items()
    }
    if any(video.spans for video in videos if video.is_incident):
        guesses["true video label"] = [
            _rescored(timeline, float(video.is_incident), video.label)
            for video, timeline in zip(videos, timelines, strict=True)
        ]
    return {name: Predictions(videos, its, EventRules(), classes) for name, its in guesses.items()}


def _rescored(
    timeline: ScoredSteps, score: float | np.ndarray, label: str | None = None
) -> ScoredSteps:
    count = len(timeline.score)
    return replace(timeline, score=np.ones(count) * score, label=np.full(count, label))


def _overlap(edges_s: np.ndarray, intervals: Sequence[Interval]) -> np.ndarray:
    """The seconds of each step that lie in any of the intervals."""
    seconds, reached_s = np.zeros(len(edges_s) - 1), 0.0
    for start_s, end_s in sorted(intervals):
        start_s, reached_s = max(start_s, reached_s), max(end_s, reached_s)
        first, last = np.searchsorted(edges_s, [start_s, reached_s])
        first = max(0, first - 1)
        seconds[first:last] += np.diff(edges_s[first : last + 1].clip(start_s, reached_s))
    return seconds
