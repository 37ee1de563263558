import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vad.detectors.fitting.normal_examples import NormalExamples
from vad.detectors.novelty.baseline import CellDescriptors, Novelty, NoveltyBaseline
from vad.detectors.novelty.examples import RangeQuery

GRIDS = [(11, 11), (5, 5)]


def clip(row, column, speed, rng):
    fine, coarse = np.zeros((11, 11, 2), np.float32), np.zeros((5, 5, 2), np.float32)
    descriptor = rng.normal(speed, 0.05, 2)  # Cuboids overlap, so four of each scale hold it.
    fine[row : row + 2, column : column + 2] = descriptor
    coarse[max(0, row - 1) // 2 :][:2, max(0, column - 1) // 2 :][:, :2] = descriptor
    return np.concatenate([fine.reshape(-1, 2), coarse.reshape(-1, 2)])


def clips(moves, seed=0):
    """One clip in each step, each showing a move of (row, column, speed)."""
    rng, steps = np.random.default_rng(seed), np.arange(len(moves))
    return CellDescriptors(steps, steps + 1, np.array([clip(*move, rng) for move in moves]))


def new_baseline(**novelty):
    return NoveltyBaseline(Novelty(**novelty), RangeQuery(examples=90, neighbours=3), GRIDS, 1.0)


def score_video(baseline, moves, seed=0):
    baseline.start_video(len(moves))
    spans = baseline.score(clips(moves, seed), np.ones(len(moves)))
    return {span.steps.start: span for span in spans}


def scores(spans, count):
    return np.array([spans[step].score if step in spans else 0 for step in range(count)])


USUAL = [(1, 1, 1.0)] * 200


@pytest.mark.parametrize(
    ("move", "is_rare"),
    [((1, 1, 1), False), ((2, 2, 1), False), ((1, 1, 3), True), ((8, 8, 1), True)],
    ids=["the routine", "next to it", "far faster", "somewhere new"],
)
def test_a_cell_is_judged_by_its_own_examples_and_its_neighbours(move, is_rare):
    found = scores(score_video(new_baseline(), [*USUAL, move]), 201)
    assert found[150:200].max() < 0.5 and (found[200] > 0.5) == is_rare


def test_a_fast_road_does_not_hide_a_walker_beside_it():
    rng = np.random.default_rng(0)
    traffic = [(1, number % 7, rng.uniform(20, 40)) for number in range(400)]
    assert scores(score_video(new_baseline(), [*traffic, (8, 8, 1)]), 401)[400] > 0.5


def test_the_box_and_the_heat_lie_on_the_odd_cell():
    span = score_video(new_baseline(), [*USUAL, (8, 2, 1)])[200]
    left, top, right, bottom = span.box()
    assert left <= 3.5 / 12 <= right < 0.5 and 0.6 < top <= 9.5 / 12 <= bottom
    assert span.heat.max() == round(span.score * 255) and not span.heat[:4].any()


def test_what_keeps_recurring_becomes_normal_but_not_at_once():
    found = scores(score_video(new_baseline(), USUAL + [(8, 8, 2)] * 100), 300)
    assert found[200:230].min() > 0.9 and found[270:].max() < 0.5


def test_a_busy_cell_still_knows_what_it_showed_long_ago():
    moves = [(1, 1, 3)] * 400 + [(1, 1, 1)] * 600 + [(1, 1, 3)]
    assert scores(score_video(new_baseline(), moves), 1001)[1000] < 0.5


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(1, 59))
def test_a_score_depends_on_no_later_frame_and_on_nothing_forgotten(seed, now):
    rng = np.random.default_rng(seed)
    videos = [
        [(*rng.integers(3, size=2), rng.uniform(1, 2)) for _ in range(n)] for n in (90, 370, 60)
    ]
    from_the_start, replayed = new_baseline(history_hours=0.1), new_baseline(history_hours=0.1)
    score_video(from_the_start, videos[0])
    score_video(from_the_start, videos[1])
    replayed.start_video(370)
    replayed.learn(clips(videos[1]), np.ones(370))
    whole, part = score_video(from_the_start, videos[2]), score_video(replayed, videos[2][:now])
    assert scores(whole, now) == pytest.approx(scores(part, now), abs=1e-4)


def test_training_keeps_an_even_sample_of_bounded_size():
    sample = NormalExamples(room=200, seed=0)
    for speed in (1, 2, 3, 4):
        sample.add(clips([(1, 1, speed)] * 500).values)
    kept = np.bincount(np.rint(sample.points[12, :, 0]).astype(int))[1:]
    assert sample.points.shape == (146, 200, 2) and kept.min() > 35
