"""A box around what stands out from the background, by a mixture of Gaussians (MOG2)."""

import cv2
import numpy as np

from vad.motion.grid import Box
from vad.motion.pairs import HEIGHT, WIDTH, LumaFrame, period_index

WARM_UP_S = 2.5
HISTORY_FRAMES = 100
SPECK_KERNEL = np.ones((2, 2), np.uint8)
MERGE_KERNEL = np.ones((9, 9), np.uint8)  # Regions that are this close are merged.


class Foreground:
    """Finds the box of the largest foreground region in each step.

    Each period has its own background model, which warms up on the frames just before the period.
    So a file can be cut between periods.
    """

    def __init__(self, step_s: float, period_s: float) -> None:
        self._step_s, self._period_s = step_s, period_s
        self._backgrounds: dict[int, cv2.BackgroundSubtractorMOG2] = {}
        self._largest: dict[int, tuple[int, Box]] = {}

    def add(self, frame: LumaFrame) -> None:
        now, soon = (period_index(frame.time_s + ahead, self._period_s) for ahead in (0, WARM_UP_S))
        is_new_model = now not in self._backgrounds
        self._backgrounds = {
            period: self._backgrounds.get(period)
            or cv2.createBackgroundSubtractorMOG2(HISTORY_FRAMES, detectShadows=False)
            for period in range(now, soon + 1)
        }
        masks = [background.apply(frame.luma) for background in self._backgrounds.values()]
        if not is_new_model and (region := _largest_region(masks[0])):
            step = period_index(frame.time_s, self._step_s)
            self._largest[step] = max(region, self._largest.get(step, region))

    def box_at(self, time_s: float) -> Box | None:
        region = self._largest.get(period_index(time_s, self._step_s))
        return region[1] if region else None


def _largest_region(mask: np.ndarray) -> tuple[int, Box] | None:
    """The area in pixels and the box of the mask's largest region, or None if it is empty."""
    cleaned = cv2.morphologyEx(mask, cv2.MORPH_OPEN, SPECK_KERNEL)
    count, labels = cv2.connectedComponents(cv2.dilate(cleaned, MERGE_KERNEL))
    if count < 2:
        return None
    areas = np.bincount(labels[cleaned > 0])
    region = (labels == areas.argmax()) & (cleaned > 0)
    x, y, width, height = cv2.boundingRect(region.view(np.uint8))
    return int(areas.max()), (x / WIDTH, y / HEIGHT, (x + width) / WIDTH, (y + height) / HEIGHT)
