"""The tracking metrics, on cases that are worked out in the comments."""

from itertools import permutations

import numpy as np
import pytest

from vad.evaluation.tracking import TrackingCounts, count_tracking, never_moves
from vad.labels.track_boxes import TrackBoxes

FPS = 10


def boxes(*runs):
    """Boxes 10 wide and high, from runs of (track, frames, left) with an optional confidence."""
    rows = [
        (frame, track, [left, 0, left + 10, 10], confidence[0] if confidence else 1.0)
        for track, frames, left, *confidence in runs
        for frame in frames
    ]
    frames, tracks, corners, confidences = ([row[n] for row in rows] for n in range(4))
    corners = np.reshape(corners, (-1, 4)).astype(float)
    return TrackBoxes(np.array(frames, int), np.array(tracks), corners, np.array(confidences))


def measured(truth, found, is_ignored=None):
    return count_tracking(truth, found, FPS, is_ignored).metrics()


def test_a_broken_track_costs_one_switch_and_its_shorter_part():
    metrics = measured(boxes((1, range(10), 0)), boxes(("a", range(6), 0), ("b", range(6, 10), 0)))
    assert (metrics.precision, metrics.recall, metrics.id_switches) == (1, 1, 1)
    assert (metrics.mota, metrics.idf1) == pytest.approx((0.9, 0.6))
    assert (metrics.true_tracks, metrics.found_tracks, metrics.tracked_share) == (1, 2, 1)


def test_misses_and_false_boxes_lower_each_metric():
    # 8 matches, 2 misses, and 4 false boxes that rank first.
    found = boxes(("a", range(8), 0, 0.5), ("b", range(4), 50, 0.9))
    metrics = measured(boxes((1, range(10), 0)), found)
    assert (metrics.precision, metrics.recall) == pytest.approx((8 / 12, 0.8))
    assert (metrics.mota, metrics.idf1, metrics.ap) == pytest.approx((0.4, 16 / 22, 0.8 * 8 / 12))


@pytest.mark.parametrize(("left", "recall"), [(3, 1), (4, 0)])  # Overlaps of 7/13 and 6/14.
def test_a_match_needs_half_of_the_union(left, recall):
    assert measured(boxes((1, [0], 0)), boxes(("a", [0], left))).recall == recall


def test_a_match_is_kept_though_another_box_fits_better():
    found = boxes(("a", range(4), 2), ("b", range(2, 4), 0))
    metrics = measured(boxes((1, range(4), 0)), found)
    assert (metrics.id_switches, metrics.precision) == (0, pytest.approx(4 / 6))


def test_a_switch_counts_after_a_gap():
    found = boxes(("a", range(3), 0), ("b", range(7, 10), 0))
    assert measured(boxes((1, range(10), 0)), found).id_switches == 1


def test_one_track_over_two_visitors_tracks_only_one():
    truth = boxes((1, range(20), 0), (2, range(20, 40), 0))
    assert measured(truth, boxes(("a", range(40), 0))).tracked_share == 0.5


@pytest.mark.parametrize(
    ("life", "covered", "share"), [(99, 10, 1), (99, 9, 0), (6, 3, 1), (6, 2, 0)]
)
def test_an_object_is_tracked_for_a_second_or_half_of_its_life(life, covered, share):
    metrics = measured(boxes((1, range(life), 0)), boxes(("a", range(covered), 0)))
    assert metrics.tracked_share == share


def test_an_ignored_box_is_no_miss_and_makes_no_false_box():
    truth = boxes((1, range(5), 0), (2, range(5), 50), (3, range(5), 90))
    metrics = measured(truth, boxes(("a", range(5), 0), ("b", range(5), 50)), truth.track_ids > 1)
    assert (metrics.mota, metrics.true_tracks, metrics.found_tracks) == (1, 1, 1)


def test_with_nothing_found_or_nothing_true_only_the_defined_ratios_are_given():
    missed, false = measured(boxes((1, [0], 0)), boxes()), measured(boxes(), boxes(("a", [0], 0)))
    assert (missed.precision, missed.recall, missed.ap, missed.idf1) == (None, 0, 0, 0)
    assert (false.precision, false.recall, false.ap, false.mota) == (0, None, None, None)


def test_videos_add_up_by_their_boxes():
    right = count_tracking(boxes((1, range(30), 0)), boxes(("a", range(30), 0)), FPS)
    missed = count_tracking(boxes((1, range(10), 0)), boxes(), FPS)
    metrics = TrackingCounts.total([right, missed]).metrics()
    assert (metrics.recall, metrics.tracked_share) == (0.75, 0.5)


def test_a_track_is_interpolated_within_its_life_only():
    filled = boxes(("a", [6], 40, 1.0), ("a", [2], 0, 0.6)).at_frames(range(0, 100, 2))
    assert filled.frames.tolist() == [2, 4, 6]
    assert (filled.boxes[1].tolist(), filled.confidences[1]) == ([20, 0, 30, 10], 0.8)


def test_a_brief_or_departing_object_is_not_taken_for_a_still_one():
    truth = boxes((1, range(30), 0), (2, range(5), 20), (3, range(29), 40), (3, [29], 48))
    assert set(truth.track_ids[never_moves(truth, FPS)]) == {1}


@pytest.mark.parametrize("seed", range(10))
def test_idf1_is_that_of_the_best_pairing_in_any_order_of_rows(seed):
    random = np.random.default_rng(seed)
    places = np.array([random.permutation(6)[:4] for _ in range(12)])  # Frames by found tracks.
    truth = boxes(*((track, range(12), 20 * track) for track in range(4)))
    found = boxes(
        *((track, [frame], 20 * place) for (frame, track), place in np.ndenumerate(places))
    )
    best = max((places == order).sum() for order in permutations(range(4)))
    metrics = measured(truth, found)
    assert metrics.idf1 == pytest.approx(best / 48)
    assert (
        measured(truth.where(random.permutation(48)), found.where(random.permutation(48)))
        == metrics
    )
