"""What a thumbnail shows, in a form that light, weather and passers-by hardly change."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

SAME_PLACE = 0.3  # Other places reach about 0.15, and a crowded moment of the same one 0.4.
BLANK_SPREAD = 6.0  # Grey levels.
GREY_COLOUR, COLOUR_RATIO = 1.5, 3.0
FAINTEST_EDGE = 0.01
BLOCKS = (12, 7)
PLAIN, WIPED, MOST = 0.04, 0.2, 0.5


@dataclass(frozen=True)
class Sight:
    edges: np.ndarray  # Their directions, as a unit vector. Infrared may swap light and dark.
    detail: np.ndarray  # In each block of the picture.
    brightness: float
    spread: float
    colour: float

    @classmethod
    def of(cls, thumbnail: np.ndarray, colour: float) -> Self:
        logs = np.log(thumbnail.astype(np.float32) + 8)
        across, down = (cv2.Sobel(logs, -1, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1)))
        energy = across**2 + down**2
        softened = energy + np.median(energy) + FAINTEST_EDGE**2
        field = np.dstack([across**2 - down**2, 2 * across * down]) / softened[..., None]
        field = np.asarray(cv2.blur(field, (2, 2)), np.float64)
        # Lines across the whole picture, such as black bars, tell nothing of the place.
        field -= field.mean(axis=0, keepdims=True)
        field -= field.mean(axis=1, keepdims=True)
        darkest, middle, brightest = np.percentile(thumbnail, [5, 50, 95])
        detail = cv2.resize(np.abs(cv2.Laplacian(logs, -1)), BLOCKS, interpolation=cv2.INTER_AREA)
        return cls(_unit(field.ravel()), detail, middle, brightest - darkest, colour)

    @property
    def is_blank(self) -> bool:
        return self.spread < BLANK_SPREAD

    def likeness(self, other: "Sight") -> float:
        if self.is_blank or other.is_blank:
            return float(self.is_blank and other.is_blank)
        return float(self.edges @ other.edges)

    def has_the_mode_of(self, other: "Sight") -> bool:
        """False between a day's colour and a night's infrared."""
        duller, richer = sorted([self.colour, other.colour])
        return duller > GREY_COLOUR or richer < COLOUR_RATIO * duller + GREY_COLOUR

    def is_hidden_in(self, other: "Sight") -> bool:
        """Whether most of its detail is gone there. Dim light weakens all of it alike."""
        if not (is_detailed := self.detail > PLAIN).any():
            return False
        kept = np.sort(other.detail[is_detailed] / self.detail[is_detailed])
        return bool(kept[int(MOST * len(kept))] < WIPED * min(1.0, kept[int(0.9 * len(kept))]))

    def fits(self, other: "Sight") -> bool:
        is_alike = self.likeness(other) >= SAME_PLACE and self.has_the_mode_of(other)
        return is_alike and not self.is_hidden_in(other) and not other.is_hidden_in(self)

    def drawn_to(self, other: "Sight", share: float) -> "Sight":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        edges, *rest = (own + share * (new - own) for own, new in pairs)
        return Sight(_unit(edges), *rest)


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / max(float(np.linalg.norm(vector)), 1e-6)
