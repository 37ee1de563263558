"""Whether a view has frozen. A live picture's grain never rests, unless its codec drops the
grain of a still scene; such a view often rests, and then resting tells nothing."""

from vad import wording
from vad.detectors.routine.cue import Cue

DEAD_GRAIN = 0.04  # A clock may run on.
LIVELY_GRAIN, LIVELY_S = 0.08, 30.0
AROUND_MOTION = 1.5  # A codec redraws more than what moved.
LULL_S, FROZEN_S = 5.0, 10.0
ROUTINE_LULLS = 3
SAME_LIGHT = 0.15
FROZEN_ODDS, LASTING_ODDS = 2.5, 2.0


class Liveness:
    def __init__(self) -> None:
        self._grain = self._brightness = self._live_s = self._dead_s = 0.0
        self._lulls = 0

    def see(
        self, grain: float, moving: float, brightness: float, step_s: float
    ) -> tuple[Cue, float] | None:
        """`moving` is a share of the cells. The cue comes with how many seconds ago it began."""
        if grain > DEAD_GRAIN:
            self._lulls += self._dead_s >= LULL_S
            self._live_s, self._dead_s = self._live_s + step_s, 0.0
            share = min(1.0, step_s / min(self._live_s, LIVELY_S))
            self._grain += share * (grain - AROUND_MOTION * moving - self._grain)
            self._brightness += share * (brightness - self._brightness)
            return None
        was_frozen = self._dead_s >= FROZEN_S
        self._dead_s += step_s
        was_lively = self._live_s >= LIVELY_S and self._grain >= LIVELY_GRAIN
        # Grain also vanishes when a light comes on.
        is_relit = abs(brightness - self._brightness) > SAME_LIGHT * self._brightness
        if self._dead_s < FROZEN_S or not was_lively or is_relit or self._lulls >= ROUTINE_LULLS:
            return None
        reason = f"the picture is frozen, after {wording.duration(self._live_s)} of live footage"
        if was_frozen:
            return Cue(LASTING_ODDS, reason), 0.0
        return Cue(FROZEN_ODDS, reason), self._dead_s
