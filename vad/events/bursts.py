"""Finds bursts: the parts of one video's timeline that reach the threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, NonNegativeFloat

from vad.events.kinds import kind_of
from vad.motion.grid import Box
from vad.options import Options

WHOLE_PICTURE = (0.0, 0.0, 1.0, 1.0)
ALERT_SCORE = 0.9


@dataclass(frozen=True, slots=True)
class RuleMatch:
    """The visit or change that a burst is a part of."""

    zone: str
    subject: str
    track_id: str | None  # None for a change.
    score: float  # Before any unusual step has raised it.
    earlier_s: float = 0.0  # How long before this burst's video it began, if no burst shows that.
    has_peak: bool = True  # False for the other parts of a hit that a pause has split.


@dataclass(frozen=True, slots=True)
class Burst:
    """Nearby steps of one video that reach the threshold, described by the highest of them.

    One that has a `rule` is a visit or a change instead, and may overlap others.
    """

    start_s: float
    end_s: float
    peak_s: float
    score: float
    label: str
    reason: str
    box: Box
    heat: list[list[int]] | None = None
    found_at: float = 0.0  # The Unix time at which any run first found a burst here.
    run_id: str | None = None  # That run.
    kind: str | None = None  # None in a ledger that was written before events had kinds.
    objects: tuple[str, ...] = ()  # Their labels.
    rule: RuleMatch | None = None
    subjects: tuple[str, ...] = ()  # The tracks and changes whose events it may belong to.

    @property
    def zone_and_track(self) -> tuple[str | None, str | None]:
        """The `zone` and `track_id` of an event that this burst describes."""
        return (self.rule.zone, self.rule.track_id) if self.rule else (None, None)


class EventRules(Options):
    """The options that turn step scores into events."""

    threshold: Annotated[float, Field(gt=0, le=1)] = 0.5
    merge_gap_s: NonNegativeFloat = 10.0
    pad_s: NonNegativeFloat = 3.0

    def at(self, sensitivity: float) -> Self:
        """The rules with the threshold moved, on the logit scale, by a sensitivity from 0 to 1.

        A sensitivity of 0.5 changes nothing. A threshold of 0.5 becomes 1 minus the sensitivity.
        """
        lowered = self.threshold * (1 - sensitivity)
        moved = lowered / (lowered + (1 - self.threshold) * sensitivity)
        return self.model_copy(update={"threshold": round(moved, 12)})

    @property
    def reach_s(self) -> float:
        """The longest gap between two bursts of one event. Padded events never overlap."""
        return max(self.merge_gap_s, 2 * self.pad_s)

    def raised(self, alert: float, anomaly: Any) -> Any:
        """The score of an alert at steps that have these scores of their own.

        It is over the threshold, and higher at an unusual moment. That alone never lifts a weak
        alert to the score of a full one.
        """
        least = max(alert, self.threshold + 1e-6)
        most = ALERT_SCORE if least < ALERT_SCORE else 1.0
        return np.minimum(1.0, np.maximum(least + (most - least) * anomaly, anomaly))

    def burst_steps(
        self, timeline: Mapping[str, Any], pauses_s: Sequence[float] = ()
    ) -> list[np.ndarray]:
        """For each burst, the indices of its steps that reach the threshold.

        `timeline` maps the table's column names to arrays, with NaN for a missing score. No burst
        runs across any of `pauses_s`, the times at which the video's clock jumps.
        """
        starts, ends = timeline["start_s"], timeline["end_s"]
        high = np.flatnonzero(timeline["score"] >= self.threshold)
        is_far = starts[high[1:]] - ends[high[:-1]] > self.reach_s
        is_paused = np.diff(np.searchsorted(pauses_s, starts[high], side="right")) > 0
        return np.split(high, np.flatnonzero(is_far | is_paused) + 1) if len(high) else []

    def bursts(self, timeline: Mapping[str, Any], pauses_s: Sequence[float] = ()) -> list[Burst]:
        """The bursts of one video's timeline, in order."""
        return [burst_of(timeline, steps) for steps in self.burst_steps(timeline, pauses_s)]


def burst_of(timeline: Mapping[str, Any], steps: np.ndarray) -> Burst:
    """The burst that these steps of a timeline make."""
    peak = steps[timeline["score"][steps].argmax()]
    heat = timeline["heat"][peak]
    return Burst(
        start_s=float(timeline["start_s"][steps[0]]),
        end_s=float(timeline["end_s"][steps[-1]]),
        peak_s=float(timeline["start_s"][peak]),
        score=float(timeline["score"][peak]),
        label=timeline["label"][peak],
        reason=timeline["reason"][peak],
        box=_nearest_box(timeline["box"], steps, peak),
        heat=None if heat is None else heat.tolist(),
        kind=kind_of(timeline["reason"][step] for step in steps),
    )


def with_reason(alert: str, reason: str) -> str:
    """An alert's reason followed by a step's, which in an ensemble may hold the alert already."""
    return reason if alert in reason else f"{alert}; {reason}"


def _nearest_box(boxes: Sequence[Any], steps: np.ndarray, peak: int) -> Box:
    """The box of the step nearest to the peak that has one, or else the whole frame."""
    # Smoke can fill a view with nothing moving enough to box.
    boxed = [step for step in steps if boxes[step] is not None]
    return boxes[min(boxed, key=lambda step: abs(step - peak))] if boxed else WHOLE_PICTURE
