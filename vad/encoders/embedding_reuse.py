"""Embedding reuse: which whole frames need no encoding, once their close-ups are encoded.

A fixed camera's frames differ mostly in who passes. If a frame's close-up is like an earlier one,
and the frame has changed no more than usual, it reuses the embedding of the most similar frame.
"""

from collections.abc import Sequence

import cv2
import numpy as np

THUMBNAIL = (64, 36)
CHANGED_LEVELS = 12  # Of 255, in any colour.
WARM_UP_FRAMES = 3  # So many frames are always encoded. They show how much change is usual.
# A frame is encoded if more of it changed than this multiple of the median, or than this share.
MAX_CHANGE_RATIO, MAX_CHANGED_SHARE = 1.5, 0.25
MIN_SIMILARITY = 0.93  # The cosine similarity of close-ups. Lower values miss incidents.
MAX_REUSE_S = 10.0


def reused_embeddings(
    jpegs: Sequence[bytes], times_s: Sequence[float], close_ups: np.ndarray
) -> list[int]:
    """For each frame, the index of the frame whose embedding it takes: itself or an earlier one.

    `close_ups` has a row for each frame: its close-up's unit vector, or zeros if it has none.
    """
    thumbnails = [_thumbnail(jpeg) for jpeg in jpegs]
    has_similar_close_up = np.tril(close_ups @ close_ups.T, -1).max(axis=1) >= MIN_SIMILARITY
    encoded: list[int] = []
    chosen: list[int] = []
    changes: list[float] = []
    for number, thumbnail in enumerate(thumbnails):
        change, nearest = min(
            ((_changed_share(thumbnails[other], thumbnail), other) for other in encoded),
            default=(1.0, number),
        )
        is_new = (
            not has_similar_close_up[number]
            or len(encoded) < WARM_UP_FRAMES
            or times_s[number] - times_s[encoded[-1]] >= MAX_REUSE_S
            or change > min(MAX_CHANGED_SHARE, MAX_CHANGE_RATIO * float(np.median(changes)))
        )
        if encoded:
            changes.append(change)
        if is_new:
            encoded.append(number)
        chosen.append(number if is_new else nearest)
    return chosen


def _thumbnail(jpeg: bytes) -> np.ndarray:
    picture = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_REDUCED_COLOR_4)
    return cv2.resize(np.asarray(picture), THUMBNAIL, interpolation=cv2.INTER_AREA)


def _changed_share(one: np.ndarray, other: np.ndarray) -> float:
    unchanged = cv2.inRange(cv2.absdiff(one, other), (0, 0, 0), (CHANGED_LEVELS,) * 3)
    return 1 - cv2.countNonZero(unchanged) / unchanged.size
