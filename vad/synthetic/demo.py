"""The demo's archive: people pass a gate, and a car in the yard catches fire."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

import cv2
import numpy as np

from vad.synthetic.drawing import Fire, draw_car, draw_clock, draw_walker, texture
from vad.synthetic.writer import write_video

WIDTH, HEIGHT, FPS = 480, 270, 10
FILES, FILE_S = 3, 60
FIRE_S = (130, 146)
STARTED = datetime.fromisoformat("2026-03-14 17:00:00")
PLANTED = "a car burns in the yard from 17:02:10 to 17:02:26. All else is ordinary."

Scene = Callable[[float], np.ndarray]


def render_archive(folder: Path) -> None:
    """Write the demo's videos into the folder, except for those that are already there."""
    rng = np.random.default_rng(7)
    for camera, scene in (("gate", _gate(rng)), ("yard", _yard(rng))):
        for part in range(FILES):
            start = STARTED + timedelta(seconds=part * FILE_S)
            path = folder / camera / f"{start:%Y%m%d_%H%M%S}.mp4"
            if not path.exists():
                write_video(path, _render_frames(scene, part * FILE_S), FPS)


def _render_frames(scene: Scene, start_s: int) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(start_s)
    sensor_noise = rng.normal(0, 3, (8, HEIGHT, WIDTH, 3)).astype(np.int16)
    for number in range(start_s * FPS, (start_s + FILE_S) * FPS):
        picture = cv2.add(scene(number / FPS), sensor_noise[rng.integers(8)], dtype=cv2.CV_8U)
        draw_clock(picture, STARTED + timedelta(seconds=number / FPS), 0.4, (8, 16))
        yield picture


def _street(rng: np.random.Generator, wall: tuple[int, int, int]) -> np.ndarray:
    picture = np.full((HEIGHT, WIDTH, 3), (215, 190, 165), np.uint8)
    cv2.rectangle(picture, (0, 45), (WIDTH, 160), wall, -1)
    cv2.rectangle(picture, (0, 38), (WIDTH, 46), (70, 70, 80), -1)
    cv2.rectangle(picture, (0, 160), (WIDTH, HEIGHT), (112, 112, 114), -1)
    for x in range(25, WIDTH, 80):
        cv2.rectangle(picture, (x, 70), (x + 36, 112), (95, 75, 60), -1)
        cv2.rectangle(picture, (x, 70), (x + 36, 112), (220, 220, 220), 2)
    weathering = 4 * texture(WIDTH, HEIGHT, 30, rng) + 3 * texture(WIDTH, HEIGHT, 2, rng)
    return (picture + weathering[..., None]).clip(0, 255).astype(np.uint8)


def _gate(rng: np.random.Generator) -> Scene:
    background = _street(rng, (95, 115, 160))
    cv2.rectangle(background, (180, 62), (305, 160), (60, 80, 50), -1)
    for x in range(186, 305, 10):
        cv2.line(background, (x, 62), (x, 160), (30, 45, 25), 2)
    coats = [(140, 70, 40), (50, 50, 170), (60, 120, 60)]

    def scene(time_s: float) -> np.ndarray:
        picture = background.copy()
        turn, walked_s = divmod(time_s, 30)
        x = (walked_s - 4) * 65 - 20
        draw_walker(picture, WIDTH - x if turn % 2 else x, 215, 80, coats[int(turn) % 3])
        return picture

    return scene


def _yard(rng: np.random.Generator) -> Scene:
    background = _street(rng, (160, 175, 185))
    for x, paint in ((15, (200, 200, 200)), (170, (130, 70, 35)), (330, (45, 45, 150))):
        draw_car(background, x, 225, 135, paint)
    fire = Fire(WIDTH, HEIGHT, rng)

    def scene(time_s: float) -> np.ndarray:
        picture = background.copy()
        if (age_s := min(time_s - FIRE_S[0], FIRE_S[1] - time_s)) > 0:
            fire.draw(picture, 240, 198, min(120, 30 + 40 * age_s), time_s)
        return picture

    return scene
