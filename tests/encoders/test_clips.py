import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.own_encoders import ClipMeans, Colours
from tests.support.scenes import backdrop
from vad.detectors.novelty.detector import by_cell
from vad.encoders.clips import encode_runs, split_into_clips
from vad.encoders.cuboids import Flow, Gradients
from vad.errors import VadError


@given(st.lists(st.integers(1, 50), min_size=1, max_size=4), st.integers(1, 16), st.data())
def test_every_frame_belongs_to_one_whole_clip_within_its_run(sizes, length, data):
    edges = np.cumsum([0, *sizes]).tolist()
    runs = list(map(range, edges, edges[1:]))
    clips = list(split_into_clips(runs, length, hop := data.draw(st.integers(1, length))))
    assert [frame for clip in clips for frame in clip.covered] == list(range(edges[-1]))
    for clip in clips:
        assert len(clip.inputs) == length and set(clip.covered) <= set(clip.inputs)
        assert any(set(clip.inputs) <= set(run) for run in runs)
        assert hop < length or max(clip.inputs) == clip.covered[-1]


def numbered(count):
    return (np.full((8, 8, 3), number, np.uint8) for number in range(count))


def test_a_last_clip_reaches_back_and_a_short_video_repeats_its_last_frame():
    encoder, runs = ClipMeans(name="mine"), [range(6), range(6, 8)]
    vectors = encode_runs(encoder, encoder, numbered(8), runs, sum_of=15)[1]
    assert np.rint(vectors[:, ::4] * 255).tolist() == [[0, 1, 2, 3], [2, 3, 4, 5], [6, 7, 7, 7]]


def test_vectors_of_single_pictures_are_summed():
    encoder = Colours(name="mine")
    vectors = encode_runs(encoder, encoder, numbered(100), [range(100)], sum_of=15)[1]
    firsts = [0, 15, 30, 45, 60, 75, 85]
    assert vectors[:, 0] * 255 == pytest.approx([sum(range(n, n + 15)) for n in firsts], abs=0.01)


@pytest.mark.parametrize("answer", [np.zeros(3), np.zeros((2, 4)), np.full((3, 4), np.nan)])
def test_an_encoder_that_answers_wrongly_is_named(answer):
    class Wrong:
        def encode(self, _):
            return answer

    with pytest.raises(VadError, match="mine gave"):
        encode_runs(Colours(name="mine"), Wrong(), numbered(3), [range(3)], 1)


def walking(speed, frames, noise=2):
    rng, figure = np.random.default_rng(0), backdrop(120, 120, seed=5)[40:70, 40:56] // 3
    for number in range(frames):
        picture = backdrop(360, 240)
        picture[105:135, 170 + speed * number :][:, :16] = figure
        yield (picture + rng.normal(0, noise, picture.shape)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("encoder", [Flow(sides=(40, 80)), Gradients()], ids=["flow", "gradients"])
def test_only_the_cuboids_around_a_mover_are_described(encoder):
    clips = [np.stack(list(walking(speed, encoder.clip_frames()))) for speed in (0, 2)]
    still, moving = by_cell(encoder.encode(clips), encoder.grids())
    rows, columns = np.nonzero(moving[: 11 * 17].any(axis=1).reshape(11, 17))
    assert not still.any()
    assert {5} <= set(rows) <= {4, 5, 6} and {8} <= set(columns) <= {6, 7, 8, 9, 10}


@pytest.mark.parametrize("speed", [1, 3, -2])
def test_flow_tells_speed_and_direction(speed):
    cells = by_cell(Flow().encode([np.stack(list(walking(speed, 5)))]), Flow().grids())[0]
    fastest, right, left, *_ = cells[cells[:, 0].argmax()]
    assert fastest**0.5 == pytest.approx(abs(speed), rel=0.25)
    assert (right > left) == (speed > 0)
