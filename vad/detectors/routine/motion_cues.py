"""What a moment's figures do that this view's do not."""

import math

import numpy as np

from vad import wording
from vad.detectors.routine.cue import Cue, levelled
from vad.detectors.routine.habits import SPEEDS, Habits
from vad.motion.tracker import FIGURE_COVER, Moment

EMPTY_S = 240.0  # Watched for so long, a place that nobody has been in scores 0.5.
SURE_S = 6 * 3600.0
ODDS_PER_DECADE, ODDS_PER_DECADE_SHORT = 1.5, 5.0
BUSY_SPELL_S = 30.0  # What one visit that was due at this hour, and did not come, is worth.
HOUR_WEIGHT = 2.0  # The contrast with other hours is evidence that a place alone lacks.
RUNNING = 2.4  # Times the usual pace.
BRISK, EVEN_HURRY = 1.25, 0.1  # Times the usual pace; cells times the excess over that.
ODDS_PER_DOUBLING = 4.0
ABOVE_HIGH = 1.3  # Times the haste that the view has often seen.
FEW_SPELLS = 2
ROUTINE_SPELLS, SIMILAR_SPEED = 4, 0.85
ROUTINE_ODDS = -1.7
AGITATED, AGITATION_SCALE = 0.2, 0.05
SUREST = 2.75


def motion_cues(moment: Moment, habits: Habits, hour: int | None) -> list[Cue]:
    cues = [_agitation(moment, habits), _pace(moment, habits)]
    if moment.fills_a_figure(moment.is_figure):
        cues += [_place(moment, habits), _hour(moment, habits, hour)]
    return [cue for cue in cues if cue]


def _place(moment: Moment, habits: Habits) -> Cue | None:
    if not habits.watched_s:
        return None
    cell, cells = moment.most(-habits.visits, moment.is_figure)
    odds = _emptiness(habits.watched_s, habits.visits[cell]) - _doubt(moment, habits)
    how_often = _how_often(habits.visits[cell], habits.watched_s)
    return Cue(odds, f"something moves where this view is usually empty: {how_often}", cells)


def _hour(moment: Moment, habits: Habits, hour: int | None) -> Cue | None:
    if hour is None:
        return None
    near = np.arange(hour - 1, hour + 2) % 24
    if not (watched_s := habits.watched_by_hour_s[near].sum()):
        return None
    # A quiet hour tells only if the place is busy at others.
    due = habits.visits * watched_s / habits.watched_s
    empty_s, visits = np.minimum(watched_s, due * BUSY_SPELL_S), habits.visits_by_hour[near].sum(0)
    cell, cells = moment.most(empty_s / (visits + 1.0) ** 3, moment.is_figure)
    hours = f"from {near[0]:02}:00 to {(near[-1] + 1) % 24:02}:00"
    how_often = f"{_how_often(visits[cell], watched_s)} {hours}"
    reason = f"something moves at an hour when this view is usually empty: {how_often}"
    odds = _emptiness(HOUR_WEIGHT * empty_s[cell], visits[cell]) - _doubt(moment, habits)
    return Cue(odds, reason, cells)


def _pace(moment: Moment, habits: Habits) -> Cue | None:
    if moment.cover.sum() < FIGURE_COVER:
        return None
    ratio = moment.pace / habits.usual_pace
    cell, cells = moment.most(ratio, moment.cover > 0)
    # Short of an event, a crowd that hurries a little ranks above one figure that does.
    hurry = (moment.cover * (ratio - BRISK).clip(0)).sum()
    odds = _short_of_an_event(math.log2(max(hurry, 1e-3) / EVEN_HURRY))
    if not habits.visits.any():
        return Cue(odds, "motion, in a view whose usual pace is not yet known", cells)
    speed = min(int(np.searchsorted(SPEEDS, SIMILAR_SPEED * moment.pace[cell])), len(SPEEDS) - 1)
    seen, what = habits.at_speed[cell][speed], "brisk motion"
    if moment.fills_a_figure(moment.is_figure) and seen < ROUTINE_SPELLS:
        # Where few have been, a figure may only be nearer to the camera.
        doubt = 1 + FEW_SPELLS / max(habits.visits[cell], 1)
        bar = max(RUNNING, ABOVE_HIGH * habits.haste.high()[0]) * doubt
        if (excess := habits.haste_of(moment) / bar) >= 1:
            odds = levelled(ODDS_PER_DOUBLING * math.log2(excess), SUREST)
            what = "sudden speed, as of running"
    reason = f"{what}, at {ratio[cell]:.1f} times the usual pace here"
    return Cue(odds, f"{reason}: {_how_often(seen, habits.watched_s)}", cells)


def _agitation(moment: Moment, habits: Habits) -> Cue | None:
    if not moment.agitation or not (spells := habits.agitation.spells):
        return None
    doubt = 1 + FEW_SPELLS / spells
    bar = max(AGITATED, habits.agitation.high()[0] + 2 * AGITATION_SCALE) * doubt
    reason = (
        f"agitation, as of a fight: {moment.agitation:.0%} of the motion goes to and fro, "
        f"where {habits.agitation.usual()[0]:.0%} is usual"
    )
    odds = levelled((moment.agitation - bar) / AGITATION_SCALE, SUREST)
    return Cue(odds, reason, moment.is_present)


def _doubt(moment: Moment, habits: Habits) -> float:
    return 0.0 if habits.is_in_incident else moment.doubt


def _emptiness(watched_s: float, visits: int) -> float:
    """The cube makes the first few visits count, and a routine fade quickly."""
    rarity_s = min(watched_s, SURE_S) / (visits + 1.0) ** 3
    decades = math.log10(max(rarity_s, 1e-3) / EMPTY_S)
    return decades * (ODDS_PER_DECADE if decades > 0 else ODDS_PER_DECADE_SHORT)


def _short_of_an_event(odds: float) -> float:
    """In the same order as before."""
    return min(odds, ROUTINE_ODDS + (odds - ROUTINE_ODDS) / 30)


def _how_often(spells: int, watched_s: float) -> str:
    times = f"seen {wording.count(int(spells), 'time')}" if spells else "never seen"
    return f"{times} in {wording.duration(watched_s)}"
