"""Makes the bursts of a video that has objects: its rules' hits, and its high steps.

A hit is a row of `visits` or `changes`. Each burst of high steps notes the tracks and changes that
it may be about, so that `vad.events.assembly` can join it to their events in any file.
"""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from vad.archive.zones import Zone
from vad.events.areas import moves, stands_ignored
from vad.events.bursts import WHOLE_PICTURE, Burst, EventRules, RuleMatch, burst_of
from vad.events.kinds import RULE, is_tampering
from vad.objects.boxes import interpolated, iou
from vad.objects.labels import LABELS
from vad.objects.paths import TrackPath

Hit = Mapping[str, Any]


def visit_subject(track_id: str, number: int) -> str:
    """The `subject` of a track's first visit to a zone, or of a later one."""
    return track_id if number == 1 else f"{track_id}#{number}"


def track_of(subject: str) -> str:
    """The track id in a visit's `subject`."""
    return subject.partition("#")[0]


def steps_between(timeline: Mapping[str, Any], start_s: float, end_s: float) -> slice:
    """The steps that hold any time from `start_s` to `end_s`. There is at least one."""
    first, last = np.searchsorted(timeline["start_s"], [start_s, end_s], side="right").clip(1) - 1
    return slice(int(first), int(last) + 1)


@dataclass(frozen=True)
class VideoHits:
    """One video's hits and tracks, and its timeline before the hits have raised it."""

    timeline: Mapping[str, Any]  # As `EventRules.burst_steps` takes it.
    hits: Sequence[Hit]  # Each has a `track_id` too, which is None for a change.
    tracks: Sequence[TrackPath]
    zones: Sequence[Zone]
    pauses_s: Sequence[float]  # The times at which the video's clock jumps.

    def bursts(self, rules: EventRules) -> list[Burst]:
        """The bursts of the high steps and of the hits, in order."""
        bursts = list(self._high_bursts(rules))
        for hit in self.hits:
            bursts += self._hit_bursts(hit, rules)
        return sorted(bursts, key=lambda burst: burst.start_s)

    def _hit_bursts(self, hit: Hit, rules: EventRules) -> Iterator[Burst]:
        """A burst for each part of a hit between pauses, since each part has its own clock."""
        start_s, end_s = max(0.0, hit["start_s"]), hit["end_s"]
        scores = self.timeline["score"][steps_between(self.timeline, start_s, end_s)]
        # The high steps raise the event later, if they prove to belong to it.
        unusualness = float(scores[scores < rules.threshold].max(initial=0.0))
        cuts_s = [start_s, *(at_s for at_s in self.pauses_s if start_s < at_s <= end_s), end_s]
        match = RuleMatch(hit["zone"], hit["subject"], hit["track_id"], hit["score"])
        for index, (since_s, until_s) in enumerate(pairwise(cuts_s)):
            has_peak = bisect_right(cuts_s[1:-1], hit["peak_s"]) == index
            earlier_s = 0.0 if index else start_s - hit["start_s"]
            yield Burst(
                start_s=since_s,
                end_s=until_s,
                peak_s=hit["peak_s"] if has_peak else since_s,
                score=float(rules.raised(hit["score"], unusualness)),
                label=hit["label"],
                reason=hit["reason"],
                box=tuple(hit["box"].values()) if hit["box"] else WHOLE_PICTURE,
                kind=RULE,
                objects=tuple(hit["objects"] or ()),
                rule=replace(match, earlier_s=earlier_s, has_peak=has_peak),
            )

    def _high_bursts(self, rules: EventRules) -> Iterator[Burst]:
        timeline = self.timeline
        if not (runs := rules.burst_steps(timeline, self.pauses_s)):
            return
        tracks = self._tracks_by_step(np.concatenate(runs), rules)
        hits = self._hits_by_step(np.concatenate(runs), rules.pad_s)

        def subjects(step: int) -> tuple[str, ...]:
            if not self.zones or is_tampering(reason := timeline["reason"][step]):
                return ()
            found = {track.track_id for track in tracks[step]}
            for hit in hits[step]:
                # In an ensemble, a step may be high only because its members had the same hit.
                if not hit["track_id"] or hit["reason"] in reason:
                    found.add(hit["track_id"] or hit["subject"])
            return tuple(sorted(found))

        def likeness(step: int) -> object:
            """Steps stay together only while they would join the same events in the same way."""
            if not (its_subjects := subjects(step)):
                return None
            return its_subjects, timeline["label"][step], list(map(id, hits[step]))

        for run in runs:
            for _, group in groupby(run.tolist(), likeness):
                steps = list(group)
                labels = {track.label for step in steps for track in tracks[step]}
                yield replace(
                    burst_of(timeline, np.array(steps)),
                    objects=tuple(label for label in LABELS if label in labels),
                    subjects=subjects(steps[0]),
                )

    def _hits_by_step(self, steps: np.ndarray, pad_s: float) -> dict[int, list[Hit]]:
        """The hits that cover each of these steps, with their padding."""
        found: dict[int, list[Hit]] = {step: [] for step in steps.tolist()}
        for hit in self.hits:
            for step in self._within(steps, hit["start_s"] - pad_s, hit["end_s"] + pad_s).tolist():
                found[step].append(hit)
        return found

    def _tracks_by_step(self, steps: np.ndarray, rules: EventRules) -> dict[int, list[TrackPath]]:
        """The tracks that may be what made each of these steps high.

        That leaves out a track in an ignored zone, and one at rest outside the step's box: a
        parked car must not swallow what happens around it all night.
        """
        found: dict[int, list[TrackPath]] = {step: [] for step in steps.tolist()}
        for track in self.tracks:
            times_s = track.times_s
            alive = self._within(steps, times_s[0] - rules.pad_s, times_s[-1] + rules.pad_s)
            if not len(alive):
                continue
            at_s = self.timeline["start_s"][alive]
            then = replace(track, boxes=interpolated(at_s, times_s, track.boxes))
            moved_s = times_s[moves(track.boxes)[0]]
            first, end = np.searchsorted(moved_s, [at_s - rules.reach_s, at_s + rules.reach_s])
            step_boxes = np.array([self.timeline["box"][step] or WHOLE_PICTURE for step in alive])
            is_involved = (first < end) | (iou(step_boxes, then.boxes) > 0)
            for step in alive[is_involved & ~stands_ignored(self.zones, then.feet)].tolist():
                found[step].append(track)
        return found

    def _within(self, steps: np.ndarray, start_s: float, end_s: float) -> np.ndarray:
        """Those of these ordered steps that hold any time from `start_s` to `end_s`."""
        between = steps_between(self.timeline, start_s, end_s)
        return steps[slice(*np.searchsorted(steps, [between.start, between.stop]))]
