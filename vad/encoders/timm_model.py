"""The options of any picture network that timm can build. Nothing here imports torch."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, PositiveFloat

from vad.encoders.base import Encoder, sha256_of
from vad.options import digest
from vad.storage.weights_file import WeightsFile

if TYPE_CHECKING:
    from vad.encoders.backbone import BackboneTower

PRETRAINED, RANDOM = "pretrained", "random"


class Timm(Encoder):
    name: Literal["timm"] = "timm"
    model: str = "resnet50.a1_in1k"
    weights: str | WeightsFile = PRETRAINED  # Or "random", or the path of a file.
    # By default, those that the model was pretrained with.
    size: Annotated[int, Field(ge=32, le=1024)] | None = None
    mean: tuple[float, float, float] | None = None
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None

    def identity(self) -> str:
        weights = self.weights if isinstance(self.weights, str) else self.weights.sha256
        return digest(self.name, self.model, weights, self.size, self.mean, self.std)

    def anchored(self, base: Path) -> Self:
        if not isinstance(self.weights, str) or self.weights in (PRETRAINED, RANDOM):
            return self
        if not (path := base / Path(self.weights).expanduser()).is_file():
            return self
        file = WeightsFile(uri=path.absolute().as_posix(), sha256=sha256_of(path))
        return self.model_copy(update={"weights": file})

    def image_tower(self) -> BackboneTower:
        from vad.encoders.backbone import BackboneTower

        return BackboneTower(self)
