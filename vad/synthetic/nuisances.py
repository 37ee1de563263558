"""Changes to a picture that are no event. Each function makes an `Effect` for one background."""

from collections.abc import Callable
from datetime import datetime, timedelta

import cv2
import numpy as np

from vad.synthetic.drawing import draw_clock, texture

# Takes a BGR picture, which it may draw on, and the seconds since it began. Returns a picture.
Effect = Callable[[np.ndarray, float], np.ndarray]
EffectFactory = Callable[[np.ndarray, np.random.Generator], Effect]


def rain(background: np.ndarray, rng: np.random.Generator) -> Effect:
    height, width = background.shape[:2]
    drops, slant, glare = rng.integers(60, 250), rng.uniform(-0.3, 0.3), rng.uniform(0.25, 0.55)

    def effect(picture: np.ndarray, age_s: float) -> np.ndarray:
        wet = picture.copy()
        for x, y, fall in rng.uniform((0, -10, 5), (width, height, 16), (drops, 3)):
            ends = (int(x), int(y)), (int(x + slant * fall), int(y + fall))
            cv2.line(wet, *ends, (230, 230, 230), 1, cv2.LINE_AA)
        return cv2.addWeighted(wet, glare, picture, 1 - glare, 0)

    return effect


def trees(background: np.ndarray, rng: np.random.Generator) -> Effect:
    """Gusts sway a tall patch of the picture."""
    height, width = background.shape[:2]
    y, x = np.mgrid[:height, :width].astype(np.float32)
    middle, reach, hertz = rng.uniform(0.2, 0.8), rng.uniform(2, 6), rng.uniform(0.3, 0.9)
    crown = np.exp(-(((x / width - middle) / 0.18) ** 4) - ((y / height - 0.3) / 0.35) ** 4)
    lag = texture(width, height, 25, rng)

    def effect(picture: np.ndarray, age_s: float) -> np.ndarray:
        gust = reach * (0.65 + 0.35 * float(np.sin(age_s / 4)))
        sway = gust * crown * np.sin(lag + float(2 * np.pi * hertz * age_s))
        return _warped(picture, x + sway, y + 0.3 * sway)

    return effect


def water(background: np.ndarray, rng: np.random.Generator) -> Effect:
    """Ripples run over the foot of the picture, and glint."""
    height, width = background.shape[:2]
    y, x = np.mgrid[:height, :width].astype(np.float32)
    pool = ((y / height - rng.uniform(0.55, 0.75)) * 20).clip(0, 1)
    phase, hertz = y / 2 + 2 * texture(width, height, 14, rng), rng.uniform(0.5, 1.5)

    def effect(picture: np.ndarray, age_s: float) -> np.ndarray:
        wave = pool * np.sin(phase + float(2 * np.pi * hertz * age_s))
        glints = 9 * wave + 7 * pool * texture(width, height, 4, rng)
        rippled = _warped(picture, x + 2 * wave, y + wave)
        return cv2.add(rippled, np.dstack([glints] * 3), dtype=cv2.CV_8U)

    return effect


def noise(background: np.ndarray, rng: np.random.Generator) -> Effect:
    grains = rng.normal(0, rng.uniform(10, 20), (23, *background.shape)).astype(np.int16)
    return lambda picture, _: cv2.add(picture, grains[rng.integers(23)], dtype=cv2.CV_8U)


def shake(background: np.ndarray, rng: np.random.Generator) -> Effect:
    height, width = background.shape[:2]
    pixels = rng.uniform(1, 3)

    def effect(picture: np.ndarray, age_s: float) -> np.ndarray:
        jolt = cv2.getRotationMatrix2D((width / 2, height / 2), rng.normal(0, 0.1 * pixels), 1)
        jolt = jolt + np.outer(rng.normal(0, pixels, 2), [0, 0, 1])
        return cv2.warpAffine(picture, jolt, (width, height), borderMode=cv2.BORDER_REFLECT)

    return effect


def exposure_steps(background: np.ndarray, rng: np.random.Generator) -> Effect:
    gains = rng.uniform(0.6, 1.5, 16)
    return lambda picture, age_s: cv2.convertScaleAbs(picture, alpha=gains[int(age_s / 13) % 16])


def lights(background: np.ndarray, rng: np.random.Generator) -> Effect:
    """The lights go out, except for one lamp."""
    height, width = background.shape[:2]
    y, x = np.mgrid[:height, :width].astype(np.float32)
    lamp = np.exp(-((x / width - rng.random()) ** 2 + (y / height - rng.random()) ** 2) / 0.08)
    gain = np.dstack([rng.uniform(0.15, 0.3) + 0.6 * lamp] * 3)
    return lambda picture, _: cv2.multiply(picture, gain, dtype=cv2.CV_8U)


def infrared(background: np.ndarray, rng: np.random.Generator) -> Effect:
    """After a second of darkness the picture is grey, lit from the camera, with bright foliage."""
    height, width = background.shape[:2]
    y, x = np.mgrid[:height, :width].astype(np.float32)
    beam = 0.35 + 0.8 * np.exp(-((x / width - 0.5) ** 2 + (y / height - 0.7) ** 2) / 0.15)

    def effect(picture: np.ndarray, age_s: float) -> np.ndarray:
        grey = cv2.transform(picture, np.array([[-0.6, 1.3, 0.3]]))
        lit = cv2.multiply(grey, beam, scale=0.05 if age_s < 1 else 1, dtype=cv2.CV_8U)
        return cv2.cvtColor(lit, cv2.COLOR_GRAY2BGR)

    return effect


def clock(background: np.ndarray, rng: np.random.Generator) -> Effect:
    at = (6, int(rng.choice([14, len(background) - 6])))

    def effect(picture: np.ndarray, age_s: float) -> np.ndarray:
        now = datetime.fromisoformat("2026-03-14 22:58:41") + timedelta(seconds=age_s)
        draw_clock(picture, now, 0.4, at)
        return picture

    return effect


def restart(background: np.ndarray, rng: np.random.Generator) -> Effect:
    """The picture comes back shifted and brighter, as when a recorder opens a new file."""
    return lambda picture, _: cv2.convertScaleAbs(np.roll(picture, 2, axis=1), alpha=1.15)


def _warped(picture: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
