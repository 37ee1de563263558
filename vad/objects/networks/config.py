"""What must be known of an object model to feed it and to read its output."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from vad.objects.looks import STRIDE
from vad.objects.networks.classes import label_of

CONFIG_FILES = ("config.json", "preprocessor_config.json")


@dataclass(frozen=True)
class NetworkConfig:
    classes: dict[int, str]  # The name of each class, by its place in the output.
    # In levels of 255, with shape (3,). The input is (pixel - mean) / std.
    mean: np.ndarray
    std: np.ndarray
    size: tuple[int, int] | None = None  # Width and height, if the model takes no other.

    @classmethod
    def parse(cls, settings: Mapping[str, Any]) -> "NetworkConfig":
        """Read Hugging Face's keys. Raise ValueError if they are wrong or name no known class."""
        if not (names := settings.get("id2label")):
            raise ValueError("it does not name its classes in `id2label`")
        try:
            numbered = names.items() if isinstance(names, dict) else enumerate(names)
            classes = {int(number): str(name) for number, name in numbered}
            mean, std = np.zeros(3), np.ones(3)
            if settings.get("do_normalize", True):
                mean, std = mean + settings.get("image_mean", 0), std * settings.get("image_std", 1)
            scale = settings.get("rescale_factor", 1 / 255)
            if settings.get("do_rescale", True):
                mean, std = mean / scale, std / scale
            size, sides = None, settings.get("size")
            if isinstance(sides, dict) and sides.get("width") and sides.get("height"):
                size = int(sides["width"]), int(sides["height"])
        except (TypeError, ValueError) as error:
            raise ValueError(f"its classes or its normalisation are malformed: {error}") from error
        if not any(map(label_of, classes.values())):
            examples = ", ".join(list(classes.values())[:5])
            raise ValueError(
                f"none of its classes ({examples}) is a person, a vehicle, an animal or an item"
            )
        return cls(classes, mean.astype(np.float32), std.astype(np.float32), size)

    def resized(self, picture: np.ndarray) -> np.ndarray:
        """The picture at the model's fixed size, or else at the nearest multiples of `STRIDE`."""
        height, width = picture.shape[:2]
        size = self.size or [STRIDE * max(1, round(side / STRIDE)) for side in (width, height)]
        method = cv2.INTER_AREA if size[0] < width and size[1] < height else cv2.INTER_LINEAR
        return cv2.resize(picture, size, interpolation=method)

    def pixel_values(self, picture: np.ndarray) -> np.ndarray:
        """An RGB picture as the model's input, with shape (1, 3, height, width)."""
        normalised = (self.resized(picture) - self.mean) / self.std
        return np.ascontiguousarray(normalised.transpose(2, 0, 1)[None])


def read_settings(folder: Path) -> dict[str, Any]:
    """The keys of those of a model's `CONFIG_FILES` that the folder has."""
    settings: dict[str, Any] = {}
    for name in CONFIG_FILES:
        if (folder / name).is_file():
            try:
                settings |= json.loads((folder / name).read_bytes())
            except (TypeError, ValueError) as error:
                raise ValueError(f"its {name} is not a JSON object") from error
    return settings
