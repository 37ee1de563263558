"""What a picture resembles, weighed with the motion that the class needs and the view's past."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vad.detectors.base import Embeddings
from vad.detectors.prompts import Prompts, Resemblance
from vad.detectors.routine.cue import Cue, levelled
from vad.detectors.routine.habits import Habits
from vad.motion.tracker import STIR, Moment

# The margin that scores 0.5 in a view with no past, and how much more multiplies the odds by e.
EVEN_MARGIN, MARGIN_SCALE = 0.027, 0.012
KNOWN_SPELLS, KNOWN_S = 10, 120.0  # A quiet view has only a picture a minute.
ABOVE_HIGH = 0.01  # Over what a known view has often reached.
RISE = 0.045  # Over its usual margin: enough for a change of the scene itself, such as smoke.
CLEAR_LEAD, NAMED_ODDS = 0.01, 1.0
CONFIRMED_WITHIN_S = 6.0
# The motion that leaves the odds as they are. Speeds are in picture heights a second.
EVEN_AGITATION, RUNNING_SPEED, IMPACT_SPEED, IMPACT_AGITATION = 0.08, 0.25, 0.35, 0.15
LEAST_GAIN, MOST_SUPPORT, WITHOUT_ITS_MOTION = 0.2, 1.5, -6.0
GOES_ON, GOING_ON_ODDS = 1.5, 0.2
LIKELY_WITHIN = 2.5
SUREST = 4.0


def confirmed(
    prompts: Prompts,
    resemblances: Sequence[Resemblance],
    pictures: Sequence[Embeddings],
    step_s: float,
) -> list[Resemblance]:
    """An activity outlasts one picture, so it counts only as far as another picture near it, if
    there is one, resembles some activity too. A crash or a blast is over at once."""
    is_activity = np.array([prompts.needs.get(name) == "activity" for name in prompts.anomalous])
    best = np.array([r.margins.max(where=is_activity, initial=-1) for r in resemblances])
    first_step = np.concatenate([each.first_step for each in pictures])
    is_unchanged = np.concatenate([each.is_unchanged for each in pictures])
    apart_s = np.abs(first_step[:, None] - first_step) * step_s
    is_near = (apart_s > 0) & (apart_s <= CONFIRMED_WITHIN_S) & ~is_unchanged
    excess = (best - np.where(is_near, best, -1).max(axis=1)).clip(0) * is_near.any(axis=1)
    pairs = zip(resemblances, excess, strict=True)
    return [replace(r, margins=r.margins - is_activity * its_excess) for r, its_excess in pairs]


def picture_cue(
    prompts: Prompts,
    resemblance: Resemblance,
    moments: Sequence[Moment],
    habits: Habits,
    is_unchanged: bool,
) -> Cue:
    """`moments` are the steps with motion in the picture's window."""
    classes, margins = list(prompts.anomalous), resemblance.margins
    needs = [prompts.needs.get(name) for name in classes]
    is_scenery = np.array([need is None for need in needs])
    bar, support = np.full(len(classes), EVEN_MARGIN), _support(moments)
    if habits.margins.spells >= (KNOWN_SPELLS if habits.watched_s < KNOWN_S else 1):
        # A passer-by in an orange coat is no change of scene.
        if not any(moment.fills_a_figure(moment.is_figure) for moment in moments):
            bar = np.where(is_scenery, np.minimum(bar, habits.margins.usual() + RISE), bar)
        bar = np.maximum(bar, habits.margins.high() + ABOVE_HIGH)
    elif is_unchanged:  # An empty yard may look like a ruin all night; only a rise is news.
        support[None] = WITHOUT_ITS_MOTION
    odds = (margins - bar) / MARGIN_SCALE + [support[need] for need in needs]
    if habits.is_in_incident:  # A fire that has been seen needs less to be still burning.
        odds = np.maximum(odds, np.minimum(odds + GOES_ON * is_scenery, GOING_ON_ODDS))
    # Flames are agitated, and resemble much else. If they are likely, they explain the rest.
    is_likely = is_scenery & (odds > max(0, odds.max() - LIKELY_WITHIN))
    best = int(np.argmax(np.where(is_likely, odds, -np.inf) if is_likely.any() else odds))
    strongest, reason = float(odds.max()), f'resembles "{resemblance.sentences[best]}"'
    if strongest > 0 and needs[best] not in (None, "change"):
        # Any shop counter resembles a robbery. A struggle there ranks above a calm one.
        gain = _gain(_agitation(moments) / EVEN_AGITATION)
        strongest, reason = strongest * gain, reason + ", with agitation" * (gain > 1)
    leads = (
        strongest >= NAMED_ODDS and (margins[best] - np.delete(margins, best) >= CLEAR_LEAD).all()
    )
    return Cue(levelled(strongest, SUREST), reason, label=classes[best] if leads else None)


def _support(moments: Sequence[Moment]) -> dict[str | None, float]:
    """What the motion adds to the odds of a class that needs each kind."""
    lack = 0.0 if any(moment.activity.any() for moment in moments) else WITHOUT_ITS_MOTION
    travels = [moment for moment in moments if moment.fills_a_figure(moment.is_travelling)]
    pace = max((m.pace[m.most(m.pace, m.is_travelling)[0]] for m in travels), default=0.0)
    # Traffic is fast, and no more a crash for that. What has just crashed is slow, but recoils.
    force = max(pace / IMPACT_SPEED, _agitation(moments) / IMPACT_AGITATION)
    return {
        None: 0.0,
        "activity": lack,
        "change": 0.0 if moments else WITHOUT_ITS_MOTION,
        "impact": lack + min(math.log2(_gain(force)), 0),
        "speed": lack + min(math.log2(_gain(pace / RUNNING_SPEED)), MOST_SUPPORT),
    }


def _agitation(moments: Sequence[Moment]) -> float:
    """The share of all the motion that went against the way that it had just gone."""
    against = sum((moment.reversal * moment.cover).sum() for moment in moments)
    return float(against / (sum((m.speed * m.cover).sum() for m in moments) + 2 * STIR))


def _gain(times_even: float) -> float:
    return LEAST_GAIN + (1 - LEAST_GAIN) * times_even
