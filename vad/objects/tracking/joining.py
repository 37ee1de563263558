"""Joins tracklets into tracks, from one period to the next and from one file to the next."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from vad.objects.tracking.linking import match
from vad.objects.tracking.tracklet import Naming, Tracklet, agreed, gap_costs
from vad.objects.tracking.trajectory import Trajectory, joined

STILL_EVERY_S = 1.0  # A track has a box this often while its object is still.
STILL_SHARE = 0.02  # Two boxes whose edges are all this close, in the frame, are in one place.

Period = list[tuple[str, Tracklet]]  # Its tracklets, each with an id.


@dataclass
class Track:
    """One visit of one object. Its times count from the start of the video at hand."""

    track_id: str  # That of its first tracklet.
    start_s: float
    tail: Tracklet  # Its latest tracklet, with the naming of the whole track.
    # These two hold only what lies in the video at hand.
    parts: list[Trajectory] = field(default_factory=list)
    tracklet_ids: list[str] = field(default_factory=list)

    @property
    def naming(self) -> Naming:
        return self.tail.naming

    @property
    def trajectory(self) -> Trajectory:
        """Its boxes in the video at hand, with one each second of any time that it stood still."""
        whole = joined(self.parts)
        moves = abs(np.diff(whole.boxes, axis=0)).max(axis=1, initial=0)
        gaps = np.flatnonzero(np.diff(whole.times_s) > STILL_EVERY_S)
        fills_s = [
            np.arange(whole.times_s[n] + STILL_EVERY_S, whole.times_s[n + 1] - 1e-3, STILL_EVERY_S)
            for n in gaps
            if moves[n] < STILL_SHARE
        ]
        times_s = np.sort(np.concatenate([whole.times_s, *fills_s]))
        return Trajectory(times_s, whole.at(times_s).clip(0, 1))

    def extend(self, tracklet_id: str, tracklet: Tracklet) -> None:
        if self.tail.stays:
            self.hold(max(0.0, tracklet.trajectory.start_s - STILL_EVERY_S))
        naming = agreed([self.naming, tracklet.naming])
        colours = self.tail.colours if tracklet.colours is None else tracklet.colours
        self.tail = replace(tracklet, naming=naming, colours=colours)
        self.parts.insert(0, tracklet.trajectory)  # Its boxes override any that were only held.
        self.tracklet_ids.append(tracklet_id)

    def hold(self, until_s: float) -> None:
        """Keep it where it last was."""
        since_s = max(0.0, self.tail.trajectory.end_s)
        if until_s >= since_s:
            boxes = self.tail.trajectory.boxes[[-1, -1]]
            self.parts.append(Trajectory(np.array([since_s, until_s]), boxes))

    def carried_over(self, next_start_s: float) -> "Track":
        """The track as the next video sees it."""
        own = self.tail.trajectory
        tail = replace(self.tail, trajectory=Trajectory(own.times_s - next_start_s, own.boxes))
        return Track(self.track_id, self.start_s - next_start_s, tail)


def join_period(
    open_tracks: Sequence[Track], period: Period, end_s: float
) -> tuple[list[Track], list[Track]]:
    """Add a period's tracklets to the tracks that reach it.

    Returns those of the tracks that go on in this period, and the tracks that begin in it.
    """
    tracklets = [tracklet for _, tracklet in period]
    links = {}
    if open_tracks and tracklets:
        links = dict(match(gap_costs([track.tail for track in open_tracks], tracklets)))
    # Nothing can leave without moving. If anything did, the model looked, and would have seen it.
    was_looked_at = any(tracklet.has_moved for tracklet in tracklets)
    going_on = []
    for n, track in enumerate(open_tracks):
        if n in links:
            track.extend(*period[links[n]])
        elif was_looked_at or not track.tail.stays:
            continue
        going_on.append(track)
    begun = [
        Track(name, one.trajectory.start_s, one, [one.trajectory], [name])
        for n, (name, one) in enumerate(period)
        if one.has_moved and n not in links.values()
    ]
    for track in (*going_on, *begun):
        if track.tail.stays:
            track.hold(end_s)
    return going_on, begun
