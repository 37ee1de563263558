"""The options of any picture network that timm can build. Nothing here imports torch."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from vad.encoders.base import Tower
from vad.encoders.weights import PRETRAINED, WeightedEncoder
from vad.options import digest


class Timm(WeightedEncoder):
    seconds_per_frame = 0.15

    name: Literal["timm"] = "timm"
    model: str = "resnet50.a1_in1k"
    # By default, those that the model was pretrained with.
    size: Annotated[int, Field(ge=32, le=1024)] | None = None
    mean: tuple[float, float, float] | None = None
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None

    def identity(self) -> str:
        return digest(self.name, self.model, self.weights_identity, self.size, self.mean, self.std)

    def tower(self) -> Tower:
        from vad.encoders.backbone import backbone_tower

        return backbone_tower(self)

    def copy_weights(self, cache: Path) -> bool:
        self.check_weights()
        if self.weights != PRETRAINED:
            return False
        from vad.encoders.backbone import copy_pretrained

        return copy_pretrained(self, cache)
