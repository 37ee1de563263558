"""Links sightings into chains with LapTrack, a tracker that solves linear assignment problems.

A cost is 0 for a perfect match. Two things whose cost is 1 or more are never linked.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import numpy as np

COST_UNITS = 1000

Link = tuple[int, int]  # An earlier index and a later one.
CostMatrix = Callable[[np.ndarray, np.ndarray], np.ndarray]  # Of earlier and later indices.


def link_frames(frames: Sequence[np.ndarray], costs: CostMatrix, margin: float = 0.0) -> list[Link]:
    """The links from each frame to the next. A frame is an array of its sightings' indices.

    A link is left out if either of its ends has a rival that costs less than `margin` more.
    """
    allowed: dict[Link, float] = {}
    for earlier, later in pairwise(frames):
        if len(earlier) and len(later):
            matrix = costs(earlier, later)
            rows, columns = np.nonzero(matrix < 1)
            pairs = zip(earlier[rows].tolist(), later[columns].tolist(), strict=True)
            allowed.update(zip(pairs, matrix[rows, columns].tolist(), strict=True))
    links = _solve(frames, allowed)
    return _without_close_calls(links, allowed, margin) if margin else links


def _without_close_calls(
    links: list[Link], allowed: dict[Link, float], margin: float
) -> list[Link]:
    by_earlier, by_later = {link[0]: link for link in links}, {link[1]: link for link in links}
    doubtful = set()
    for rival, cost in allowed.items():
        for link in (by_earlier.get(rival[0]), by_later.get(rival[1])):
            if link and link != rival and cost < allowed[link] + margin:
                doubtful.add(link)
    return [link for link in links if link not in doubtful]


def match(costs: np.ndarray) -> list[Link]:
    """The cheapest pairs of a row and a column, with each in at most one."""
    count = len(costs)
    frames = [np.arange(count), np.arange(costs.shape[1]) + count]
    return [(row, column - count) for row, column in link_frames(frames, lambda *_: costs)]


def chains(count: int, links: Iterable[Link]) -> list[list[int]]:
    """The indices up to `count`, grouped and ordered by the links between them."""
    following = dict(links)
    found = [[first] for first in sorted(set(range(count)) - set(following.values()))]
    for chain in found:
        while chain[-1] in following:
            chain.append(following[chain[-1]])
    return found


def _solve(frames: Sequence[np.ndarray], allowed: dict[Link, float]) -> list[Link]:
    earlier, later = {pair[0] for pair in allowed}, {pair[1] for pair in allowed}
    if len(earlier) == len(later) == len(allowed):  # No two compete, as in most quiet footage.
        return list(allowed)
    from laptrack import LapTrack  # It takes a second to import.

    linkable = earlier | later
    kept = [[index for index in frame.tolist() if index in linkable] for frame in frames]
    # Whole numbers, because SciPy's solver can circle for ever between floats that nearly tie.
    whole = {pair: 1 + int(cost * COST_UNITS) for pair, cost in allowed.items()}
    tracker = LapTrack(
        metric=lambda one, other: whole.get((int(one[0]), int(other[0])), 2 * COST_UNITS),
        cutoff=COST_UNITS + 1,
        gap_closing_cutoff=False,
        track_start_cost=COST_UNITS // 2 + 1,
        track_end_cost=COST_UNITS // 2 + 1,
    )
    graph = tracker.predict([np.array(frame, float).reshape(-1, 1) for frame in kept])
    return sorted((kept[f][n], kept[g][m]) for (f, n), (g, m) in graph.edges)
