"""Eight cameras' footage, in which each nuisance and each kind of event comes once, late."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import cv2
import numpy as np

from vad.synthetic import incidents, nuisances
from vad.synthetic.nuisances import Effect, EffectFactory
from vad.synthetic.writer import write_video

SIZE, FPS, FILES, CAMERAS = (320, 180), 5, 6, 8
STARTED = datetime.fromisoformat("2026-03-14 22:00:00")
TO_THE_END = 1e9
CROSSING_S = 15
# Each nuisance and each event is given with its duration in seconds.
NUISANCES: dict[str, tuple[EffectFactory, float]] = {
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
EVENTS: dict[str, tuple[EffectFactory, float]] = {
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
# Each camera's mean wait for a passer-by. The first has them by day only, and the last none.
WAITS_S = (40, 60, 60, 90, 120, 180, 300, TO_THE_END)


@dataclass(frozen=True)
class Planted:
    """An effect, and the span of a camera's footage that it is applied to."""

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
    """Yield the BGR pictures from `start_s` to `end_s`, with the planted effects applied.

    People are drawn first, then the weather, and last the camera's faults.
    """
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
    """One of the eight cameras, with what is planted in its footage.

    The seed decides which camera gets each background and each nuisance, and every detail.
    """

    def __init__(
        self, number: int, backgrounds: Sequence[np.ndarray], seed: int, length_s: int
    ) -> None:
        self.name = f"camera-{'abcdefgh'[number]}"
        self._number, self.file_s = number, length_s // FILES
        shared_rng, self._rng = np.random.default_rng(seed), np.random.default_rng([seed, number])
        picture = backgrounds[shared_rng.permutation(len(backgrounds))[number]]
        self._background = cv2.resize(picture, SIZE, interpolation=cv2.INTER_AREA)
        self.planted: list[Planted] = []
        self._add_passers_by(length_s)
        for turn, name in enumerate(shared_rng.permutation(list(NUISANCES))[::-1][number::CAMERAS]):
            start_s = (0.55 + 0.12 * turn + self._rng.uniform(0, 0.03)) * length_s
            self._plant(name, 4 * self.file_s if name == "join" else start_s, *NUISANCES[name])
        for turn, name in enumerate(list(EVENTS)[number::CAMERAS]):
            start_s = (0.85 + 0.08 * turn + self._rng.uniform(0, 0.02)) * length_s
            self._plant(name, start_s, *EVENTS[name])

    def render(self, archive: Path) -> None:
        """Write the camera's videos into the archive, except for those that are already there."""
        for part in range(FILES):
            if not (path := archive / self.name / self.file_name(part)).exists():
                span = part * self.file_s, (part + 1) * self.file_s
                rng = np.random.default_rng([self._number, part])
                write_video(path, film(self._background, self.planted, *span, rng), FPS)

    def file_name(self, part: int) -> str:
        """The name of the camera's file with this index, which gives the time that it starts.

        The first camera's files are from 10:00 and 22:00 of three days. The others' are
        consecutive.
        """
        after = (
            timedelta(seconds=part * self.file_s)
            if self._number
            else timedelta(hours=12 * part - 60)
        )
        return f"{STARTED + after:%Y%m%d_%H%M%S}.mp4"

    def _add_passers_by(self, length_s: int) -> None:
        mean_wait_s = WAITS_S[self._number]
        time_s = self._rng.exponential(mean_wait_s)
        while time_s < length_s:
            parts = {int(at_s / self.file_s) for at_s in (time_s, time_s + CROSSING_S)}
            if self._number or not any(part % 2 for part in parts):
                self._plant("passer-by", time_s, incidents.passer_by, CROSSING_S)
            time_s += self._rng.exponential(mean_wait_s)

    def _plant(self, name: str, start_s: float, make: EffectFactory, lasts_s: float) -> None:
        effect = make(self._background, self._rng)
        self.planted.append(Planted(str(name), start_s, start_s + lasts_s, effect))
