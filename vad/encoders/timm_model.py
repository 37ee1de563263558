"""The encoder for any picture network that timm can build. Nothing here imports torch."""

from pathlib import Path
from typing import Literal

from vad.encoders.base import Tower
from vad.encoders.weights import PRETRAINED, TimmOptions
from vad.options import digest


class Timm(TimmOptions):
    seconds_per_frame = 0.15

    name: Literal["timm"] = "timm"

    @property
    def title(self) -> str:
        return self.model

    def identity(self) -> str:
        return digest(self.name, self.model, self.weights_identity, self.size, self.mean, self.std)

    def tower(self) -> Tower:
        from vad.encoders.networks.backbone import backbone_tower

        return backbone_tower(self)

    def copy_weights(self, cache: Path) -> bool:
        self.check_weights()
        if self.weights != PRETRAINED:
            return False
        from vad.encoders.networks.backbone import copy_pretrained

        return copy_pretrained(self, cache)
