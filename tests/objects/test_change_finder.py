"""What counts as a lasting change, on drawn frames."""

import cv2
import numpy as np
import pytest

from vad.objects.boxes import iou
from vad.objects.changes.background import Snapshot
from vad.objects.changes.finder import ChangeFinder
from vad.objects.changes.occupancy import Occupant
from vad.synthetic.drawing import texture

WIDTH, HEIGHT, CHANGES_AT_S = 320, 180, 12
BAG, FIGURE = (0.5, 0.7, 0.57, 0.8), (0.48, 0.35, 0.59, 0.82)


def yard():
    rng = np.random.default_rng(0)
    grey = 130 + 15 * texture(WIDTH, HEIGHT, 50, rng) + 7 * texture(WIDTH, HEIGHT, 4, rng)
    picture = grey[..., None] * np.array([1.0, 0.95, 0.8])
    for left in np.arange(0.03, 0.95, 0.12):
        picture = painted(picture, (left, 0.18, left + 0.07, 0.3), rng.uniform(20, 230, 3))
    return picture


def painted(picture, box, colour=(35, 35, 40)):
    left, top, right, bottom = np.rint(np.multiply(box, [WIDTH, HEIGHT] * 2)).astype(int)
    picture = picture.copy()
    picture[top:bottom, left:right] = colour
    return picture


def changes_in(scene, duration_s=40, every_s=2, occupants=()):
    """The changes in a scene, which is a function of time. Frames far apart are at rest."""
    finder, rng, found = ChangeFinder(15), np.random.default_rng(1), []
    for occupant in occupants:
        finder.occupancy.add(occupant)
    for time in np.arange(0.0, duration_s, every_s):
        picture = (scene(time) + rng.normal(0, 2, (HEIGHT, WIDTH, 1))).clip(0, 255).astype(np.uint8)
        found += finder.add(Snapshot("video", time, time, every_s, every_s > 2, picture))
    return found


def switch(before, after):
    return lambda time: before if time < CHANGES_AT_S else after


def moved(picture, right, down):
    move = np.array([[1, 0, right], [0, 1, down]], float)
    return cv2.warpAffine(picture, move, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)


def lit(picture, box, gain, softness):
    light = painted(np.ones_like(picture), box, gain)
    return picture * cv2.GaussianBlur(light, (0, 0), softness)


def written(text, x, y, scale=0.45, colour=(255, 255, 255), thickness=1):
    picture = YARD.astype(np.uint8)
    return cv2.putText(picture, text, (x, y), 0, scale, colour, thickness, cv2.LINE_AA)


def with_bush(lean):
    leaves = texture(WIDTH, HEIGHT, 4, np.random.default_rng(2))[..., None] * 25 + (50, 100, 40)
    picture = YARD.copy()
    picture[90:160, 40:120] = moved(leaves, lean, 0)[90:160, 40:120]
    return picture


YARD = yard()
WITH_BAG = painted(YARD, BAG)


@pytest.mark.parametrize("seed", range(4))
def test_an_item_is_left_and_taken_wherever_it_is_and_whatever_the_light_does(seed):
    rng = np.random.default_rng(seed)
    corner = rng.uniform((0.05, 0.4), (0.8, 0.7))
    box = np.array([*corner, *(corner + rng.uniform(0.05, 0.14, 2))])
    with_item = painted(YARD, box, rng.uniform(0, 70, 3))

    def scene(time):
        return (with_item if 12 <= time < 34 else YARD) * rng.uniform(0.7, 1.2)

    left, taken = changes_in(scene, 56)
    assert (left.kind, left.before.time, left.first.time) == ("left", 10, 12)
    assert (taken.kind, taken.before.time, taken.first.time) == ("taken", 32, 34)
    assert min(iou(np.array(change.box), box) for change in (left, taken)) > 0.7


def test_an_item_that_goes_again_soon_is_no_change():
    assert not changes_in(lambda time: WITH_BAG if 12 <= time < 22 else YARD)


def test_an_item_outlasts_those_who_pass_in_front_of_it():
    hidden = painted(WITH_BAG, FIGURE, (200, 30, 30))
    (change,) = changes_in(lambda t: YARD if t < 12 else hidden if t % 8 == 0 else WITH_BAG)
    assert change.first.time == 12


def test_graffiti_is_a_change():
    (change,) = changes_in(switch(YARD, written("vad", 120, 120, 1.0, (20, 20, 20), 2)))
    assert change.box[0] == pytest.approx(120 / WIDTH, abs=0.03)


def test_what_goes_while_the_lights_are_out_is_found_when_they_return():
    (change,) = changes_in(
        lambda t: WITH_BAG if t < 60 else YARD * (0.03 if t < 300 else 1), 420, 60
    )
    assert (change.kind, change.before.time, change.first.time) == ("taken", 0, 300)


def test_an_item_is_found_although_the_camera_shakes():
    rng = np.random.default_rng(0)
    scene = switch(YARD, WITH_BAG)
    (change,) = changes_in(lambda time: moved(scene(time), *rng.uniform(-3, 3, 2)))
    assert change.kind == "left"


NUISANCES = {
    "exposure": switch(YARD, YARD * 0.45),
    "infrared": switch(YARD, np.repeat(YARD @ [[0.9], [0.4], [-0.2]], 3, axis=2)),
    "lamp": switch(YARD * 0.5, lit(YARD * 0.5, (0.3, 0.5, 0.6, 0.9), (2, 1.9, 1.6), 6)),
    "shadow": switch(YARD, lit(YARD, (0.3, 0.5, 0.6, 0.9), (0.5, 0.52, 0.56), 1)),
    "knock": switch(YARD, moved(YARD, 5, -3)),
    "pan": switch(YARD, moved(YARD, 100, 30)),
    "clock": lambda t: written(f"14-03 {21 + (t > 11)}:{(59 + (t > 11)) % 60:02}", 8, 16),
    "swaying": lambda time: with_bush(2 * np.sin(min(time, 14))),
}


@pytest.mark.parametrize("name", NUISANCES)
def test_light_a_clock_and_small_movements_are_no_change(name):
    assert not changes_in(NUISANCES[name])


def test_dusk_and_a_creeping_shadow_are_no_change():
    def scene(time):
        shadow = (0.1 + time / 9000, 0.4, 0.4 + time / 9000, 0.9)
        return lit(YARD, shadow, 0.5, 1) * (1 - time / 2000)

    assert not changes_in(scene, 1500, 60)


def standing(since, until, box=FIGURE):
    return Occupant(np.array([since, until], float), np.array([box, box]), stays=True)


def test_someone_who_stands_is_no_change_even_after_their_tracklet_ends():
    scene = switch(YARD, painted(YARD, FIGURE))
    assert changes_in(scene)
    assert not changes_in(scene, occupants=[standing(11, 14)])


def test_someone_who_stood_from_the_start_and_goes_is_not_taken():
    leaving = Occupant(np.array([11.0, 12]), np.array([FIGURE, (0.9, 0.4, 1, 0.8)]), stays=False)
    assert not changes_in(switch(painted(YARD, FIGURE), YARD), occupants=[leaving])


def test_a_bag_is_found_once_its_owner_goes_even_if_the_tracklet_stays_behind():
    def scene(time):
        return (
            YARD if time < 12 else painted(YARD, FIGURE, (200, 30, 30)) if time < 60 else WITH_BAG
        )

    (change,) = changes_in(scene, 86, occupants=[standing(11, 86)])
    assert (change.kind, change.before.time) == ("left", 10)
