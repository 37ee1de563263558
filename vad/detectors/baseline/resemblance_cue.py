"""The cue that comes from what a frame resembles, weighed with its motion and its view's past."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vad.detectors.base import Embeddings
from vad.detectors.baseline.scene import SceneBaseline
from vad.detectors.prompts import Prompts, Resemblance
from vad.detectors.spans import UNUSUAL, ScoredSpan, soft_cap
from vad.motion.tracker import AGITATION_DAMPING, TrackedMotion

HIGHEST_LOGIT = 4.0
CONFIRMED_WITHIN_S = 6.0

# The margin that a class must reach. A scene class is one that needs no motion, such as fire.
NEW_VIEW_MARGIN = 0.027  # It scores 0.5 in a view with no past.
MARGIN_PER_LOGIT = 0.012
# A view's margins are known after this many windows, or this long: a quiet view has few frames.
KNOWN_AFTER_WINDOWS, KNOWN_AFTER_S = 10, 120.0
OVER_HIGH_MARGIN = 0.01  # A margin must beat a known view's high margin by this much.
OVER_MEDIAN_MARGIN = 0.045  # For a scene class, this much over the view's median can be enough.

# The motion that leaves a logit as it is. Speeds are in frame heights a second.
NEUTRAL_AGITATION, RUNNING_SPEED, IMPACT_SPEED, IMPACT_AGITATION = 0.08, 0.25, 0.35, 0.15
LEAST_GAIN = 0.2
MOST_SPEED_SUPPORT = 1.5  # The most that speed adds to the logit.
NO_MOTION_SUPPORT = -6.0  # What is added to the logit of a class that lacks its motion.

# During an incident, a scene class's logit gets this bonus, but is raised no higher than this.
ONGOING_BONUS, ONGOING_LOGIT = 1.5, 0.2
SCENE_CLASS_PREFERENCE = 2.5  # A scene class gives the reason if its logit is this near the best.
# The class becomes the label if it has this logit, and its margin leads every other by this much.
LABELLED_LOGIT, CLEAR_LEAD = 1.0, 0.01


def confirmed(
    prompts: Prompts,
    resemblances: Sequence[Resemblance],
    embeddings: Sequence[Embeddings],
    step_s: float,
) -> list[Resemblance]:
    """The resemblances, with the margins of activities cut to what a nearby frame confirms.

    An activity outlasts one frame, so if there are other frames nearby, one of them must resemble
    some activity too. Other classes are left alone, since a crash or a blast is over at once.
    """
    is_activity = np.array([prompts.needs.get(name) == "activity" for name in prompts.anomalous])
    best = np.array([r.margins.max(where=is_activity, initial=-1) for r in resemblances])
    first_step = np.concatenate([part.first_step for part in embeddings])
    is_unchanged = np.concatenate([part.is_unchanged for part in embeddings])
    apart_s = np.abs(first_step[:, None] - first_step) * step_s
    is_near = (apart_s > 0) & (apart_s <= CONFIRMED_WITHIN_S) & ~is_unchanged
    best_nearby = np.where(is_near, best, -1).max(axis=1)
    excesses = np.where(is_near.any(axis=1), (best - best_nearby).clip(0), 0)
    pairs = zip(resemblances, excesses, strict=True)
    return [replace(r, margins=r.margins - np.where(is_activity, excess, 0)) for r, excess in pairs]


def resemblance_cue(
    prompts: Prompts,
    resemblance: Resemblance,
    motion: Sequence[TrackedMotion],
    baseline: SceneBaseline,
    is_unchanged: bool,
) -> ScoredSpan:
    """Score one frame. `motion` has the steps of the frame's window in which something moved."""
    classes, margins = list(prompts.anomalous), resemblance.margins
    needs = [prompts.needs.get(name) for name in classes]
    is_scene_class = np.array([need is None for need in needs])
    thresholds, support = np.full(len(classes), NEW_VIEW_MARGIN), _motion_support(motion)
    windows_needed = KNOWN_AFTER_WINDOWS if baseline.watched_s < KNOWN_AFTER_S else 1
    if baseline.margins.windows >= windows_needed:
        # A passer-by in an orange coat is no change of scene.
        if not any(step.has_object for step in motion):
            lowered = np.minimum(thresholds, baseline.margins.median() + OVER_MEDIAN_MARGIN)
            thresholds = np.where(is_scene_class, lowered, thresholds)
        thresholds = np.maximum(thresholds, baseline.margins.high() + OVER_HIGH_MARGIN)
    elif is_unchanged:  # An empty yard may look like a ruin all night, so only a rise counts.
        support[None] = NO_MOTION_SUPPORT
    logits = (margins - thresholds) / MARGIN_PER_LOGIT + [support[need] for need in needs]
    if (
        baseline.is_in_incident
    ):  # A fire that has been seen needs less evidence to be burning still.
        raised = np.maximum(logits, np.minimum(logits + ONGOING_BONUS, ONGOING_LOGIT))
        logits = np.where(is_scene_class, raised, logits)
    best = _best_explanation(logits, is_scene_class)
    logit, reason = float(logits.max()), f'resembles "{resemblance.sentences[best]}"'
    if logit > 0 and needs[best] not in (None, "change"):
        # Any shop counter resembles a robbery, so rank a struggle there above a calm scene.
        gain = _gain(_agitation(motion) / NEUTRAL_AGITATION)
        logit *= gain
        if gain > 1:
            reason += ", with agitation"
    label = UNUSUAL
    if logit >= LABELLED_LOGIT and (margins[best] - np.delete(margins, best) >= CLEAR_LEAD).all():
        label = classes[best]
    return ScoredSpan(soft_cap(logit, HIGHEST_LOGIT), reason, label=label, is_resemblance=True)


def _best_explanation(logits: np.ndarray, is_scene_class: np.ndarray) -> int:
    """The index of the class that gives the reason."""
    # Flames are agitated and resemble much else, so if they are likely, they explain the rest.
    is_likely = is_scene_class & (logits > max(0, logits.max() - SCENE_CLASS_PREFERENCE))
    return int(np.argmax(np.where(is_likely, logits, -np.inf) if is_likely.any() else logits))


def _motion_support(motion: Sequence[TrackedMotion]) -> dict[str | None, float]:
    """What a window's motion adds to a class's logit, by the kind of motion that it needs."""
    activity = 0.0 if any(step.is_active.any() for step in motion) else NO_MOTION_SUPPORT
    speed = max(map(_travel_speed, motion), default=0.0)
    # Traffic is fast without being a crash. What has just crashed is slow, but recoils.
    force = max(speed / IMPACT_SPEED, _agitation(motion) / IMPACT_AGITATION)
    return {
        None: 0.0,
        "activity": activity,
        "change": 0.0 if motion else NO_MOTION_SUPPORT,
        "impact": activity + min(math.log2(_gain(force)), 0),
        "speed": activity + min(math.log2(_gain(speed / RUNNING_SPEED)), MOST_SPEED_SUPPORT),
    }


def _travel_speed(step: TrackedMotion) -> float:
    """The speed of the fastest thing that is crossing the frame, or zero if there is none."""
    if not step.is_object_sized(step.is_travelling):
        return 0.0
    cell, _ = step.robust_peak(step.net_speed, step.is_travelling)
    return step.net_speed[cell]


def _agitation(motion: Sequence[TrackedMotion]) -> float:
    """The share of a window's motion that went against the direction that it had just before."""
    reversed_ = sum((step.reversal * step.cover).sum() for step in motion)
    total = sum((step.speed * step.cover).sum() for step in motion)
    return float(reversed_ / (total + 2 * AGITATION_DAMPING))


def _gain(ratio_to_neutral: float) -> float:
    """A factor that is `LEAST_GAIN` for no motion, and 1 for the neutral amount."""
    return LEAST_GAIN + (1 - LEAST_GAIN) * ratio_to_neutral
