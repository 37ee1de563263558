"""The cue for a frozen image: the sensor noise, or grain, stops.

Some codecs drop the grain of a still scene. The grain of such a view stops often, and is ignored.
"""

from vad import wording
from vad.detectors.spans import ScoredSpan, last_steps

# Grain is the share of the cells in which two consecutive frames differ at all.
FROZEN_GRAIN = 0.04  # It is not zero, because a burnt-in clock may run on.
LIVE_GRAIN, LIVE_S = 0.08, 30.0  # A view must first have had this much grain for this long.
MOTION_SPREAD = 1.5  # A codec redraws this many times the cells that moved.
FROZEN_S = 10.0
PAUSE_S, NORMAL_AFTER_PAUSES = 5.0, 3  # After this many pauses in the grain, they are normal.
SAME_BRIGHTNESS = 0.15  # As a share of the usual brightness.
FROZEN_LOGIT, STILL_FROZEN_LOGIT = 2.5, 2.0


class FreezeMonitor:
    """Follows the grain of one view, step by step."""

    def __init__(self, step_s: float) -> None:
        self._step_s = step_s
        self._usual_grain = self._usual_brightness = 0.0  # Running means over the live steps.
        self._live_s = self._paused_s = 0.0
        self._pauses = 0

    def update(self, grain: float, moving_share: float, brightness: float) -> ScoredSpan | None:
        """Take the next step, and return a span that ends with it if the image is frozen."""
        if grain > FROZEN_GRAIN:
            self._add_live_step(grain - MOTION_SPREAD * moving_share, brightness)
            return None
        was_frozen = self._paused_s >= FROZEN_S
        self._paused_s += self._step_s
        was_live = self._live_s >= LIVE_S and self._usual_grain >= LIVE_GRAIN
        if self._paused_s < FROZEN_S or not was_live or self._pauses >= NORMAL_AFTER_PAUSES:
            return None
        if abs(brightness - self._usual_brightness) > SAME_BRIGHTNESS * self._usual_brightness:
            return None  # Grain also vanishes when a light comes on.
        reason = f"the picture is frozen, after {wording.duration(self._live_s)} of live footage"
        if was_frozen:
            return ScoredSpan(STILL_FROZEN_LOGIT, reason)
        return ScoredSpan(FROZEN_LOGIT, reason, last_steps(self._paused_s, self._step_s))

    def _add_live_step(self, grain: float, brightness: float) -> None:
        if self._paused_s >= PAUSE_S:
            self._pauses += 1
        self._live_s, self._paused_s = self._live_s + self._step_s, 0.0
        share = min(1.0, self._step_s / min(self._live_s, LIVE_S))
        self._usual_grain += share * (grain - self._usual_grain)
        self._usual_brightness += share * (brightness - self._usual_brightness)
