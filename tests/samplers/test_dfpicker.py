import io

import cv2
import numpy as np
import pytest

from tests.support.noisy_night import HEIGHT, night
from tests.support.scenes import crossing, encode
from vad.encoders.base import gpu_kind
from vad.motion.grid import COLUMNS, MotionGrid
from vad.motion.pairs import frame_pairs
from vad.samplers.dfpicker import DFPicker
from vad.synthetic.drawing import draw_walker
from vad.video.frame import Frame
from vad.video.reader import ChunkReader
from vad.video.spans import Chunk

METHODS = ["absdiff", "lucas-kanade"]


def frames_of(data):
    return ChunkReader(io.BytesIO(data), Chunk())


def pick(data, **options):
    picker = DFPicker(**options)
    return list(picker.pick(picker.differencing.scored_pairs(frames_of(data))))


def moving_seconds(data, **options):
    pairs = DFPicker(**options).differencing.scored_pairs(frames_of(data))
    return sorted({int(pair.chosen.time_s) for pair in pairs if pair.motion})


@pytest.mark.parametrize("noise", [0, 8, 20])
def test_sensor_noise_is_not_motion(noise):
    assert moving_seconds(night(noise=noise)) == []


@pytest.mark.parametrize("fps", [2, 10, 25])
@pytest.mark.parametrize("clock", [(0.35, (5, 12)), (0.8, (300, 350)), (1.0, (20, 36))])
def test_a_clock_at_an_edge_is_not_motion(clock, fps):
    assert moving_seconds(night(clock=clock, fps=fps, noise=3, seconds=8)) == []


def test_a_large_clock_in_the_middle_is_not_motion():
    assert moving_seconds(night(clock=(1.3, (60, 200)))) == []


def test_a_clock_that_shows_milliseconds_is_not_motion():
    def draw(picture, time_s):
        cv2.putText(picture, f"{time_s * 1.037:.3f}", (500, 340), 0, 0.6, (255, 255, 255), 1)

    assert moving_seconds(night(draw)) == []


@pytest.mark.parametrize(
    ("x", "feet_y", "pace"),
    [(300, 200, 30), (300, 200, 0), (150, 40, 30), (500, 358, 10), (20, 250, 200)],
    ids=["walking", "standing", "beside the clock", "creeping at the edge", "running"],
)
def test_a_small_figure_in_view_for_a_second_is_motion(x, feet_y, pace):
    def draw(picture, time_s):
        if 4.5 <= time_s < 5.5:
            draw_walker(picture, x + pace * (time_s - 4.5), feet_y, HEIGHT / 10, (110, 110, 110))

    data = night(draw)
    for method in METHODS:
        seconds = moving_seconds(data, method=method)
        assert seconds, method
        assert set(seconds) <= {4, 5}, method


def test_a_faint_figure_is_motion():
    def draw(picture, time_s):
        if 4.5 <= time_s < 5.5:
            picture[200:236, round(300 + 30 * time_s) :][:, :12] += 20

    assert moving_seconds(night(draw)) == [4, 5]


def test_the_kept_frame_shows_the_subject_and_not_the_place_it_left():
    kept = [frame for frame in pick(encode(crossing(8, [(3.5, 4.3)]))) if frame.why == "motion"]
    pictures = [cv2.imdecode(np.frombuffer(frame.jpeg, np.uint8), 0) for frame in kept]
    assert [picture.max() > 240 for picture in pictures] == [True, True]


def test_smoke_yields_frames_although_nothing_moves():
    def draw(picture, time_s):
        picture[100:250, 200:450] += round(time_s * 1.5)

    kept = pick(night(draw, noise=3, seconds=30, fps=5))
    assert {frame.why for frame in kept} == {"stillness", "drift"}
    assert 3 <= len(kept) <= 6


def test_a_long_stillness_yields_a_frame_a_minute():
    kept = pick(encode(crossing(150, [], (160, 120), 2), fps=2))
    assert [(frame.why, frame.time_s // 60) for frame in kept] == [
        ("stillness", n) for n in (0, 1, 2)
    ]


def test_a_single_frame_yields_a_sample():
    assert [frame.time_s for frame in pick(encode(crossing(0.1)))] == [0]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("window_s", "keep"), [(1, 1), (2, 3), (4, 2)])
def test_each_window_keeps_its_pairs_with_most_motion(method, window_s, keep):
    data = encode(crossing(8, [(0, 8)]))
    picker = DFPicker(window_s=window_s, keep=keep, method=method)
    motion = {}
    for pair in picker.differencing.scored_pairs(frames_of(data)):
        motion[pair.chosen.time_s] = max(pair.motion, motion.get(pair.chosen.time_s, 0))
    kept = pick(data, window_s=window_s, keep=keep, method=method)
    for start in range(0, 8, window_s):
        scores = sorted(m for time_s, m in motion.items() if start <= time_s < start + window_s)
        assert sorted(f.motion for f in kept if f.window[0] == start) == scores[-keep:]


def test_the_threshold_drops_weak_motion():
    assert moving_seconds(encode(), threshold=0.1) == [9, 10, 11]
    assert moving_seconds(encode(), threshold=100) == []


@pytest.mark.parametrize(("stride_s", "dilation_s"), [(0.2, 0.2), (1.0, 0.1), (0.3, 0.9)])
def test_pairs_follow_the_stride_and_the_dilation(stride_s, dilation_s):
    pairs = frame_pairs(frames_of(encode(crossing(6))), stride_s, dilation_s)
    times = np.array([(a.time_s, b.time_s) for a, b in pairs if b.time_s >= 1])
    assert np.diff(times[:, 1]) == pytest.approx(stride_s)
    assert times[:, 1] - times[:, 0] == pytest.approx(dilation_s)


def test_only_kept_frames_are_converted_to_colour(monkeypatch):
    converted, rgb = [], Frame.rgb
    monkeypatch.setattr(Frame, "rgb", lambda *args: converted.append(1) or rgb(*args))
    assert len(pick(encode(), close_ups=False)) == len(converted) == 3


def test_the_grid_knows_where_and_how_fast():
    def middle_step(crossing_s):
        grid = MotionGrid(step_s=1, period_s=60)
        data = encode(crossing(6, [(3 - crossing_s / 2, 3 + crossing_s / 2)], lane=0.7))
        for pair in DFPicker().differencing.scored_pairs(frames_of(data)):
            grid.add(pair)
        return next(step for step in grid.steps() if step.start_s == 3)

    slow, fast = middle_step(12), middle_step(4)
    assert (slow.box[1], slow.box[3]) == pytest.approx((0.7, 0.95), abs=0.03)
    assert not slow.cover[:6].any()
    assert not slow.cover[:, : COLUMNS // 3].any()
    speeds = [np.average(step.speed, weights=step.cover) for step in (slow, fast)]
    assert speeds[1] > 2 * speeds[0]


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_differences_in_batches_pick_the_same_frames(device):
    if device == "cuda" and gpu_kind() != device:
        pytest.skip("there is no GPU")

    def draw(picture, time_s):
        picture[200:240, 100 + round(30 * time_s) :][:, : 14 * (3 < time_s < 8)] //= 2

    picker, data = DFPicker(), night(draw)
    assert list(picker.pick(picker.differencing.scored_pairs(frames_of(data), device))) == (
        kept := pick(data)
    )
    assert sum(frame.why == "motion" for frame in kept) >= 3
