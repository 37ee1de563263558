"""Eight cameras' footage, in which each nuisance and each kind of event comes once, late."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import cv2
import numpy as np

from vad.synthetic import incidents, nuisances
from vad.synthetic.nuisances import Effect, Maker
from vad.synthetic.writer import write_video

SIZE, FPS, FILES, CAMERAS = (320, 180), 5, 6, 8
STARTED = datetime.fromisoformat("2026-03-14 22:00:00")
TO_THE_END = 1e9
CROSSING_S = 15
# With how long each lasts.
NUISANCES: dict[str, tuple[Maker, float]] = {
    "rain": (nuisances.rain, 120),
    "trees": (nuisances.trees, 120),
    "water": (nuisances.water, 120),
    "noise": (nuisances.noise, 120),
    "shake": (nuisances.shake, 60),
    "exposure steps": (nuisances.exposure_steps, 120),
    "lights": (nuisances.lights, 120),
    "infrared": (nuisances.infrared, 120),
    "clock": (nuisances.clock, TO_THE_END),
    "join": (nuisances.restart, TO_THE_END),
}
EVENTS: dict[str, tuple[Maker, float]] = {
    "hour": (incidents.passer_by, CROSSING_S),
    "place": (incidents.trespasser, 24),
    "running": (incidents.runner, 5),
    "fight": (incidents.fight, 25),
    "fire": (incidents.fire, 60),
    "covered": (incidents.covered, 60),
    "frozen": (incidents.frozen, 60),
    "turned": (incidents.turned, TO_THE_END),
    "blacked out": (incidents.blacked_out, 60),
}
# The mean wait for a passer-by. The first camera has them by day only, and the last has none.
WAITS_S = (40, 60, 60, 90, 120, 180, 300, TO_THE_END)


@dataclass(frozen=True)
class Planted:
    name: str
    start_s: float  # In the camera's footage, laid end to end.
    end_s: float
    effect: Effect


def film(
    background: np.ndarray,
    planted: Sequence[Planted],
    start_s: float,
    end_s: float,
    rng: np.random.Generator,
) -> Iterator[np.ndarray]:
    """People are seen through the weather, and the weather through the camera's faults."""
    grains = rng.normal(0, 3, (16, *background.shape)).astype(np.int16)
    order = ["passer-by", *list(EVENTS)[:5], *NUISANCES, "covered", "turned", "grain", "frozen"]

    def grain(picture: np.ndarray, _: float) -> np.ndarray:
        return cv2.add(picture, grains[rng.integers(16)], dtype=cv2.CV_8U)

    layers = [*planted, Planted("grain", 0, TO_THE_END, grain)]
    layers.sort(key=lambda layer: [*order, "blacked out"].index(layer.name))
    for time_s in np.arange(round(start_s * FPS), round(end_s * FPS)) / FPS:
        picture = background.copy()
        for layer in layers:
            if layer.start_s <= time_s < layer.end_s:
                picture = layer.effect(picture, float(time_s - layer.start_s))
        yield picture


class Camera:
    """The seed deals out the backgrounds and the nuisances, and draws every detail."""

    def __init__(
        self, number: int, backgrounds: Sequence[np.ndarray], seed: int, length_s: int
    ) -> None:
        self.name, self._number, self.file_s = (
            f"camera-{'abcdefgh'[number]}",
            number,
            length_s // FILES,
        )
        deal, self._rng = np.random.default_rng(seed), np.random.default_rng([seed, number])
        picture = backgrounds[deal.permutation(len(backgrounds))[number]]
        self._background = cv2.resize(picture, SIZE, interpolation=cv2.INTER_AREA)
        self.planted: list[Planted] = []
        self._add_passers_by(length_s)
        for turn, name in enumerate(deal.permutation(list(NUISANCES))[::-1][number::CAMERAS]):
            start_s = (0.55 + 0.12 * turn + self._rng.uniform(0, 0.03)) * length_s
            self._plant(name, 4 * self.file_s if name == "join" else start_s, *NUISANCES[name])
        for turn, name in enumerate(list(EVENTS)[number::CAMERAS]):
            start_s = (0.85 + 0.08 * turn + self._rng.uniform(0, 0.02)) * length_s
            self._plant(name, start_s, *EVENTS[name])

    def render(self, archive: Path) -> None:
        """Files that are already there are left as they are."""
        for part in range(FILES):
            if not (path := archive / self.name / self.file_name(part)).exists():
                span = part * self.file_s, (part + 1) * self.file_s
                rng = np.random.default_rng([self._number, part])
                write_video(path, film(self._background, self.planted, *span, rng), FPS)

    def file_name(self, part: int) -> str:
        """The first camera's files are from 10:00 and 22:00 of three days."""
        after = (
            timedelta(seconds=part * self.file_s)
            if self._number
            else timedelta(hours=12 * part - 60)
        )
        return f"{STARTED + after:%Y%m%d_%H%M%S}.mp4"

    def _add_passers_by(self, length_s: int) -> None:
        time_s = 0.0
        while (time_s := time_s + self._rng.exponential(WAITS_S[self._number])) < length_s:
            parts = {int(at_s / self.file_s) for at_s in (time_s, time_s + CROSSING_S)}
            if self._number or not any(part % 2 for part in parts):
                self._plant("passer-by", time_s, incidents.passer_by, CROSSING_S)

    def _plant(self, name: str, start_s: float, make: Maker, lasts_s: float) -> None:
        effect = make(self._background, self._rng)
        self.planted.append(Planted(str(name), start_s, start_s + lasts_s, effect))
