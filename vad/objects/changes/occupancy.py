"""Where people, animals and vehicles were, so that one that only stands is no change."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vad.objects.boxes import interpolated, share_inside
from vad.objects.labels import ANIMAL, PERSON, VEHICLE
from vad.objects.tracking.tracklet import Tracklet

SURE_CONFIDENCE = 0.7  # Needed of one that never moved, since a model may take a bag for a dog.
SAME_PLACE = 0.3  # The share of the smaller box that two boxes of one place have in common.
HANDOVER_S = 1.0  # A tracklet may start this long before the one that it continues has ended.
FRAME_EDGE = 0.02


def is_occupant(tracklet: Tracklet) -> bool:
    """Whether it comes and goes by itself. A bicycle is left and taken, as a bag is."""
    naming = tracklet.naming
    if naming.label not in (PERSON, ANIMAL, VEHICLE) or naming.detail == "bicycle":
        return False
    return tracklet.has_moved or naming.confidence >= SURE_CONFIDENCE


@dataclass(frozen=True, eq=False)
class Occupant:
    """The tracklet of a person, an animal or a vehicle, on the clock of the snapshots."""

    times: np.ndarray
    boxes: np.ndarray  # Shape (times, 4).
    stays: bool  # It ends at rest.

    def box_at(self, time: float) -> np.ndarray:
        return interpolated(np.array(time), self.times, self.boxes)

    @property
    def walks_out(self) -> bool:
        """Whether it ends on its way out of the frame."""
        last = self.boxes[-1]
        return not self.stays and (last[:2].min() < FRAME_EDGE or last[2:].max() > 1 - FRAME_EDGE)

    def continues(self, earlier: "Occupant") -> bool:
        """Whether it starts where the other one ended."""
        if self is earlier or self.times[0] < earlier.times[-1] - HANDOVER_S:
            return False
        pair = np.array([self.boxes[0], earlier.boxes[-1]])
        return bool(share_inside(pair, pair[::-1]).max() >= SAME_PLACE)


class Occupancy:
    """A camera's recent occupants.

    What stands still may have no tracklet. So one that ends in the open is taken to stay there
    until another starts from that place, and one that starts there to have been there before.
    """

    def __init__(self) -> None:
        self._occupants: list[Occupant] = []

    def add(self, occupant: Occupant) -> None:
        self._occupants.append(occupant)

    def forget_before(self, time: float) -> None:
        self._occupants = [each for each in self._occupants if each.times[-1] >= time]

    def present(self, since: float, now: float) -> Iterator[np.ndarray]:
        """The boxes of those that are in view now, and that have been tracked since that time."""
        recent = self._between(since, now)
        for occupant in recent:
            if occupant.times[-1] >= now or not (
                occupant.walks_out or any(other.continues(occupant) for other in recent)
            ):
                yield occupant.box_at(now)

    def departed(self, since: float, now: float) -> Iterator[np.ndarray]:
        """The boxes, at the earlier time, of those that were in view then."""
        recent = self._between(since, now)
        for occupant in recent:
            if occupant.times[0] <= since or not any(map(occupant.continues, recent)):
                yield occupant.box_at(since)

    def _between(self, since: float, until: float) -> list[Occupant]:
        return [o for o in self._occupants if o.times[-1] >= since and o.times[0] <= until]
