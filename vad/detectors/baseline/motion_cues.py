"""The cues that come from motion: an unusual place, hour or speed, and agitation."""

import math

import numpy as np

from vad import wording
from vad.detectors.baseline.scene import SPEED_LEVELS, SceneBaseline
from vad.detectors.spans import ScoredSpan, soft_cap
from vad.motion.tracker import OBJECT_COVER, TrackedMotion

HIGHEST_LOGIT = 2.75  # For speed and agitation.
FEW_WINDOWS = 2  # A threshold that rests on this many windows is doubled.

# An object in an unusual place, or at an unusual hour.
EMPTY_S = 240.0  # Once a place has been seen empty for this long, an object there scores 0.5.
LONGEST_EMPTY_S = 6 * 3600.0  # More time than this adds nothing.
LOGIT_PER_DECADE_OVER, LOGIT_PER_DECADE_UNDER = 1.5, 5.0  # For each factor of ten from `EMPTY_S`.
MISSED_VISIT_S = 30.0  # The empty time that a visit is worth if it was expected and did not come.
HOUR_WEIGHT = 2.0  # The contrast with other hours is evidence that a place alone lacks.

# Speed. A speed ratio is a speed over the usual speed at that place.
RUNNING_RATIO, BRISK_RATIO = 2.4, 1.25
OVER_HIGH_RATIO = 1.3  # Running must also be this many times the view's high speed ratio.
LOGIT_PER_DOUBLING = 4.0
# A speed is normal for a place once this many visits there have reached this share of it.
NORMAL_AFTER_VISITS, SIMILAR_SPEED = 4, 0.85
BRISKNESS_UNIT = 0.1  # Cells of cover, times their speed ratio in excess of `BRISK_RATIO`.
BRISK_LOGIT = -1.7  # Above this, the logit of brisk motion hardly rises.

# Agitation is the share of the motion that goes back and forth.
AGITATED, AGITATION_PER_LOGIT = 0.2, 0.05


def strongest_motion_cue(
    motion: TrackedMotion, baseline: SceneBaseline, hour: int | None
) -> ScoredSpan | None:
    """The highest-scoring cue for one step, or None if no cue applies to it."""
    spans = [_agitation(motion, baseline), _speed(motion, baseline)]
    if motion.has_object:
        spans += [_place(motion, baseline), _hour(motion, baseline, hour)]
    return max((span for span in spans if span), key=lambda span: span.logit, default=None)


def _place(motion: TrackedMotion, baseline: SceneBaseline) -> ScoredSpan | None:
    if not baseline.watched_s:
        return None
    cell, region = motion.robust_peak(-baseline.visits, motion.is_object)
    visits = baseline.visits[cell]
    logit = _emptiness_logit(baseline.watched_s, visits) - _short_track_penalty(motion, baseline)
    how_often = _how_often(visits, baseline.watched_s)
    reason = f"something moves where this view is usually empty: {how_often}"
    return ScoredSpan(logit, reason, region=region)


def _hour(motion: TrackedMotion, baseline: SceneBaseline, hour: int | None) -> ScoredSpan | None:
    if hour is None:
        return None
    near = np.arange(hour - 1, hour + 2) % 24
    watched_s = baseline.watched_by_hour_s[near].sum()
    if not watched_s:
        return None
    # A quiet hour means something only if the place is busy at other hours.
    expected_visits = baseline.visits * watched_s / baseline.watched_s
    empty_s = np.minimum(watched_s, expected_visits * MISSED_VISIT_S)
    visits = baseline.visits_by_hour[near].sum(axis=0)
    cell, region = motion.robust_peak(empty_s / (visits + 1.0) ** 3, motion.is_object)
    hours = f"from {near[0]:02}:00 to {(near[-1] + 1) % 24:02}:00"
    how_often = f"{_how_often(visits[cell], watched_s)} {hours}"
    reason = f"something moves at an hour when this view is usually empty: {how_often}"
    logit = _emptiness_logit(HOUR_WEIGHT * empty_s[cell], visits[cell])
    return ScoredSpan(logit - _short_track_penalty(motion, baseline), reason, region=region)


def _speed(motion: TrackedMotion, baseline: SceneBaseline) -> ScoredSpan | None:
    if motion.cover.sum() < OBJECT_COVER:
        return None
    ratio = motion.net_speed / baseline.usual_speed
    cell, region = motion.robust_peak(ratio, motion.cover > 0)
    logit = _brisk_logit(motion, ratio)
    if not baseline.visits.any():
        reason = "motion, in a view whose usual pace is not yet known"
        return ScoredSpan(logit, reason, region=region)
    level = int(np.searchsorted(SPEED_LEVELS, SIMILAR_SPEED * motion.net_speed[cell]))
    visits_as_fast = baseline.visits_by_speed[cell][min(level, len(SPEED_LEVELS) - 1)]
    what = "brisk motion"
    if motion.has_object and visits_as_fast < NORMAL_AFTER_VISITS:
        threshold = max(RUNNING_RATIO, OVER_HIGH_RATIO * baseline.speed_ratios.high()[0])
        # Where few objects have been, a fast one may only be nearer to the camera.
        threshold *= _caution(max(baseline.visits[cell], 1))
        excess = baseline.speed_ratio_of(motion) / threshold
        if excess >= 1:
            logit = soft_cap(LOGIT_PER_DOUBLING * math.log2(excess), HIGHEST_LOGIT)
            what = "sudden speed, as of running"
    how_often = _how_often(visits_as_fast, baseline.watched_s)
    reason = f"{what}, at {ratio[cell]:.1f} times the usual pace here: {how_often}"
    return ScoredSpan(logit, reason, region=region)


def _brisk_logit(motion: TrackedMotion, speed_ratio: np.ndarray) -> float:
    """A logit that stays below zero, and ranks a crowd that hurries above one object that does."""
    briskness = (motion.cover * (speed_ratio - BRISK_RATIO).clip(0)).sum()
    logit = math.log2(max(briskness, 1e-3) / BRISKNESS_UNIT)
    return min(logit, BRISK_LOGIT + (logit - BRISK_LOGIT) / 30)


def _agitation(motion: TrackedMotion, baseline: SceneBaseline) -> ScoredSpan | None:
    history = baseline.agitation
    if not motion.agitation or not history.windows:
        return None
    threshold = max(AGITATED, history.high()[0] + 2 * AGITATION_PER_LOGIT)
    threshold *= _caution(history.windows)
    reason = (
        f"agitation, as of a fight: {motion.agitation:.0%} of the motion goes to and fro, "
        f"where {history.median()[0]:.0%} is usual"
    )
    logit = soft_cap((motion.agitation - threshold) / AGITATION_PER_LOGIT, HIGHEST_LOGIT)
    return ScoredSpan(logit, reason, region=motion.is_present)


def _caution(windows: int) -> float:
    """The factor that raises a threshold which was learnt from only this many windows."""
    return 1 + FEW_WINDOWS / windows


def _short_track_penalty(motion: TrackedMotion, baseline: SceneBaseline) -> float:
    """What is taken off the logit while the object's track is short enough to be chance."""
    return 0.0 if baseline.is_in_incident else motion.missing_strides


def _emptiness_logit(watched_s: float, visits: int) -> float:
    """The logit of an object at a place that had this many visits in this much footage."""
    # The cube makes the first few visits count, so that what recurs soon becomes normal.
    empty_s = min(watched_s, LONGEST_EMPTY_S) / (visits + 1.0) ** 3
    decades = math.log10(max(empty_s, 1e-3) / EMPTY_S)
    return decades * (LOGIT_PER_DECADE_OVER if decades > 0 else LOGIT_PER_DECADE_UNDER)


def _how_often(visits: int, watched_s: float) -> str:
    times = f"seen {wording.count(int(visits), 'time')}" if visits else "never seen"
    return f"{times} in {wording.duration(watched_s)}"
