"""Measures how well a detector says where in the picture an incident is."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from vad.detectors.fitting.roc import RankedScores, RocCurve
from vad.evaluation.predictions import ScoredSteps
from vad.labels.records import LabelledVideo
from vad.labels.regions import Region, Regions, mask_of_boxes
from vad.motion.grid import Box
from vad.objects.boxes import iou

LEAST_IOU = 0.5
COVERED_SHARE = 0.4  # Of a frame's anomalous pixels, by UCSD's criterion.
NEVER = -1.0  # Below every score.


class LocalisationMetrics:
    """Box mAP and pixel-level AUC and EER, over the annotated frames and the normal ones."""

    def __init__(
        self, videos: Sequence[LabelledVideo], timelines: Sequence[ScoredSteps], regions: Regions
    ) -> None:
        by_pixel, by_box, self._true_boxes = [], [], np.zeros(len(videos))
        self._labels = np.array([video.label for video in videos])
        self._is_incident = np.array([video.is_incident for video in videos])
        for number, (video, timeline) in enumerate(zip(videos, timelines, strict=True)):
            for step, region, frames in _frames(video, timeline, regions):
                score, box, heat = timeline.score[step], timeline.box[step], timeline.heat[step]
                is_hit = bool(box and region and _is_boxed(box, region))
                if box:
                    by_box.append((score, is_hit, 0 if is_hit else frames, number))
                if region:
                    self._true_boxes[number] += len(region.boxes)
                    by_pixel.append((_covering_level(score, box, heat, region.mask), 1, 0, number))
                else:
                    by_pixel.append(
                        (score if heat is None else heat.max() / 255, 0, frames, number)
                    )
        self._pixels, self._boxes = _ranking(by_pixel), _ranking(by_box)

    def metrics(self, counts: np.ndarray) -> dict[str, float]:
        """The metrics with each video weighted by `counts`, how often a bootstrap drew it."""
        pixels, precisions = self._pixels.curve(counts), []
        for label in set(self._labels[self._true_boxes * counts > 0]):
            weights = counts * ((self._labels == label) | ~self._is_incident)
            true_boxes = weights @ self._true_boxes
            precisions.append(interpolated_ap(self._boxes.curve(weights), true_boxes))
        return {
            "box_map": float(np.mean(precisions)) if precisions else np.nan,
            "pixel_auc": pixels.auc,
            "pixel_eer": pixels.equal_error_rate,
        }


def interpolated_ap(curve: RocCurve, true_boxes: float) -> float:
    """Average precision as in Pascal VOC, with the best precision at or past each recall."""
    best_after = np.maximum.accumulate(curve.precision[::-1])[::-1]
    return float(np.diff(curve.true_positives) @ best_after[1:] / true_boxes)


def _ranking(rows: list[tuple]) -> RankedScores:
    scores, positive, negative, video = np.array(rows, float).reshape(-1, 4).T
    return RankedScores.of(scores, positive, negative, video.astype(int))


def _frames(
    video: LabelledVideo, timeline: ScoredSteps, regions: Regions
) -> Iterator[tuple[int, Region | None, int]]:
    """Yield (step, region, 1) for each anomalous frame, then (step, None, normal frames)."""
    times_s = (np.arange(video.video.frame_count) + 0.5) / video.video.fps
    steps = np.searchsorted(timeline.edges_s[1:-1], times_s, side="right")
    is_normal = np.zeros(len(steps), bool)
    for interval in video.normal_intervals:
        is_normal[slice(*np.searchsorted(times_s, interval))] = True
    for region in regions.get(video.video.video_id, tuple)():
        is_normal[region.frame] = not region.boxes
        if region.boxes:
            yield steps[region.frame], region, 1
    for step, frames in zip(*np.unique(steps[is_normal], return_counts=True), strict=True):
        yield step, None, frames


def _is_boxed(box: Box, region: Region) -> bool:
    """Whether the box overlaps one of the region's enough, by intersection over union."""
    return bool(iou(np.array(box), np.array(region.boxes)).max() >= LEAST_IOU)


def _covering_level(
    score: float, box: Box | None, heat: np.ndarray | None, mask: np.ndarray
) -> float:
    """The highest threshold at which enough of the mask is flagged.

    With no heat map, every pixel of the box has the step's score.
    """
    if heat is not None:
        levels = cv2.resize(heat, mask.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)[mask]
        return float(np.quantile(levels, 1 - COVERED_SHARE, method="lower")) / 255 or NEVER
    is_covered = box and mask_of_boxes([box], mask.shape)[mask].mean() >= COVERED_SHARE
    return score if is_covered else NEVER
