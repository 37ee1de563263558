import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vad.detectors.base import Evidence, Pictures
from vad.detectors.fused import Fused
from vad.detectors.novelty.speeds import SpeedCounts, sightings_of
from vad.detectors.novelty.watch import Novelty, Watch
from vad.detectors.prompts import Prompts
from vad.samplers.motion_grid import COLUMNS, ROWS, Motion

PROMPTS = Prompts(anomalous={"Arson": ["fire", "smoke"], "Theft": ["thief"]}, normal=["calm"])
VECTORS = dict(zip(["fire", "smoke", "thief", "calm"], np.eye(4), strict=True))


def motion(*moves):
    """Each move is (step, row, column, speed)."""
    cover, speed = np.zeros((2, len(moves), ROWS, COLUMNS), np.float32)
    for index, (_, row, column, pace) in enumerate(moves):
        cover[index, row, column], speed[index, row, column] = 0.5, pace
    return Motion(np.array([move[0] for move in moves], int), cover, speed, 0 * speed)


def judge(moves, steps=1000):
    watch = Watch(Novelty(), SpeedCounts(1.0), 1.0)
    watch.begin(steps)
    return {r.steps.start: r for r in watch.judge(sightings_of(motion(*moves)), np.ones(steps))}


def score(vectors, unchanged=False, rarities=()):
    steps = np.arange(len(vectors)) * 2
    pictures = Pictures(
        steps + 1, steps, steps + 2, np.full(len(steps), unchanged), np.array(vectors)
    )
    return Fused(prompts=PROMPTS).score(
        Evidence(1000, pictures, np.zeros((1000, 5)), VECTORS, list(rarities))
    )


ROUTINE = [(step, 4, 4, 0.1) for step in range(0, 900, 10)]


@pytest.mark.parametrize(
    ("move", "is_rare"),
    [((4, 4, 0.1), False), ((5, 5, 0.12), False), ((4, 4, 0.6), True), ((8, 12, 0.1), True)],
    ids=["the routine", "next to it", "far faster", "somewhere new"],
)
def test_motion_is_rare_where_or_as_fast_as_the_camera_has_not_seen(move, is_rare):
    scores = score([[0, 0, 0, 1]], rarities=judge([*ROUTINE, (950, *move)]).values())
    assert (scores.score[950] > 0.5) == is_rare


def test_nothing_is_rare_to_a_camera_with_no_past():
    assert score([[0, 0, 0, 1]], rarities=judge([(5, 4, 4, 3.0)]).values()).score[5] < 0.01


def test_an_incident_does_not_excuse_its_own_first_half_minute():
    rarities = judge([(step, 4, 4, 0.1) for step in range(500, 600)])
    seen = [rarities[step].finding.reason.partition(" such")[0] for step in (500, 529, 530, 599)]
    assert seen == ["no", "no", "only 1 s of", "only 70 s of"]


moves = st.tuples(st.integers(0, 199), st.integers(0, 8), st.integers(0, 15), st.floats(0, 5))


@given(st.lists(moves, unique_by=lambda move: move[0]).map(sorted), st.integers(0, 200))
def test_no_later_motion_changes_a_judgement(all_moves, now):
    so_far, whole = judge([move for move in all_moves if move[0] < now]), judge(all_moves)
    assert {step: r.finding.score for step, r in so_far.items()} == {
        step: r.finding.score for step, r in whole.items() if step < now
    }


def test_a_picture_takes_its_nearest_class_and_sentence():
    scores = score([[0, 0, 0, 1], [0.1, 0.9, 0.2, 0.1], [0, 0, 1, 0]])
    assert list(scores.score[:6] > 0.5) == [False, False, True, True, True, True]
    assert (scores.label[3], scores.reason[3]) == ("Arson", 'resembles "smoke"')
    assert scores.label[5] == "Theft"


def test_an_unchanging_view_is_no_event_however_sinister_until_it_worsens():
    scores = score([[0.1, 0, 0, 0]] * 5 + [[0.2, 0, 0, 0]], unchanged=True)
    assert scores.score[:10].max() < 0.5 < scores.score[11]


def test_two_weak_signs_make_an_event():
    rarities = judge([(150, 4, 4, 0.1)]).values()
    scores = score([[0.055, 0, 0, 0]] * 100, rarities=rarities)
    assert max(scores.picture[150], scores.motion[150]) < 0.5 < scores.score[150]
