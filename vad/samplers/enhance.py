"""Steps that change a picture's brightness before it is stored."""

from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import BeforeValidator, Field

from vad.options import Options


class Clahe(Options):
    """Evens out the contrast of each tile. Only brightness changes, so colours keep their hue."""

    name: Literal["clahe"] = "clahe"
    clip_limit: Annotated[float, Field(gt=0, le=256)] = 2.0
    tiles: Annotated[int, Field(ge=1, le=64)] = 8  # Along each side.

    def apply(self, picture: np.ndarray) -> np.ndarray:
        planes = cv2.cvtColor(picture, cv2.COLOR_RGB2YCrCb)
        equaliser = cv2.createCLAHE(self.clip_limit, (self.tiles, self.tiles))
        planes[..., 0] = equaliser.apply(planes[..., 0])
        return cv2.cvtColor(planes, cv2.COLOR_YCrCb2RGB)


class Gamma(Options):
    """Gamma correction. A gamma over 1 darkens the picture, and one under 1 lifts the shadows."""

    name: Literal["gamma"] = "gamma"
    gamma: Annotated[float, Field(ge=0.1, le=10)] = 1.5

    def apply(self, picture: np.ndarray) -> np.ndarray:
        table = np.rint((np.arange(256) / 255) ** self.gamma * 255).astype(np.uint8)
        return cv2.LUT(picture, table)


def _expand_names(steps: object) -> object:
    """Expand each step that is given by its name alone into a mapping of options."""
    if isinstance(steps, str):
        steps = [name.strip() for name in steps.split(",")]
    if not isinstance(steps, list | tuple):
        return steps
    return [{"name": step.lower()} if isinstance(step, str) else step for step in steps]


Steps = Annotated[
    tuple[Annotated[Clahe | Gamma, Field(discriminator="name")], ...],
    BeforeValidator(_expand_names),
]
