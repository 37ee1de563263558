"""Things to put in a rendered scene. Each draws in place on a BGR picture."""

import math
from datetime import datetime

import cv2
import numpy as np

Colour = tuple[int, int, int]


def texture(width: int, height: int, grain: int, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise of about unit spread, with features `grain` pixels across."""
    coarse = rng.standard_normal((height // grain + 2, width // grain + 2), np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def draw_walker(picture: np.ndarray, x: float, feet_y: float, height: float, coat: Colour) -> None:
    swing = math.sin(x / height * 7) * 0.16

    def at(across: float, up: float) -> tuple[int, int]:
        return round(x + across * height), round(feet_y - up * height)

    def limb(start: tuple[int, int], end: tuple[int, int], colour: Colour, girth: float) -> None:
        cv2.line(picture, start, end, colour, max(1, round(girth * height)), cv2.LINE_AA)

    for side in (1, -1):
        limb(at(0, 0.48), at(side * swing, 0.04), (50, 40, 35), 0.09)
        limb(at(0, 0.78), at(-side * swing, 0.5), coat, 0.06)
    limb(at(0, 0.75), at(0, 0.52), coat, 0.19)
    cv2.circle(picture, at(0, 0.92), round(0.075 * height), (130, 155, 200), -1, cv2.LINE_AA)


def draw_car(picture: np.ndarray, x: int, ground_y: int, length: int, paint: Colour) -> None:
    def polygon(colour: Colour, *points: tuple[float, float]) -> None:
        corners = [(x + across * length, ground_y - up * length) for across, up in points]
        cv2.fillPoly(picture, [np.array(corners, np.int32)], colour, cv2.LINE_AA)

    roof = [(0.18, 0.23), (0.3, 0.36), (0.64, 0.36), (0.78, 0.23)]
    polygon(paint, (0, 0.06), (0.01, 0.2), *roof, (0.99, 0.18), (1, 0.06))
    polygon((70, 60, 50), (0.23, 0.23), (0.32, 0.33), (0.62, 0.33), (0.73, 0.23))
    for across in (0.2, 0.8):
        hub = (round(x + across * length), round(ground_y - 0.07 * length))
        cv2.circle(picture, hub, round(0.08 * length), (20, 20, 20), -1, cv2.LINE_AA)
        cv2.circle(picture, hub, round(0.04 * length), (150, 150, 150), -1, cv2.LINE_AA)


def draw_clock(picture: np.ndarray, now: datetime, scale: float, at: tuple[int, int]) -> None:
    text, thickness = f"{now:%Y-%m-%d %H:%M:%S}", max(1, round(2 * scale))
    for colour, shift in (((0, 0, 0), 1), ((255, 255, 255), 0)):
        origin = (at[0] + shift, at[1] + shift)
        cv2.putText(picture, text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, thickness)


class Fire:
    """Turbulence that scrolls upwards, shaped into flames under a plume of smoke."""

    HEAT = (0.0, 0.25, 0.5, 0.75, 1.0)
    COLOURS = ((0, 10, 110), (5, 60, 225), (20, 140, 255), (90, 220, 255), (220, 250, 255))

    def __init__(self, width: int, height: int, rng: np.random.Generator) -> None:
        octaves = ((36, 0.6), (16, 0.4), (7, 0.25), (3, 0.1))
        flat = sum(weight * texture(width, height * 2, grain, rng) for grain, weight in octaves)
        self._turbulence = cv2.resize(np.asarray(flat), (width, height * 4))
        self._y, self._x = np.mgrid[:height, :width].astype(np.float32)

    def draw(self, picture: np.ndarray, x: float, y: float, size: float, time_s: float) -> None:
        swirl = np.roll(self._turbulence, -round(time_s * 110), axis=0)[: len(picture)]
        across, up = (self._x - x) / size + 0.1 * swirl, (y - self._y) / size
        plume = np.exp(-(((across - 0.2 * up) / (0.55 + 0.3 * np.abs(up))) ** 2)) * up.clip(0, 1)
        smoke = (plume * (1.1 + 0.3 * swirl)).clip(0, 0.95)[..., None]
        glow = np.exp(-(across**2 + (up - 0.2) ** 2) / 1.2)[..., None] * (0, 35, 80)
        scene = picture * (1 - smoke) + (42 + 14 * swirl[..., None]) * smoke + glow
        shape = np.exp(-((across / 0.6) ** 2)) * np.where(up > 0, 1 - up / 1.3, 1 + up * 6)
        heat = (shape * (1.15 + 0.35 * swirl) - 0.25).clip(0, 1) * (shape > 0)
        flame = np.dstack([np.interp(heat, self.HEAT, c) for c in zip(*self.COLOURS, strict=True)])
        cover = (heat * 5).clip(0, 1)[..., None]
        picture[:] = (scene * (1 - cover) + flame * cover).clip(0, 255)
