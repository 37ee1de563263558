"""Which whole frames are worth encoding, when the motion in each has a close-up that always is.

A fixed camera's frames differ mostly in who passes. One that is no stranger than those before it
borrows the vector of the most similar.
"""

from collections.abc import Sequence

import cv2
import numpy as np

THUMBNAIL = (64, 36)
CHANGED_LEVELS = 12  # Of 255, in any colour.
ALWAYS_FIRST = 4  # They show what is usual.
USUAL_QUANTILE = 0.75
MOST_CHANGED = 0.25  # Of the picture.
LONGEST_LOAN_S = 10.0


def lenders(
    jpegs: Sequence[bytes], times_s: Sequence[float], may_borrow: Sequence[bool]
) -> list[int]:
    """For each frame, the one whose vector it takes: itself or an earlier one."""
    thumbnails = [_thumbnail(jpeg) for jpeg in jpegs]
    encoded: list[int] = []
    chosen: list[int] = []
    changes: list[float] = []
    for number, thumbnail in enumerate(thumbnails):
        change, nearest = min(
            ((_changed_share(thumbnails[other], thumbnail), other) for other in encoded),
            default=(1.0, number),
        )
        is_new = (
            not may_borrow[number]
            or len(encoded) < ALWAYS_FIRST
            or times_s[number] - times_s[encoded[-1]] >= LONGEST_LOAN_S
            or change > min(MOST_CHANGED, np.quantile(changes, USUAL_QUANTILE))
        )
        changes += [change] * bool(encoded)
        encoded += [number] * bool(is_new)
        chosen.append(number if is_new else nearest)
    return chosen


def _thumbnail(jpeg: bytes) -> np.ndarray:
    picture = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_REDUCED_COLOR_4)
    return cv2.resize(np.asarray(picture), THUMBNAIL, interpolation=cv2.INTER_AREA)


def _changed_share(one: np.ndarray, other: np.ndarray) -> float:
    unchanged = cv2.inRange(cv2.absdiff(one, other), (0, 0, 0), (CHANGED_LEVELS,) * 3)
    return 1 - cv2.countNonZero(unchanged) / unchanged.size
