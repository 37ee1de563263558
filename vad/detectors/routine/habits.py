"""What one view has shown, in a fixed amount of memory.

It counts spells of a few seconds. An incident is one spell however long it lasts, and is learnt
only when it is over, so it excuses neither its own second half nor the next one like it.
"""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from vad.motion.grid import COLUMNS, ROWS
from vad.motion.tracker import FIGURE_COVER, NEIGHBOURS, Moment

SPELL_S = 5.0
OVER_AFTER_S = 20.0
# What goes on for longer is the new normal. A view that opens on it has no other.
HELD_TIMES_WATCHED, HELD_S = 4, (120.0, 3600.0)
SPEEDS = 0.02 * 2 ** (np.arange(28) / 4)  # Picture heights a second.
LEAST_COVER = 0.05
STROLL = 0.05  # In a wide view. It ranks a view's first seconds, and makes no event.
BORROWED_SPELLS = 2
HIGH_SHARE, HIGH_SPELLS = 0.01, 3


class Peaks:
    """The spread of each spell's peak, for several measures at once."""

    def __init__(self, levels: np.ndarray) -> None:
        self._levels = levels
        self._at_least = np.zeros((1, len(levels)), np.int32)
        self.spells = 0

    def add(self, peaks: np.ndarray) -> None:
        self._at_least = self._at_least + (peaks[:, None] >= self._levels)
        self.spells += 1

    def high(self) -> np.ndarray:
        """What a few spells have reached."""
        few = min(HIGH_SPELLS, 1 + self.spells // 4)
        return self._reached_by(max(few, HIGH_SHARE * self.spells))

    def usual(self) -> np.ndarray:
        return self._reached_by(max(1, self.spells / 2))

    def _reached_by(self, spells: float) -> np.ndarray:
        return self._levels[np.maximum((self._at_least >= spells).sum(axis=1) - 1, 0)]


@dataclass
class _Spell:
    hour: int | None
    length_s: float = 0.0
    speed: np.ndarray | None = None  # Per cell, of the fastest figure.
    paces: np.ndarray | float = 0.0  # Per cell: the figures' cover, and that times their log pace.
    haste: float | None = None
    agitation: float | None = None
    margins: np.ndarray | None = None

    def add_travel(self, moment: Moment) -> None:
        # In a crowd nobody gains new ground.
        is_solid = moment.cover >= np.where(moment.is_figure, LEAST_COVER, FIGURE_COVER)
        speed = moment.pace * (moment.is_travelling & is_solid)
        self.speed = speed if self.speed is None else np.maximum(self.speed, speed)
        cover, logs = moment.cover * (speed > 0), np.log(np.maximum(speed, SPEEDS[0]))
        self.paces = self.paces + np.dstack([cover, cover * logs])


class Habits:
    def __init__(self) -> None:
        self.watched_s = 0.0
        # Per cell and speed: spells with a figure at least that fast, there or next to it.
        self.at_speed = np.zeros((ROWS, COLUMNS, len(SPEEDS)), np.int32)
        self.visits = np.zeros((ROWS, COLUMNS), np.int32)
        self._paces = np.zeros((ROWS, COLUMNS, 2))
        self.usual_pace = np.full((ROWS, COLUMNS), STROLL)
        self.watched_by_hour_s = np.zeros(24)
        self.visits_by_hour = np.zeros((24, ROWS, COLUMNS), np.int32)
        self.agitation = Peaks(np.linspace(0, 1, 101))
        self.haste = Peaks(2 ** np.linspace(0, 5, 81))
        self.margins = Peaks(np.linspace(-0.2, 0.2, 401))
        self._spells: deque[_Spell] = deque()
        self._calm_s, self._held_s = OVER_AFTER_S, HELD_S[0]

    @property
    def is_in_incident(self) -> bool:
        return self._calm_s < OVER_AFTER_S

    def haste_of(self, moment: Moment) -> float:
        """How many times the usual pace its fastest figure has kept up."""
        ratio = moment.kept_pace / self.usual_pace
        return float(ratio[moment.most(ratio, moment.is_figure)[0]])

    def note(
        self,
        moment: Moment | None,
        margins: list[np.ndarray],
        hour: int | None,
        step_s: float,
        is_high: bool,
    ) -> None:
        spell = self._spell_for(hour, step_s, is_high)
        spell.length_s += step_s
        for each in margins:
            spell.margins = each if spell.margins is None else np.maximum(spell.margins, each)
        if moment and moment.is_present.any():
            spell.agitation = max(spell.agitation or 0.0, moment.agitation)
        if moment and moment.fills_a_figure(moment.is_figure) and self.visits.any():
            spell.haste = max(spell.haste or 0.0, self.haste_of(moment))
        if moment and moment.is_travelling.any():
            spell.add_travel(moment)

    def _spell_for(self, hour: int | None, step_s: float, is_high: bool) -> _Spell:
        self._calm_s = 0.0 if is_high else self._calm_s + step_s
        if self.is_in_incident:
            self._held_s -= step_s
        else:
            self._held_s = min(max(HELD_TIMES_WATCHED * self.watched_s, HELD_S[0]), HELD_S[1])
        is_held = self.is_in_incident and self._held_s >= 0
        if not self._spells or (self._spells[-1].length_s >= SPELL_S and not is_held):
            self._spells.append(_Spell(hour))
        # What has only just happened may be an incident's start, but a new view cannot wait.
        if len(self._spells) > (2 if self.watched_s >= 2 * SPELL_S else 1) and not is_held:
            self._learn(self._spells.popleft())
        return self._spells[-1]

    def note_emptiness(self, start_s: float, end_s: float) -> None:
        """Between two clips, by the local clock. It ends any incident."""
        hours = np.arange(start_s // 3600, end_s // 3600 + 2)
        lengths_s = np.diff((hours * 3600).clip(start_s, end_s))
        np.add.at(self.watched_by_hour_s, hours[:-1].astype(int) % 24, lengths_s)
        self.watched_s += end_s - start_s
        self._calm_s += end_s - start_s
        while self._spells and not self.is_in_incident:
            self._learn(self._spells.popleft())

    def _learn(self, spell: _Spell) -> None:
        length_s = min(spell.length_s, 2 * SPELL_S)
        self.watched_s += length_s
        if spell.hour is not None:
            self.watched_by_hour_s[spell.hour] += length_s
        if spell.margins is not None:
            self.margins.add(spell.margins)
        if spell.haste is not None:
            self.haste.add(np.array([spell.haste]))
        if spell.agitation is not None:
            self.agitation.add(np.array([spell.agitation]))
        if spell.speed is not None and spell.speed.any():
            speed = cv2.dilate(spell.speed, NEIGHBOURS)
            self.visits += speed > 0
            self.at_speed += speed[..., None] >= SPEEDS
            self._learn_paces(np.asarray(spell.paces))
            if spell.hour is not None:
                self.visits_by_hour[spell.hour] += speed > 0

    def _learn_paces(self, paces: np.ndarray) -> None:
        """Perspective gives each cell its own. One that is seldom visited takes the view's."""
        paces = cv2.boxFilter(paces, -1, (3, 3), normalize=False)
        self._paces += paces / np.maximum(paces[..., :1], 1)
        weights, logs = np.moveaxis(self._paces, -1, 0)
        overall = logs.sum() / weights.sum()
        self.usual_pace = np.exp((logs + BORROWED_SPELLS * overall) / (weights + BORROWED_SPELLS))
