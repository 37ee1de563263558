"""The encoder for X3D-S, a small network for clips. Nothing here imports torch."""

from pathlib import Path
from typing import Literal

from vad.encoders.base import Tower
from vad.encoders.hub_cache import copy_file
from vad.encoders.weights import PRETRAINED, WeightedEncoder
from vad.options import digest


class X3d(WeightedEncoder):
    seconds_per_frame = 0.03

    name: Literal["x3d-s"] = "x3d-s"
    # Where the pretrained weights are: pytorchvideo's, trained on Kinetics-400.
    url: str = "https://dl.fbaipublicfiles.com/pytorchvideo/model_zoo/kinetics/X3D_S.pyth"

    def clip_frames(self) -> int:
        return 13

    def identity(self) -> str:
        return digest(self.name, self.weights_identity, self.url)

    def tower(self) -> Tower:
        from vad.encoders.networks.x3d import x3d_tower

        return x3d_tower(self, self.url)

    def copy_weights(self, cache: Path) -> bool:
        self.tower()  # It downloads the file, and checks that the file really holds the weights.
        if self.weights != PRETRAINED:
            return False
        from vad.encoders.networks.x3d import downloaded

        copy_file(downloaded(self.url), cache / "checkpoints")
        return True
