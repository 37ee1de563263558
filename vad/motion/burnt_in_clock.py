"""Removes a burnt-in clock's digits from the changes, wherever in the picture the clock is.

A digit is a short blob that keeps coming back to the same spot: once a second, or all the time if
it shows fractions of a second. A person travels, or is taller, or does not come back.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from vad.motion.change import Blob, Change
from vad.motion.pairs import HEIGHT

CONTEXT_S = 2.5  # Long enough to see the clock change twice more on either side.
MIN_RECURRENCE_S = 1.5
TICKING_HEIGHT = HEIGHT // 8  # The tallest digit that changes once a second.
# What changes without pause could be a distant walker, so it must be smaller, and at an edge.
RUNNING_HEIGHT = HEIGHT // 12
# Not every change of small print is detected, so the tiniest blobs at an edge need not recur.
BLINKING_HEIGHT = HEIGHT // 16
EDGE_BAND = HEIGHT // 6
SLACK = 3  # In pixels.


def without_clock(changes: Iterable[Change]) -> Iterator[Change]:
    """Yield each change with its digits erased, `CONTEXT_S` behind the input."""
    past: deque[tuple[float, np.ndarray]] = deque()
    waiting: deque[Change] = deque()

    def release() -> Change:
        change = waiting.popleft()
        time_s = change.later.time_s
        while past[0][0] < time_s - CONTEXT_S:
            past.popleft()
        return _erase_digits(change, [seen for seen in past if seen[0] <= time_s + CONTEXT_S])

    for change in changes:
        past.append((change.later.time_s, np.array(change.blobs, int).reshape(-1, 4)))
        waiting.append(change)
        while change.later.time_s > waiting[0].later.time_s + CONTEXT_S:
            yield release()
    while waiting:
        yield release()


def is_running_digit(blob: Blob, earlier: Iterable[list[Blob]]) -> bool:
    """Whether a blob between two frames that are a second or more apart is a clock's digit.

    A clock changes between any two such frames. `earlier` has the blobs of the last few changes.
    """
    is_at_edge = blob.bottom <= EDGE_BAND or blob.top >= HEIGHT - EDGE_BAND
    repeats = sum(_touching(blob, np.array(blobs, int).reshape(-1, 4)).any() for blobs in earlier)
    return is_at_edge and blob.height <= (TICKING_HEIGHT if repeats >= 2 else BLINKING_HEIGHT)


def _touching(blob: Blob, others: np.ndarray) -> np.ndarray:
    """Which of the boxes in `others`, of shape (boxes, 4), lie within `SLACK` of the blob."""
    left, top, right, bottom = others.T
    is_across = (left < blob.right + SLACK) & (right > blob.left - SLACK)
    return is_across & (top < blob.bottom + SLACK) & (bottom > blob.top - SLACK)


def _erase_digits(change: Change, context: Sequence[tuple[float, np.ndarray]]) -> Change:
    short = [blob for blob in change.blobs if blob.height <= TICKING_HEIGHT]
    if not short:
        return change
    times = np.array([time_s for time_s, _ in context])
    others = np.concatenate([blobs for _, blobs in context])
    owners = np.repeat(np.arange(len(context)), [len(blobs) for _, blobs in context])
    now = int(np.searchsorted(times, change.later.time_s))
    lines = [line for blob in short if (line := _line_of(blob, others, owners, times, now))]
    # When the minute turns, digits beside the recurring one change too.
    digits = [b for b in short if any(top <= b.top and b.bottom <= low for top, low in lines)]
    if not digits:
        return change
    difference = change.difference.copy()
    for blob in digits:
        difference[blob.top : blob.bottom, blob.left : blob.right] = 0
    return replace(
        change, difference=difference, blobs=[b for b in change.blobs if b not in digits]
    )


def _line_of(
    blob: Blob, others: np.ndarray, owners: np.ndarray, times: np.ndarray, now: int
) -> tuple[int, int] | None:
    """The top and bottom rows of the line of text that a blob is a digit of, or None.

    `others` are the blobs of the nearby changes, and `owners` gives the change that each is from.
    `times` has the time of each change, and `now` is the index of the blob's own.
    """
    touching, (_, top, _, bottom) = _touching(blob, others), others.T
    seen = np.unique(owners[touching])
    line_top, line_bottom = int(top[touching].min()), int(bottom[touching].max())
    recurs = len(seen) >= 3 and times[seen[-1]] - times[seen[0]] >= MIN_RECURRENCE_S
    is_intermittent = now - 1 not in seen and now + 1 not in seen
    is_at_edge = line_bottom <= EDGE_BAND or line_top >= HEIGHT - EDGE_BAND
    height = line_bottom - line_top
    is_digit = (
        (recurs and is_intermittent and height <= TICKING_HEIGHT)
        or (recurs and is_at_edge and height <= RUNNING_HEIGHT)
        or (is_intermittent and is_at_edge and height <= BLINKING_HEIGHT)
    )
    return (line_top - SLACK, line_bottom + SLACK) if is_digit else None
