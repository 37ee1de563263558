import cv2
import numpy as np
import pytest

from tests.support.scenes import backdrop
from vad.encoders.embedding_reuse import MAX_REUSE_S, reused_embeddings

TIMES_S, ALIKE = np.arange(30) * 2.0, np.tile([1.0, 0, 0], (30, 1))


def street(seed, smoke_from=None):
    """Three passers-by in each frame, and maybe a pale patch that grows."""
    rng, jpegs = np.random.default_rng(seed), []
    for number in range(len(TIMES_S)):
        picture = backdrop(448, 252)
        for x, y in rng.integers((0, 120), (430, 200), (3, 2)):
            picture[y : y + 40, x : x + 14] = 20
        if smoke_from is not None and number >= smoke_from:
            picture[20:110, 100 : 160 + 50 * (number - smoke_from)] = 220
        jpegs.append(cv2.imencode(".jpg", picture)[1].tobytes())
    return jpegs


@pytest.mark.parametrize("seed", range(5))
def test_passers_by_reuse_an_earlier_embedding_and_not_for_long(seed):
    chosen = reused_embeddings(jpegs := street(seed), TIMES_S, ALIKE)
    encoded = sorted(set(chosen))
    assert len(encoded) <= 15 and all(chosen[number] == number for number in encoded)
    assert np.diff(TIMES_S[encoded]).max() <= MAX_REUSE_S
    assert reused_embeddings(jpegs[:17], TIMES_S[:17], ALIKE[:17]) == chosen[:17]


@pytest.mark.parametrize("seed", range(5))
def test_something_new_is_encoded_at_once_and_while_it_grows(seed):
    assert reused_embeddings(street(seed, smoke_from=20), TIMES_S, ALIKE)[20:26] == [*range(20, 26)]


def test_a_frame_with_a_new_close_up_or_none_reuses_nothing():
    close_ups, jpegs = ALIKE.copy(), street(0)[:1] * 30
    close_ups[[9, 11]] = [(0, 1, 0), (0, 0, 0)]
    assert not {9, 11} & set(reused_embeddings(jpegs, TIMES_S, ALIKE))
    assert {9, 11} <= set(reused_embeddings(jpegs, TIMES_S, close_ups))
