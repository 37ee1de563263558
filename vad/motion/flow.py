"""Dense optical flow: how far each pixel moved between two frames."""

import cv2
import numpy as np

from vad.motion.change import Change
from vad.motion.pairs import HEIGHT, WIDTH

DOWNSCALE = 4
SILHOUETTE_SIZE = WIDTH // DOWNSCALE, HEIGHT // DOWNSCALE
PIXELS = np.dstack(np.meshgrid(*map(np.arange, SILHOUETTE_SIZE))).astype(np.float32)
SILHOUETTE_BLUR = 2.0
MIN_SILHOUETTE_FLOW = 0.75  # In pixels of the silhouette. Slower flow is taken from the picture.
# How far the flow may differ from the previous pair's, as a share of its length.
MAX_FLOW_CHANGE = 0.4


class OpticalFlow:
    """DIS optical flow, corrected for objects that move fast.

    Flow on the picture loses an object that moves more than its own width between frames, as a
    runner does. Its silhouette in the mask of changes has no background, and can still be followed.
    Rain has silhouettes too, so their flow is used only where it keeps its speed and direction.
    """

    def __init__(self) -> None:
        self._of_pictures = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        # At the preset's quarter size a figure is three pixels tall.
        self._of_pictures.setFinestScale(1)
        self._of_silhouettes = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._of_silhouettes.setFinestScale(0)
        self._of_silhouettes.setUseMeanNormalization(False)
        self._silhouette: np.ndarray | None = None
        self._backward: np.ndarray | None = None  # Flow from `_silhouette` to the one before.

    def of_pair(self, change: Change, is_consecutive: bool) -> np.ndarray:
        """The flow in pixels, right and down, with shape (HEIGHT, WIDTH, 2), less camera shake.

        `is_consecutive` says whether this pair comes straight after that of the previous call.
        """
        earlier = change.earlier.luma if change.stabilised is None else change.stabilised
        flow = self._of_pictures.calc(earlier, change.later.luma, None)  # type: ignore[call-overload]
        if not is_consecutive:
            self._silhouette = self._backward = None
        if (silhouette_flow := self._silhouette_flow(change.mask)) is not None:
            is_longer = cv2.magnitude(*cv2.split(silhouette_flow)) > cv2.magnitude(*cv2.split(flow))
            cv2.copyTo(silhouette_flow, is_longer.view(np.uint8), flow)
        return flow

    def _silhouette_flow(self, mask: np.ndarray) -> np.ndarray | None:
        """The flow of the silhouettes where it is fast and steady. None for the first two pairs."""
        small = cv2.resize(mask.view(np.uint8) * 255, SILHOUETTE_SIZE, interpolation=cv2.INTER_AREA)
        before, self._silhouette = (
            self._silhouette,
            cv2.GaussianBlur(small, (0, 0), SILHOUETTE_BLUR),
        )
        if before is None:
            return None
        backward = self._of_silhouettes.calc(self._silhouette, before, None)  # type: ignore[call-overload]
        earlier, self._backward = self._backward, backward
        if earlier is None:
            return None
        earlier = cv2.remap(earlier, PIXELS + backward, None, cv2.INTER_LINEAR)
        length, deviation = np.linalg.norm([backward, backward - earlier], axis=-1)
        is_reliable = (length > MIN_SILHOUETTE_FLOW) & (deviation < MAX_FLOW_CHANGE * length)
        silhouette_flow = backward * is_reliable[..., None] * np.float32(-DOWNSCALE)
        return cv2.resize(silhouette_flow, (WIDTH, HEIGHT), interpolation=cv2.INTER_NEAREST)
