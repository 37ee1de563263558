"""A camera that records only when something moves has watched the time between its clips too."""

LONGEST_CLIP_S, LONGEST_WAIT_S, SHORTEST_WAIT_S = 180.0, 3 * 86_400.0, 15.0
LEAST_WAITS = 10


class Triggers:
    def __init__(self) -> None:
        self._end_s: float | None = None
        self._waits = self._others = 0

    def wait_before(self, start_s: float | None, duration_s: float) -> tuple[float, float] | None:
        """Since the last clip ended, if the camera was waiting and not switched off."""
        end_s, self._end_s = self._end_s, None if start_s is None else start_s + duration_s
        if start_s is None or end_s is None:
            return None
        is_wait = (
            duration_s <= LONGEST_CLIP_S and SHORTEST_WAIT_S < start_s - end_s < LONGEST_WAIT_S
        )
        self._waits, self._others = self._waits + is_wait, self._others + (not is_wait)
        return (
            (end_s, start_s) if is_wait and self._waits >= max(LEAST_WAITS, self._others) else None
        )
