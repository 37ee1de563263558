"""What one view of a camera looks like when nothing passes, and what may be about to replace it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from vad.motion.grid import Box
from vad.objects.changes.edges import (
    ALIKE,
    CELL,
    Edges,
    Shift,
    cells_in,
    log_colours,
    working_size,
)

SHAKEN_SHARE = 0.03  # A shake is looked for once this share of the cells differ.
FURTHEST_SHIFT = 0.1  # As a share of the frame. A camera that turns further shows another view.
LEAST_SHIFT = 0.3  # In pixels.
SHIFT_GAIN = 0.8  # A shift is believed if it leaves no more than this share of the differing cells.
KEPT_EDGES = 0.5  # A frame shows the same view if this share of the cells with edges match.
PLAIN_SHARE = 0.1  # A scene is plain if fewer of its cells have edges.
CHANGED_SHARE = 0.3  # A plain scene is another view once this share of its cells differ.
SEEN_SHARE = 0.6  # A new look must show for this share of the time that it has to stay.
FIRST_LOOK_SHARE = 0.25  # The first look of a cell needs only this share of that time.
MOST_VOTES = 4  # So that a bag soon replaces the owner who stood over it for minutes.
CANDIDATE_SHARE = 0.4  # The share of a candidate that each frame which shows it renews.
RENEWAL_S = 10.0  # While things move, the settled look is a mean over about this long.
# Parts of a region were last seen at different times, since passers-by hide some of it.
BEFORE_QUANTILES = (0.0, 0.1, 0.25, 0.5, 0.75)
UNSTEADY = 0.2  # The most that a look may vary, as a share of the energy of the change.


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A stored frame, with its place on a clock that runs through a camera's files and gaps."""

    video_id: str
    time_s: float
    time: float
    held_s: float  # The footage from here to the next snapshot, or to a gap.
    is_at_rest: bool  # Nothing in it moves, so it shows what is there until the next one.
    picture: np.ndarray  # RGB.
    # Where the picture changes at a stroke, just before or just after this frame.
    jumps: tuple[Box, ...] = ()

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self  # It never changes, and `vad watch` copies the state for each segment.


@dataclass(frozen=True)
class AlignedFrame:
    """A frame's edges, laid on a background."""

    edges: Edges
    shift: Shift
    background: Edges

    @cached_property
    def in_view(self) -> np.ndarray:
        """The cells that the shift has not pushed out of the frame."""
        height, width = self.edges.across.shape[:2]
        right, down = self.shift[0] / width, self.shift[1] / height
        if max(map(abs, self.shift)) < 0.5:
            return np.ones(self.edges.energy.shape, bool)
        x, y = CELL / width, CELL / height
        box = (right + x, down + y, 1 + right - x, 1 + down - y)
        return cells_in(box, self.edges.energy.shape)

    @cached_property
    def unlikeness(self) -> np.ndarray:
        return self.edges.unlikeness(self.background)

    @cached_property
    def differs(self) -> np.ndarray:
        return (self.unlikeness > 1) & self.in_view


def edges_of(picture: np.ndarray) -> Edges:
    small = cv2.resize(picture, working_size(picture), interpolation=cv2.INTER_AREA)
    return Edges.of(log_colours(small))


class Background:
    """The settled look of each cell of one view, and the candidate that has differed from it.

    The settled look is renewed by every frame that matches it, so it follows dusk and creeping
    shadows. A candidate gains a vote with each frame that shows it and loses one with each that
    hides it, so it outlasts passers-by.
    """

    def __init__(self, edges: Edges, stay_s: float) -> None:
        shape = edges.energy.shape
        self._stay_s, self._settled, self._candidate = stay_s, edges, edges
        self._shift: Shift = (0.0, 0.0)
        self._votes, self._seen_s = np.zeros(shape, int), np.zeros(shape)
        self._is_confirmed = np.zeros(shape, bool)
        self._variation = np.zeros(
            shape
        )  # The energy by which the last frame and candidate differ.
        # Times of snapshots: the last to show the settled look, and the first with the candidate.
        self.settled_at, self.candidate_at = np.full(shape, np.nan), np.full(shape, np.nan)
        self.snapshots: dict[float, tuple[Snapshot, Shift]] = {}

    @property
    def is_known(self) -> bool:
        """Whether it has been seen for long enough to have a settled look anywhere."""
        return not np.isnan(self.settled_at).all()

    def aligned(self, edges: Edges) -> AlignedFrame | None:
        """A frame's edges without the camera's shake, or None if it shows another view."""
        if edges.across.shape != self._settled.across.shape:
            return None
        best = AlignedFrame(edges.shifted(self._shift), self._shift, self._settled)
        # In a plain scene, the best shift would follow whatever passes.
        if best.differs.mean() > SHAKEN_SHARE and self._settled.has_edges.mean() >= PLAIN_SHARE:
            shift = edges.shift_onto(self._settled)
            is_new = np.abs(np.subtract(shift, self._shift)).max() > LEAST_SHIFT
            if is_new and max(map(abs, shift)) <= FURTHEST_SHIFT * max(edges.across.shape):
                moved = AlignedFrame(edges.shifted(shift), shift, self._settled)
                if moved.differs.sum() < SHIFT_GAIN * best.differs.sum():
                    best = moved
        return best if self._is_shown_by(best) else None

    def differing_share(self, frame: AlignedFrame) -> float:
        """The share of the cells with a settled look from which a frame differs."""
        differs = frame.differs[~np.isnan(self.settled_at)]
        return float(differs.mean()) if differs.size else 0.0

    def _is_shown_by(self, frame: AlignedFrame) -> bool:
        # Only settled cells count, since most edges of a first frame may be those of traffic.
        has_edges = self._settled.has_edges & frame.in_view & ~np.isnan(self.settled_at)
        if has_edges.any() and 1 - frame.differs[has_edges].mean() >= KEPT_EDGES:
            return True
        # A plain floor has few edges to keep, and one passing car may hide them all.
        return has_edges.mean() < PLAIN_SHARE and self.differing_share(frame) < CHANGED_SHARE

    def update(self, snapshot: Snapshot, frame: AlignedFrame) -> tuple[np.ndarray, np.ndarray]:
        """Take in a frame. Returns the cells that show a candidate, and those where it is due.

        A candidate is due once it has stayed for long enough to replace the settled look.
        """
        self._shift = frame.shift
        self.snapshots[snapshot.time] = snapshot, frame.shift
        is_known = ~np.isnan(self.settled_at)
        is_new = (frame.differs | ~is_known) & frame.in_view
        repeats = is_new & (self._votes > 0)
        if repeats.any():
            repeats &= frame.edges.unlikeness(self._candidate) < ALIKE
            self._variation = frame.edges.minus(self._candidate).energy
            # Its first frame may be blurred by compression, or hold a hand.
            self._candidate = self._candidate.blended(frame.edges, repeats, CANDIDATE_SHARE)
        lost = MOST_VOTES if snapshot.held_s >= self._stay_s else 1
        self._votes = np.minimum(self._votes + np.where(repeats, 1, -lost * is_new), MOST_VOTES)
        starts = is_new & (self._votes <= 0)
        self._candidate = self._candidate.blended(frame.edges, starts)
        self._votes[starts], self._seen_s[starts], self._variation[starts] = 1, 0.0, 0.0
        self.candidate_at[starts], self._is_confirmed[starts] = snapshot.time, snapshot.is_at_rest
        self._is_confirmed |= repeats
        held_s = np.full(starts.shape, snapshot.held_s)
        for box in snapshot.jumps:
            # A look that was there before a jump is the one that it took away.
            held_s[repeats & cells_in(box, starts.shape)] = 0.0
        self._seen_s += np.where(starts | repeats, held_s, 0.0)

        shows = (starts | repeats) & self._is_confirmed
        is_first = shows & ~is_known & (self._seen_s >= FIRST_LOOK_SHARE * self._stay_s)
        self.settle(is_first, snapshot, frame)
        # A faint passer-by may pass for a match, so a frame with motion counts for little.
        matches = (
            is_known & frame.in_view & (frame.unlikeness < (1 if snapshot.is_at_rest else ALIKE))
        )
        share = 1.0 if snapshot.is_at_rest else min(1.0, snapshot.held_s / RENEWAL_S)
        self.settle(matches, snapshot, frame, share)
        shows &= is_known
        has_stayed = snapshot.time + held_s - self.candidate_at >= self._stay_s
        return shows, shows & has_stayed & (self._seen_s >= SEEN_SHARE * self._stay_s)

    def settle(
        self, cells: np.ndarray, snapshot: Snapshot, frame: AlignedFrame, share: float = 1.0
    ) -> None:
        """Make the frame's look that share of the settled one, in these cells."""
        self._settled = self._settled.blended(frame.edges, cells, share)
        self.settled_at[cells], self.candidate_at[cells] = snapshot.time, np.nan
        self._votes[cells] = 0

    def last_unchanged(
        self, cells: np.ndarray, frame: AlignedFrame
    ) -> tuple[Snapshot, AlignedFrame] | None:
        """The latest snapshot that shows a region as it was before it took the frame's look.

        It is None unless the region was steady both before and after, which traffic and
        swaying plants are not.
        """
        change = frame.edges.minus(self._settled).energy[cells].sum()
        if self._variation[cells].sum() > UNSTEADY * change:
            return None
        times = np.unique(np.quantile(self.settled_at[cells], BEFORE_QUANTILES, method="lower"))
        shown = [
            (
                snapshot,
                AlignedFrame(edges_of(snapshot.picture).shifted(shift), shift, self._settled),
            )
            for snapshot, shift in (self.snapshots[time] for time in times)
        ]
        errors = [old.edges.minus(self._settled).energy[cells].sum() for _, old in shown]
        most = min(UNSTEADY * change, min(errors) + UNSTEADY * change / 4)
        steady = [each for each, error in zip(shown, errors, strict=True) if error <= most]
        return steady[-1] if steady else None

    def drop_unused_snapshots(self) -> None:
        used = {*np.unique(self.settled_at).tolist(), *np.unique(self.candidate_at).tolist()}
        self.snapshots = {time: each for time, each in self.snapshots.items() if time in used}
