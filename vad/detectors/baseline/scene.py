"""The scene baseline: statistics of what one view usually shows, in a fixed amount of memory.

It counts in windows of a few seconds. An incident is one window however long it lasts, and is added
only when it is over, so it makes neither its own second half nor the next one like it look normal.
"""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from vad.motion.grid import COLUMNS, ROWS
from vad.motion.tracker import NEIGHBOURS, OBJECT_COVER, TrackedMotion

WINDOW_S = 5.0
INCIDENT_OVER_AFTER_S = 20.0  # Without a step that is an event.
# An incident is held back for this many times as long as the view was observed, within these
# limits. What lasts longer is the new normal, and a view that opens on it has no other.
HOLD_FACTOR, SHORTEST_HOLD_S, LONGEST_HOLD_S = 4, 120.0, 3600.0
SPEED_LEVELS = 0.02 * 2 ** (np.arange(28) / 4)  # Frame heights a second.
LEAST_COVER = 0.05  # Of a cell, for an object's speed to be recorded there.
# A walker's speed in a wide view. It ranks a new view's first seconds, and makes no event.
INITIAL_USUAL_SPEED = 0.05
PRIOR_WINDOWS = 2  # The weight of the whole view's usual speed in that of each cell.
# A high value is one that this share of the windows reached, and at least this many of them.
HIGH_SHARE, HIGH_WINDOWS = 0.01, 3


class PeakHistogram:
    """The distribution of each window's peak value, for one measure or several at once."""

    def __init__(self, levels: np.ndarray) -> None:
        self._levels = levels
        self._at_least = np.zeros((1, len(levels)), np.int32)  # Windows, by measure and level.
        self.windows = 0

    def add(self, peaks: np.ndarray) -> None:
        """Count one window, given its peak for each measure."""
        self._at_least = self._at_least + (peaks[:, None] >= self._levels)
        self.windows += 1

    def high(self) -> np.ndarray:
        """For each measure, the 99th percentile, or the level that a few windows have reached."""
        few = min(HIGH_WINDOWS, 1 + self.windows // 4)
        return self._reached_by(max(few, HIGH_SHARE * self.windows))

    def median(self) -> np.ndarray:
        return self._reached_by(max(1, self.windows / 2))

    def _reached_by(self, windows: float) -> np.ndarray:
        return self._levels[np.maximum((self._at_least >= windows).sum(axis=1) - 1, 0)]


@dataclass
class _WindowStats:
    """What one window has shown so far. A measure is None until a step has given it a value."""

    hour: int | None
    length_s: float = 0.0
    top_speed: np.ndarray | None = None  # By cell.
    speed_sums: np.ndarray | float = 0.0  # By cell: the sums of cover, and of cover * log speed.
    speed_ratio: float | None = None
    agitation: float | None = None
    margins: np.ndarray | None = None  # By class of prompts.

    def add_travel(self, motion: TrackedMotion) -> None:
        # In a crowd nobody enters new cells, so whatever is large enough counts as an object.
        is_solid = motion.cover >= np.where(motion.is_object, LEAST_COVER, OBJECT_COVER)
        speed = motion.net_speed * (motion.is_travelling & is_solid)
        self.top_speed = speed if self.top_speed is None else np.maximum(self.top_speed, speed)
        cover, log_speed = motion.cover * (speed > 0), np.log(np.maximum(speed, SPEED_LEVELS[0]))
        self.speed_sums = self.speed_sums + np.dstack([cover, cover * log_speed])


class SceneBaseline:
    """Where objects go in one view, how fast and at what hours, and what its frames resemble."""

    def __init__(self) -> None:
        self.watched_s = 0.0
        self.watched_by_hour_s = np.zeros(24)
        # A visit to a cell is a window in which an object travelled in or next to it.
        self.visits = np.zeros((ROWS, COLUMNS), np.int32)
        self.visits_by_hour = np.zeros((24, ROWS, COLUMNS), np.int32)
        # The visits in which the object was at least as fast as each of the levels.
        self.visits_by_speed = np.zeros((ROWS, COLUMNS, len(SPEED_LEVELS)), np.int32)
        self.usual_speed = np.full((ROWS, COLUMNS), INITIAL_USUAL_SPEED)
        self.agitation = PeakHistogram(np.linspace(0, 1, 101))
        self.speed_ratios = PeakHistogram(2 ** np.linspace(0, 5, 81))
        self.margins = PeakHistogram(np.linspace(-0.2, 0.2, 401))
        self._speed_sums = np.zeros((ROWS, COLUMNS, 2))
        self._pending: deque[_WindowStats] = deque()  # Too recent to be counted.
        self._since_event_s, self._hold_left_s = INCIDENT_OVER_AFTER_S, SHORTEST_HOLD_S

    @property
    def is_in_incident(self) -> bool:
        return self._since_event_s < INCIDENT_OVER_AFTER_S

    def speed_ratio_of(self, motion: TrackedMotion) -> float:
        """The sustained speed of a step's fastest object, over the usual speed at its place."""
        ratio = motion.sustained_speed / self.usual_speed
        cell, _ = motion.robust_peak(ratio, motion.is_object)
        return float(ratio[cell])

    def add_step(
        self,
        motion: TrackedMotion | None,
        margins: list[np.ndarray],
        hour: int | None,
        step_s: float,
        is_event: bool,
    ) -> None:
        """Add a step that has been scored. `margins` has an array for each of its embeddings."""
        window = self._advance(hour, step_s, is_event)
        window.length_s += step_s
        for row in margins:
            window.margins = row if window.margins is None else np.maximum(window.margins, row)
        if motion is None:
            return
        if motion.is_present.any():
            window.agitation = max(window.agitation or 0.0, motion.agitation)
        if motion.has_object and self.visits.any():
            window.speed_ratio = max(window.speed_ratio or 0.0, self.speed_ratio_of(motion))
        if motion.is_travelling.any():
            window.add_travel(motion)

    def add_empty_time(self, start_s: float, end_s: float) -> None:
        """Count the time between two clips, by the camera's clock, as time when nothing moved."""
        hours = np.arange(start_s // 3600, end_s // 3600 + 2)
        lengths_s = np.diff((hours * 3600).clip(start_s, end_s))
        np.add.at(self.watched_by_hour_s, hours[:-1].astype(int) % 24, lengths_s)
        self.watched_s += end_s - start_s
        self._since_event_s += end_s - start_s
        while self._pending and not self.is_in_incident:
            self._learn(self._pending.popleft())

    def _advance(self, hour: int | None, step_s: float, is_event: bool) -> _WindowStats:
        """Move on by one step, count any window that is due, and return the step's window."""
        self._since_event_s = 0.0 if is_event else self._since_event_s + step_s
        if self.is_in_incident:
            self._hold_left_s -= step_s
        else:
            hold_s = max(HOLD_FACTOR * self.watched_s, SHORTEST_HOLD_S)
            self._hold_left_s = min(hold_s, LONGEST_HOLD_S)
        is_held = self.is_in_incident and self._hold_left_s >= 0
        if not self._pending or (self._pending[-1].length_s >= WINDOW_S and not is_held):
            self._pending.append(_WindowStats(hour))
        # The last full window may turn out to start an incident, but a new view cannot wait.
        most_pending = 2 if self.watched_s >= 2 * WINDOW_S else 1
        if len(self._pending) > most_pending and not is_held:
            self._learn(self._pending.popleft())
        return self._pending[-1]

    def _learn(self, window: _WindowStats) -> None:
        length_s = min(window.length_s, 2 * WINDOW_S)
        self.watched_s += length_s
        if window.hour is not None:
            self.watched_by_hour_s[window.hour] += length_s
        if window.margins is not None:
            self.margins.add(window.margins)
        if window.speed_ratio is not None:
            self.speed_ratios.add(np.array([window.speed_ratio]))
        if window.agitation is not None:
            self.agitation.add(np.array([window.agitation]))
        if window.top_speed is not None and window.top_speed.any():
            speed = cv2.dilate(window.top_speed, NEIGHBOURS)
            self.visits += speed > 0
            self.visits_by_speed += speed[..., None] >= SPEED_LEVELS
            self._learn_usual_speed(np.asarray(window.speed_sums))
            if window.hour is not None:
                self.visits_by_hour[window.hour] += speed > 0

    def _learn_usual_speed(self, sums: np.ndarray) -> None:
        """Update each cell's geometric mean speed, which perspective makes differ between cells.

        A cell that is seldom visited stays near the mean of the whole view.
        """
        sums = cv2.boxFilter(sums, -1, (3, 3), normalize=False)
        self._speed_sums += sums / np.maximum(sums[..., :1], 1)
        weights, logs = np.moveaxis(self._speed_sums, -1, 0)
        overall = logs.sum() / weights.sum()
        self.usual_speed = np.exp((logs + PRIOR_WINDOWS * overall) / (weights + PRIOR_WINDOWS))
