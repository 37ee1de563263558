"""What is an object and what is not, when the model names nothing."""

import cv2
import numpy as np
import pytest

from tests.support.scenes import backdrop
from vad.motion.grid import Motion
from vad.motion.pairs import HEIGHT, WIDTH
from vad.objects.movers import find_movers
from vad.objects.tracking.flow_field import FlowField
from vad.objects.tracking.period import PeriodTracker

TIMES_S = np.arange(60) / 5
ROWS, COLUMNS = np.mgrid[:HEIGHT, :WIDTH]


def tracklets(draw, seed):
    """The tracklets of 12 s of noisy footage, on which `draw` works from 3 s to 8 s."""
    rng = np.random.default_rng(seed)
    ground = backdrop(WIDTH, HEIGHT, seed)[..., 0] / 3 + 60 + rng.normal(0, 5, (HEIGHT, WIDTH))
    lumas = []
    for time_s in TIMES_S:
        picture = draw(ground.copy(), time_s - 3, rng) if 3 <= time_s < 8 else ground
        lumas.append((picture + rng.normal(0, 1.5, picture.shape)).clip(0, 255).astype(np.uint8))
    movers = list(find_movers(TIMES_S.tolist(), lumas))
    tracker = PeriodTracker([], [], movers, FlowField(Motion.none(), 1.0), confidence=0.9)
    return [tracklet for tracklet, _ in tracker.tracklets()]


def visits(draw, seed):
    return [tracklet for tracklet in tracklets(draw, seed) if tracklet.has_moved]


def figure(level, width=6, height=16, pace=25):
    def draw(picture, time_s, rng):
        left = round(40 + pace * time_s)
        picture[70 : 70 + height, left : left + width] = level
        return picture

    return draw


def glow(x, y, radius):
    return np.exp(-((COLUMNS - x) ** 2 + (ROWS - y) ** 2) / (2 * radius**2))


def headlights(picture, time_s, rng):
    return picture * (1 + 1.2 * glow(30 + 40 * time_s, 80, 18))


def shadow(picture, time_s, rng):
    left = round(30 + 30 * time_s)
    picture[60:90, left : left + 24] *= 0.6
    return picture


def flicker(picture, time_s, rng):
    return picture * rng.uniform(0.7, 1.3)


def moth(picture, time_s, rng):
    return picture + 120 * glow(128 + 90 * np.sin(1.7 * time_s), 70 + 25 * np.cos(3 * time_s), 6)


def snow(picture, time_s, rng):
    for x, y in np.random.default_rng(0).uniform(0, 1, (40, 2)) * (WIDTH, HEIGHT):
        cv2.circle(picture, (round(x), round(y + 20 * time_s) % HEIGHT), 2, 240, -1)
    return picture


def rain(picture, time_s, rng):
    for x, y in rng.integers(0, (WIDTH, HEIGHT), (30, 2)).tolist():
        cv2.line(picture, (x, y), (x + 1, y + 10), 200, 2)
    return picture


def branch(picture, time_s, rng):
    left = round(100 + 3 * np.sin(4 * time_s))
    picture[40:70, left : left + 5] = 10
    return picture


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("draw", [headlights, shadow, flicker, moth, snow, rain, branch])
def test_light_shadow_weather_and_insects_are_no_objects(draw, seed):
    assert visits(draw, seed) == []


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    "draw",
    [
        figure(15),
        figure(220),
        figure(15, width=3, height=7),
        figure(15, pace=3),
        figure(220, width=30, height=14, pace=35),
        lambda *moment: cv2.GaussianBlur(figure(250, 50, 36)(*moment), (0, 0), 1.3),
        lambda *moment: snow(figure(15)(*moment), *moment[1:]),
        lambda *moment: rain(figure(15, 12, 34)(*moment), *moment[1:]),
    ],
    ids=["dark", "pale", "tiny", "slow", "white van", "soft picture", "in snow", "in rain"],
)
def test_a_solid_mover_with_no_name_is_one_unknown_object(draw, seed):
    (visit,) = visits(draw, seed)
    assert visit.naming.label == "unknown"
    assert (visit.trajectory.start_s, visit.trajectory.end_s) == pytest.approx((3, 7.8), abs=0.5)


def flame(picture, time_s, rng):
    return picture + 150 * glow(128 + rng.normal(0, 3), 70 + rng.normal(0, 3), rng.uniform(2, 4))


@pytest.mark.parametrize(("draw", "expected"), [(moth, True), (flame, False), (figure(220), False)])
def test_only_what_flutters_far_is_put_down_to_an_insect(draw, expected):
    assert any(tracklet.naming.detail == "insect" for tracklet in tracklets(draw, 0)) == expected
