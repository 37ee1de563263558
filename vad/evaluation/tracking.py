"""Detection and tracking metrics: CLEAR MOT, IDF1 and average precision, on arrays of boxes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from vad.detectors.fitting.roc import RankedScores
from vad.evaluation.localisation import LEAST_IOU, interpolated_ap
from vad.labels.track_boxes import TrackBoxes, rows_by
from vad.objects.boxes import iou

TRACKED_S = 1.0  # For how long a track must cover an object, unless half of its life is less.
LEAST_STILL_S = 2.0  # An object that is seen for less may have had no time to move.

TrackPair = tuple[int | str, int | str]  # The ids of a true track and a found one.


@dataclass(frozen=True)
class TrackingMetrics:
    """The figures for one video or several. A ratio with nothing to divide by is None."""

    precision: float | None
    recall: float | None
    ap: float | None
    mota: float | None
    idf1: float | None
    id_switches: int
    true_tracks: int
    found_tracks: int
    tracked_share: float | None  # Of the true tracks, those that got a track of their own.


@dataclass(frozen=True)
class TrackingCounts:
    """What the metrics are made from. The counts of several videos add up."""

    true_boxes: int
    matches: int
    identity_matches: int  # The matches if each true track may pair with only one found track.
    id_switches: int
    true_tracks: int
    found_tracks: int
    tracked: int
    confidences: np.ndarray  # Of each found box.
    is_hit: np.ndarray  # For each found box, whether it is right when the surest choose first.

    @classmethod
    def total(cls, parts: Sequence[Self]) -> Self:
        return cls(
            true_boxes=sum(part.true_boxes for part in parts),
            matches=sum(part.matches for part in parts),
            identity_matches=sum(part.identity_matches for part in parts),
            id_switches=sum(part.id_switches for part in parts),
            true_tracks=sum(part.true_tracks for part in parts),
            found_tracks=sum(part.found_tracks for part in parts),
            tracked=sum(part.tracked for part in parts),
            confidences=np.concatenate([part.confidences for part in parts]),
            is_hit=np.concatenate([part.is_hit for part in parts]),
        )

    def metrics(self) -> TrackingMetrics:
        found_boxes = len(self.confidences)
        false_boxes = found_boxes - self.matches
        ranked = RankedScores.of(
            self.confidences, self.is_hit, ~self.is_hit, np.zeros(found_boxes, int)
        )
        return TrackingMetrics(
            precision=_ratio(self.matches, found_boxes),
            recall=_ratio(self.matches, self.true_boxes),
            ap=interpolated_ap(ranked.curve(), self.true_boxes) if self.true_boxes else None,
            mota=_ratio(self.matches - false_boxes - self.id_switches, self.true_boxes),
            idf1=_ratio(2 * self.identity_matches, self.true_boxes + found_boxes),
            id_switches=self.id_switches,
            true_tracks=self.true_tracks,
            found_tracks=self.found_tracks,
            tracked_share=_ratio(self.tracked, self.true_tracks),
        )


def count_tracking(
    truth: TrackBoxes, found: TrackBoxes, fps: float, is_ignored: np.ndarray | None = None
) -> TrackingCounts:
    """Compare one video's found boxes with its true ones, frame by frame.

    Both are in the same units, and `fps` is how many of their frames make a second. A true box
    that `is_ignored` marks need not be found, and a found box that matches it is not counted.
    """
    if is_ignored is not None and is_ignored.any():
        found = _without_matches_of_ignored(truth, found, is_ignored)
        truth = truth.where(~is_ignored)
    true_rows, is_hit = rows_by(truth.frames), np.zeros(len(found), bool)
    overlaps, last_match = Counter[TrackPair](), dict[int | str, int | str]()
    matches = id_switches = 0
    for frame, rows in rows_by(found.frames).items():
        if frame not in true_rows:
            continue
        true, own = truth.where(true_rows[frame]), found.where(rows)
        ious = iou(true.boxes[:, None], own.boxes)
        true_ids, own_ids = true.track_ids.tolist(), own.track_ids.tolist()
        continues = np.zeros(ious.shape, bool)
        for row, column in np.argwhere(ious >= LEAST_IOU):
            overlaps[true_ids[row], own_ids[column]] += 1
            continues[row, column] = last_match.get(true_ids[row]) == own_ids[column]
        for row, column in zip(*_match(ious, continues), strict=True):
            matches += 1
            if true_ids[row] in last_match and not continues[row, column]:
                id_switches += 1
            last_match[true_ids[row]] = own_ids[column]
        is_hit[rows] = _hits_by_confidence(ious, own.confidences)
    lives = Counter(truth.track_ids.tolist())
    long_enough = {
        pair: 1
        for pair, frames in overlaps.items()
        if frames >= min(round(TRACKED_S * fps), lives[pair[0]] / 2)
    }
    return TrackingCounts(
        true_boxes=len(truth),
        matches=matches,
        identity_matches=_best_pairing(overlaps),
        id_switches=id_switches,
        true_tracks=len(lives),
        found_tracks=len(np.unique(found.track_ids)),
        tracked=_best_pairing(long_enough),
        confidences=found.confidences,
        is_hit=is_hit,
    )


def never_moves(truth: TrackBoxes, fps: float) -> np.ndarray:
    """A mask of the rows of those tracks whose every box matches their first."""
    is_still = np.zeros(len(truth), bool)
    for rows in rows_by(truth.track_ids).values():
        if len(rows) >= LEAST_STILL_S * fps:
            first = truth.boxes[rows[truth.frames[rows].argmin()]]
            is_still[rows] = iou(first, truth.boxes[rows]).min() >= LEAST_IOU
    return is_still


def _match(ious: np.ndarray, continues: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of one frame's matches. A pair that `continues` is kept first."""
    gains = ious if continues is None else np.where(continues, ious + len(ious), ious)
    gains = np.where(ious >= LEAST_IOU, gains, 0)
    rows, columns = linear_sum_assignment(gains, maximize=True)
    is_match = gains[rows, columns] > 0
    return rows[is_match], columns[is_match]


def _without_matches_of_ignored(
    truth: TrackBoxes, found: TrackBoxes, is_ignored: np.ndarray
) -> TrackBoxes:
    true_rows, counts = rows_by(truth.frames), np.ones(len(found), bool)
    for frame, own in rows_by(found.frames).items():
        if (true := true_rows.get(frame)) is not None:
            rows, columns = _match(iou(truth.boxes[true, None], found.boxes[own]))
            counts[own[columns]] = ~is_ignored[true[rows]]
    return found.where(counts)


def _hits_by_confidence(ious: np.ndarray, confidences: np.ndarray) -> np.ndarray:
    """Which found boxes get a true one, if each in turn takes the nearest that is left."""
    left, is_hit = ious.copy(), np.zeros(len(confidences), bool)
    for column in np.lexsort([-ious.max(axis=0), -confidences]):
        row = left[:, column].argmax()
        if left[row, column] >= LEAST_IOU:
            is_hit[column], left[row] = True, 0
    return is_hit


def _best_pairing(weights: dict[TrackPair, int]) -> int:
    """The greatest total weight of pairs in which no track occurs twice."""
    if not weights:
        return 0
    rows, columns = (np.unique(ids, return_inverse=True)[1] for ids in zip(*weights, strict=True))
    # The solver pairs every row, so each gets a spare column, and every weight is raised by 1.
    pairs = sparse.coo_array((np.add(list(weights.values()), 1), (rows, columns)))
    graph = sparse.hstack([pairs, sparse.eye_array(pairs.shape[0])], format="csr")
    chosen = min_weight_full_bipartite_matching(graph, maximize=True)
    return round(graph[chosen].sum()) - pairs.shape[0]


def _ratio(part: float, whole: int) -> float | None:
    return part / whole if whole else None
