"""People, incidents and camera faults. Each function makes an `Effect` for one background."""

import cv2
import numpy as np

from vad.synthetic.drawing import Colour, Fire, draw_walker, texture
from vad.synthetic.nuisances import Effect

PATH = (0.8, 0.92)  # Where passers-by walk, as shares of the picture's height.
STATURE = 0.24  # A person's height, as a share of the picture's.
WALKING = 0.8  # In a person's own heights a second.


def passer_by(background: np.ndarray, rng: np.random.Generator, pace: float = WALKING) -> Effect:
    height, width = background.shape[:2]
    feet_y, tall = rng.uniform(*PATH) * height, rng.uniform(0.9, 1.1) * STATURE * height
    speed, is_leftward, coat = pace * rng.uniform(0.8, 1.2) * tall, rng.random() < 0.5, _coat(rng)

    def effect(picture: np.ndarray, age_s: float) -> np.ndarray:
        x = speed * age_s - 10
        draw_walker(picture, width - x if is_leftward else x, feet_y, tall, coat)
        return picture

    return effect


def runner(background: np.ndarray, rng: np.random.Generator) -> Effect:
    return passer_by(background, rng, 3 * WALKING)


def trespasser(background: np.ndarray, rng: np.random.Generator) -> Effect:
    """A small figure, far from the path, comes in, loiters and goes back."""
    height, width = background.shape[:2]
    feet_y, tall = rng.uniform(0.3, 0.45) * height, rng.uniform(0.13, 0.18) * height
    coat, is_leftward = _coat(rng), rng.random() < 0.5

    def effect(picture: np.ndarray, age_s: float) -> np.ndarray:
        x = WALKING * tall * min(age_s, 8 + 0.2 * np.sin(2 * age_s), 24 - age_s) - 10
        draw_walker(picture, width - x if is_leftward else x, feet_y, tall, coat)
        return picture

    return effect


def fight(background: np.ndarray, rng: np.random.Generator) -> Effect:
    """Two people meet on the path, and lunge at each other."""
    height, width = background.shape[:2]
    feet_y, tall, coats = np.mean(PATH) * height, STATURE * height, [_coat(rng), _coat(rng)]
    lunges = rng.normal(0, 0.16 * tall, (2, 400))

    def effect(picture: np.ndarray, age_s: float) -> np.ndarray:
        apart = max(0.0, width / 2 - WALKING * tall * age_s)
        for side, coat, lunge in zip((-1, 1), coats, lunges, strict=True):
            thrust = 0.0 if apart else float(np.interp(age_s * 3.5, np.arange(400), lunge))
            x = width / 2 + side * (apart + 0.22 * tall) + thrust
            draw_walker(picture, x, float(feet_y) + 0.2 * thrust, tall, coat)
        return picture

    return effect


def fire(background: np.ndarray, rng: np.random.Generator) -> Effect:
    height, width = background.shape[:2]
    flames, size = Fire(width, height, rng), rng.uniform(0.25, 0.4) * height
    x, y = rng.uniform(0.25, 0.75) * width, rng.uniform(0.6, 0.8) * height

    def effect(picture: np.ndarray, age_s: float) -> np.ndarray:
        flames.draw(picture, x, y, size * min(1.0, 0.2 + age_s / 20), age_s)
        return picture

    return effect


def covered(background: np.ndarray, rng: np.random.Generator) -> Effect:
    """A cloth is drawn down over the lens."""
    height, width = background.shape[:2]
    folds = rng.uniform(40, 150) + 9 * texture(width, height, 70, rng)
    cloth = (folds[..., None] * rng.uniform(0.8, 1.2, 3)).clip(0, 255).astype(np.uint8)

    def effect(picture: np.ndarray, age_s: float) -> np.ndarray:
        hem = round(age_s * height)
        picture[:hem] = cloth[:hem]
        return picture

    return effect


def turned(background: np.ndarray, rng: np.random.Generator) -> Effect:
    height, width = background.shape[:2]
    right, down = rng.choice([-1, 1]) * rng.uniform(0.2, 0.4) * width, rng.normal(0, 0.1) * height

    def effect(picture: np.ndarray, age_s: float) -> np.ndarray:
        shift = np.hstack([np.eye(2), min(1.0, age_s / 1.5) * np.array([[right], [down]])])
        return cv2.warpAffine(picture, shift, (width, height), borderMode=cv2.BORDER_REFLECT)

    return effect


def frozen(background: np.ndarray, rng: np.random.Generator) -> Effect:
    held: list[np.ndarray] = []

    def effect(picture: np.ndarray, age_s: float) -> np.ndarray:
        if not held:
            held.append(picture.copy())
        return held[0].copy()

    return effect


def blacked_out(background: np.ndarray, rng: np.random.Generator) -> Effect:
    return lambda picture, _: cv2.convertScaleAbs(picture, alpha=0.01)


def _coat(rng: np.random.Generator) -> Colour:
    blue, green, red = rng.integers(20, 200, 3).tolist()
    return blue, green, red
