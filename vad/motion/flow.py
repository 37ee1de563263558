"""How far each pixel went between two frames."""

import cv2
import numpy as np

from vad.motion.change import Change
from vad.motion.pairs import HEIGHT, WIDTH

SHRUNK = 4
SMALL = WIDTH // SHRUNK, HEIGHT // SHRUNK
PIXELS = np.dstack(np.meshgrid(*map(np.arange, SMALL))).astype(np.float32)
SILHOUETTE_BLUR = 2.0
LEAST_LEAP = 0.75  # In shrunken pixels.
STEADY = 0.4  # Of a leap: how far it may differ from the one before.


class OpticalFlow:
    """Flow on the picture loses a figure that goes more than its own width from frame to frame,
    as a runner does. Its silhouette in the differences has no background, and can be followed.
    Rain has silhouettes too, so only leaps that keep their pace and direction are believed."""

    def __init__(self) -> None:
        self._of_pictures = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        # At the preset's quarter size a figure is three pixels tall.
        self._of_pictures.setFinestScale(1)
        self._of_silhouettes = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._of_silhouettes.setFinestScale(0)
        self._of_silhouettes.setUseMeanNormalization(False)
        self._silhouette: np.ndarray | None = None
        self._back: np.ndarray | None = None  # From that silhouette to the one before it.

    def within(self, change: Change, follows_the_last: bool) -> np.ndarray:
        """Rightwards and downwards, without the camera's shake."""
        earlier = change.earlier.luma if change.steadied is None else change.steadied
        flow = self._of_pictures.calc(earlier, change.later.luma, None)  # type: ignore[call-overload]
        if not follows_the_last:
            self._silhouette = self._back = None
        if (leaps := self._leaps(change.mask)) is not None:
            is_longer = cv2.magnitude(*cv2.split(leaps)) > cv2.magnitude(*cv2.split(flow))
            cv2.copyTo(leaps, is_longer.view(np.uint8), flow)
        return flow

    def _leaps(self, mask: np.ndarray) -> np.ndarray | None:
        small = cv2.resize(mask.view(np.uint8) * 255, SMALL, interpolation=cv2.INTER_AREA)
        before, self._silhouette = (
            self._silhouette,
            cv2.GaussianBlur(small, (0, 0), SILHOUETTE_BLUR),
        )
        if before is None:
            return None
        back = self._of_silhouettes.calc(self._silhouette, before, None)  # type: ignore[call-overload]
        earlier, self._back = self._back, back
        if earlier is None:
            return None
        earlier = cv2.remap(earlier, PIXELS + back, None, cv2.INTER_LINEAR)
        length, swerve = np.linalg.norm([back, back - earlier], axis=-1)
        is_leap = (length > LEAST_LEAP) & (swerve < STEADY * length)
        leaps = back * is_leap[..., None] * np.float32(-SHRUNK)
        return cv2.resize(leaps, (WIDTH, HEIGHT), interpolation=cv2.INTER_NEAREST)
