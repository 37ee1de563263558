import av
import cv2
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter

from tests.support.yard import filmed, yard
from vad.motion.grid import MotionGrid
from vad.samplers.dfpicker import DFPicker, from_jpeg
from vad.synthetic.drawing import draw_walker
from vad.video.frame import Frame

COAT = (255, 0, 255)


def crossing_figure(background, tall, heights_per_s):
    height, reformatter = len(background), VideoReformatter()
    for number in range(10):
        picture = background.copy()
        draw_walker(
            picture, height * (0.1 + heights_per_s * number / 5), 0.6 * height, tall * height, COAT
        )
        yield Frame(number / 5, av.VideoFrame.from_ndarray(picture, "bgr24"), reformatter)


@pytest.mark.parametrize("speed", [0.2, 0.5, 0.8])
def test_speed_is_measured_for_a_figure_that_outruns_its_own_width(speed):
    grid = MotionGrid(1, 60)
    for pair in DFPicker().differencing.scored_pairs(crossing_figure(yard(0), 0.2, speed)):
        grid.add(pair)
    step = grid.steps()[1]
    assert np.average(step.drift[0], weights=step.cover) == pytest.approx(speed, rel=0.3)


def test_a_shake_is_not_motion():
    shaken, walked = (filmed((name, 3, 20)).motion.cover.sum() for name in ("shake", "passer-by"))
    assert shaken < walked / 10


def test_burnt_in_text_that_stays_put_in_a_shake_is_not_motion():
    def frames():
        for number, shift in enumerate([0, 3, -2, 2, -3, 1]):
            picture = np.roll(yard(0), shift, axis=(0, 1))
            picture[60:84, 20:140] = 0
            cv2.putText(picture, "GATE 04", (26, 78), 0, 0.6, (255, 255, 255), 2)
            yield Frame(
                number / 5, av.VideoFrame.from_ndarray(picture, "bgr24"), VideoReformatter()
            )

    assert not any(
        pair.change.mask[52:63, 22:90].any()
        for pair in DFPicker().differencing.scored_pairs(frames())
    )


def test_a_close_up_shows_a_small_figure_larger_than_the_frame_does():
    picker = DFPicker()
    frames = crossing_figure(cv2.resize(yard(0), (1280, 720)), 0.1, 0.1)
    (kept,) = picker.pick(picker.differencing.scored_pairs(frames))
    whole, close = (
        (np.abs(from_jpeg(jpeg) - np.array(COAT)).max(axis=2) < 60).mean()
        for jpeg in (kept.jpeg, kept.close_up)
    )
    assert close > 8 * whole > 0
