"""How well a contender says where in the picture an incident is."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from vad.evaluation.trial import Timeline
from vad.labels.records import Labelled
from vad.labels.regions import Region, Regions, drawn
from vad.motion.grid import Box
from vad.training.ranking import Ranking

LEAST_OVERLAP = 0.5
COVERED_SHARE = 0.4  # Of a frame's anomalous pixels, by UCSD's criterion.
NEVER = -1.0  # Below every score.


class Placing:
    """Over the frames that have a mask or a box, and those that the labels call normal."""

    def __init__(
        self, videos: Sequence[Labelled], timelines: Sequence[Timeline], regions: Regions
    ) -> None:
        by_pixel, by_box, self._true_boxes = [], [], np.zeros(len(videos))
        self._labels = np.array([video.label for video in videos])
        self._is_incident = np.array([video.is_incident for video in videos])
        for number, (video, timeline) in enumerate(zip(videos, timelines, strict=True)):
            for step, region, frames in _frames(video, timeline, regions):
                score, box, heat = timeline.score[step], timeline.box[step], timeline.heat[step]
                is_hit = bool(box and region and _is_boxed(box, region))
                by_box += [(score, is_hit, frames * (not is_hit), number)] * bool(box)
                if region:
                    self._true_boxes[number] += len(region.boxes)
                    by_pixel.append((_covering_level(score, box, heat, region.mask), 1, 0, number))
                else:
                    by_pixel.append(
                        (score if heat is None else heat.max() / 255, 0, frames, number)
                    )
        self._pixels, self._boxes = _ranking(by_pixel), _ranking(by_box)

    def figures(self, counts: np.ndarray) -> dict[str, float]:
        pixels, precisions = self._pixels.curve(counts), []
        for label in set(self._labels[self._true_boxes * counts > 0]):
            its = counts * ((self._labels == label) | ~self._is_incident)
            curve = self._boxes.curve(its)
            best_after = np.maximum.accumulate(curve.precision[::-1])[::-1]
            precisions.append(np.diff(curve.hits) @ best_after[1:] / (its @ self._true_boxes))
        return {
            "box_map": float(np.mean(precisions)) if precisions else np.nan,
            "pixel_auc": pixels.auc,
            "pixel_eer": pixels.equal_error_rate,
        }


def _ranking(rows: list[tuple]) -> Ranking:
    scores, positive, negative, video = np.array(rows, float).reshape(-1, 4).T
    return Ranking.of(scores, positive, negative, video.astype(int))


def _frames(
    video: Labelled, timeline: Timeline, regions: Regions
) -> Iterator[tuple[int, Region | None, int]]:
    """Each anomalous frame with its step, then each step with its number of normal frames."""
    times_s = (np.arange(round(video.video.duration_s * video.video.fps)) + 0.5) / video.video.fps
    steps = np.searchsorted(timeline.edges_s[1:-1], times_s, side="right")
    is_normal = np.zeros(len(steps), bool)
    for stretch in video.normal_stretches:
        is_normal[slice(*np.searchsorted(times_s, stretch))] = True
    for region in regions.get(video.video.video_id, tuple)():
        is_normal[region.frame] = not region.boxes
        if region.boxes:
            yield steps[region.frame], region, 1
    for step, frames in zip(*np.unique(steps[is_normal], return_counts=True), strict=True):
        yield step, None, frames


def _is_boxed(box: Box, region: Region) -> bool:
    own, true = np.array(box), np.array(region.boxes)
    sides = np.minimum(own[2:], true[:, 2:]) - np.maximum(own[:2], true[:, :2])
    shared = sides.clip(0).prod(axis=1)
    either = (own[2:] - own[:2]).prod() + (true[:, 2:] - true[:, :2]).prod(axis=1) - shared
    return bool((shared >= LEAST_OVERLAP * either).any())


def _covering_level(
    score: float, box: Box | None, heat: np.ndarray | None, mask: np.ndarray
) -> float:
    """The highest threshold at which enough of the mask is flagged. With no heat map, all of the
    box has the step's score."""
    if heat is not None:
        levels = cv2.resize(heat, mask.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)[mask]
        return float(np.quantile(levels, 1 - COVERED_SHARE, method="lower")) / 255 or NEVER
    is_covered = box and drawn([box], mask.shape)[mask].mean() >= COVERED_SHARE
    return score if is_covered else NEVER
