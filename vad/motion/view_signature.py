"""A tiny signature of what a camera is pointed at."""

import cv2
import numpy as np

SIZE = (12, 8)
SAME_VIEW_CORRELATION = 0.6
FEATURELESS = 2.0  # Grey levels of spread.


def view_of(luma: np.ndarray) -> str:
    return cv2.resize(luma, SIZE, interpolation=cv2.INTER_AREA).tobytes().hex()


def is_same_view(one: str, other: str) -> bool:
    return likeness(one, other) >= SAME_VIEW_CORRELATION


def is_blank(view: str) -> bool:
    return bool(np.std(list(bytes.fromhex(view))) < FEATURELESS)


def likeness(one: str, other: str) -> float:
    """Correlation ignores brightness and contrast, which change while the view does not."""
    if is_blank(one) or is_blank(other):
        return float(is_blank(one) and is_blank(other))
    return float(np.corrcoef([list(bytes.fromhex(view)) for view in (one, other)])[0, 1])
