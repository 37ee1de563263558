"""Which whole frames are worth encoding, once the motion in each has been, in its close-up.

A fixed camera's frames differ mostly in who passes. One whose close-up is like an earlier one, and
which has changed no more than is usual, borrows the vector of the most similar.
"""

from collections.abc import Sequence

import cv2
import numpy as np

THUMBNAIL = (64, 36)
CHANGED_LEVELS = 12  # Of 255, in any colour.
ALWAYS_FIRST = 3  # They show what is usual.
TIMES_USUAL, MOST_CHANGED = 1.5, 0.25  # The second is a share of the picture.
FAMILIAR = 0.93  # In cosine similarity. Any lower lost incidents.
LONGEST_LOAN_S = 10.0


def reused_embeddings(
    jpegs: Sequence[bytes], times_s: Sequence[float], close_ups: np.ndarray
) -> list[int]:
    """For each frame, the one whose vector it takes: itself or an earlier one. `close_ups` are
    unit vectors, or zero for a frame that has none."""
    thumbnails = [_thumbnail(jpeg) for jpeg in jpegs]
    is_familiar = np.tril(close_ups @ close_ups.T, -1).max(axis=1) >= FAMILIAR
    encoded: list[int] = []
    chosen: list[int] = []
    changes: list[float] = []
    for number, thumbnail in enumerate(thumbnails):
        change, nearest = min(
            ((_changed_share(thumbnails[other], thumbnail), other) for other in encoded),
            default=(1.0, number),
        )
        is_new = (
            not is_familiar[number]
            or len(encoded) < ALWAYS_FIRST
            or times_s[number] - times_s[encoded[-1]] >= LONGEST_LOAN_S
            or change > min(MOST_CHANGED, TIMES_USUAL * float(np.median(changes)))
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
