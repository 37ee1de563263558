"""Recognises a camera that records only when something moves, and so sees nothing in between."""

# A gap between two clips is idle time if the later clip is this short, and the gap in this range.
LONGEST_CLIP_S = 180.0
SHORTEST_IDLE_S, LONGEST_IDLE_S = 15.0, 3 * 86_400.0
LEAST_IDLE_GAPS = 10


class TriggeredRecording:
    """Tells from the gaps between a camera's clips whether it was idle in them or switched off."""

    def __init__(self) -> None:
        self._last_end_s: float | None = None
        self._idle_gaps = self._other_gaps = 0

    def add_clip(self, start_s: float | None, duration_s: float) -> tuple[float, float] | None:
        """Take the next clip, and return the start and end of any idle time before it.

        Times are by the camera's clock. `start_s` is None for an undated clip.
        """
        last_end_s = self._last_end_s
        self._last_end_s = None if start_s is None else start_s + duration_s
        if start_s is None or last_end_s is None:
            return None
        if (
            duration_s > LONGEST_CLIP_S
            or not SHORTEST_IDLE_S < start_s - last_end_s < LONGEST_IDLE_S
        ):
            self._other_gaps += 1
            return None
        self._idle_gaps += 1
        if self._idle_gaps < max(LEAST_IDLE_GAPS, self._other_gaps):
            return None
        return last_end_s, start_s
