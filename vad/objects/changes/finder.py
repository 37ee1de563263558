"""Follows a camera's frames in order, and says what has changed for good."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from vad.motion.grid import Box
from vad.objects.boxes import iou
from vad.objects.changes.background import AlignedFrame, Background, Snapshot, edges_of
from vad.objects.changes.edges import Edges, cells_in, grown
from vad.objects.changes.occupancy import Occupancy
from vad.objects.changes.regions import ChangedRegion, ChangeKind

STAY_S = 15.0  # How long a change must last, unless the user says otherwise.
LONGEST_WAIT_S = 600.0  # Whoever stands still for longer becomes part of the background.
MOST_VIEWS = 6  # Enough for day and night, or for the stops of a patrol.
CLOSE_FIT = 0.02  # If no greater share of the cells differ from a view, no other is tried.
RETRY_S = 15.0  # How long a region that is due may take to become steady.
SUDDEN_S = 10.0  # What changes within this time of a switch to infrared was changed by that.
SAME_ITEM_REACH = 0.02  # As a share of the frame.
LEAST_CELLS = 3
MANY_REGIONS = 5
OCCUPIED_SHARE = 0.25  # A region belongs to an occupant whose box holds this share of it,
FILLED_SHARE = 0.35  # if this share of the box differs. A bag fills less of its owner's box.
REMEMBERED_CHANGES = 100


@dataclass(frozen=True)
class Moment:
    """When a stored frame was taken: in its video, and on the clock of the snapshots."""

    video_id: str
    time_s: float
    time: float
    until: float  # The end of the footage that it stands for, on that clock.

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Moment":
        return cls(
            snapshot.video_id, snapshot.time_s, snapshot.time, snapshot.time + snapshot.held_s
        )


@dataclass(frozen=True)
class LastingChange:
    kind: ChangeKind
    box: Box
    before: Moment  # The last frame that shows the place as it was.
    first: Moment  # The first frame that shows it changed.
    after: Moment  # The frame by which the change had stayed for long enough.


class ChangeFinder:
    """Keeps a background for each of a camera's recent views, and judges what replaces it."""

    def __init__(self, stay_s: float) -> None:
        self.occupancy = Occupancy()
        self._stay_s = stay_s
        self._views: list[Background] = []  # The one that was seen last is first.
        self._found: deque[LastingChange] = deque(maxlen=REMEMBERED_CHANGES)
        # When each view was first learnt. What it showed then was compared with nothing.
        self.new_views: deque[Moment] = deque(maxlen=REMEMBERED_CHANGES)

    def add(self, snapshot: Snapshot) -> list[LastingChange]:
        """Take the next frame, and return the changes that it confirms."""
        view, frame = self._view_of(snapshot, edges_of(snapshot.picture))
        was_known = view.is_known
        shows, is_due = view.update(snapshot, frame)
        if view.is_known and not was_known:
            self.new_views.append(Moment.of(snapshot))
        changes = []
        regions = list(_connected(shows)) if is_due.any() else []
        regions = [cells for cells in regions if is_due[cells].mean() >= 0.5]
        are_many = sum(cells.sum() >= LEAST_CELLS for cells in regions) >= MANY_REGIONS
        for cells in regions:
            if change := self._judged(view, cells, snapshot, frame, are_many):
                self._found.append(change)
                changes.append(change)
        view.drop_unused_snapshots()
        return changes

    def _view_of(self, snapshot: Snapshot, edges: Edges) -> tuple[Background, AlignedFrame]:
        """The view that a frame is most like, which may be a new one, and the frame laid on it."""
        fits = []
        for view in self._views:
            if frame := view.aligned(edges):
                # A view that has just been begun fits any frame, so it comes last.
                share = view.differing_share(frame) if view.is_known else np.inf
                fits.append((share, view, frame))
                if share < CLOSE_FIT:
                    break
        if fits:
            _, view, frame = min(fits, key=lambda fit: fit[0])
            self._views.remove(view)
        else:
            view, frame = Background(edges, self._stay_s), AlignedFrame(edges, (0.0, 0.0), edges)
        self._views = [view, *self._views][:MOST_VIEWS]
        return view, frame

    def _judged(
        self,
        view: Background,
        cells: np.ndarray,
        snapshot: Snapshot,
        frame: AlignedFrame,
        is_one_of_many: bool,
    ) -> LastingChange | None:
        """The change in a region that is due, if it has one. A region is settled once decided."""
        first, _ = view.snapshots[np.quantile(view.candidate_at[cells], 0.5, method="lower")]
        waited_s = snapshot.time - first.time
        unchanged = view.last_unchanged(cells, frame) if cells.sum() >= LEAST_CELLS else None
        if not unchanged:
            # Something may be passing in front, so later frames get their chance.
            if waited_s >= self._stay_s + RETRY_S:
                view.settle(cells, snapshot, frame)
            return None
        before, old = unchanged
        present = self.occupancy.present(before.time, snapshot.time)
        if (occupied := _occupied(cells, present, frame.differs)).any():
            if waited_s > LONGEST_WAIT_S:
                view.settle(cells & occupied, snapshot, frame)
            return None
        passers_by = (old.differs | frame.differs) & ~grown(cells, 1)
        pictures = (before.picture, old.shift), (snapshot.picture, frame.shift)
        region = ChangedRegion(cells, passers_by, *pictures)
        if region.is_washed_out:
            return None  # It is judged when the light returns.
        view.settle(cells, snapshot, frame)
        is_sudden = first.time - before.time - before.held_s < SUDDEN_S
        if (region.switches_mode and is_sudden) or not region.is_real(is_one_of_many):
            return None
        change = LastingChange(
            region.kind(), region.box, *map(Moment.of, (before, first, snapshot))
        )
        return change if self._is_news(change, cells) else None

    def _is_news(self, change: LastingChange, cells: np.ndarray) -> bool:
        """Whether a change is neither an occupant's going nor one that was found already."""
        departed = self.occupancy.departed(change.before.time, change.after.time)
        if _occupied(cells, departed, cells).any():
            return False
        return not any(_repeats(change, earlier) for earlier in self._found)


def _connected(cells: np.ndarray) -> Iterator[np.ndarray]:
    """The groups of cells that lie no more than two cells apart."""
    count, labels = cv2.connectedComponents(grown(cells, 1).view(np.uint8))
    return (cells & (labels == label) for label in range(1, count))


def _occupied(cells: np.ndarray, boxes: Iterable[np.ndarray], differs: np.ndarray) -> np.ndarray:
    """The cells of those occupants' boxes that account for a region."""
    occupied = np.zeros(cells.shape, bool)
    for box in boxes:
        inside = cells_in(box, cells.shape)
        if (inside & cells).any() and differs[inside].mean() >= FILLED_SHARE:
            occupied |= grown(inside, 1)
    return occupied if occupied[cells].mean() >= OCCUPIED_SHARE else np.zeros_like(occupied)


def _repeats(change: LastingChange, earlier: LastingChange) -> bool:
    """Whether a change is one that was found already: in part, or in another view of the place."""
    reach = np.array(earlier.box) + SAME_ITEM_REACH * np.array([-1, -1, 1, 1])
    return change.before.time < earlier.first.time and bool(iou(np.array(change.box), reach) > 0)
