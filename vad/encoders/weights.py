"""Encoders whose weights are one file. Nothing here imports torch."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, PositiveFloat

from vad.encoders.base import Encoder, sha256_of
from vad.errors import InputError
from vad.fs.weights_file import WeightsFile

PRETRAINED, RANDOM = "pretrained", "random"


class WeightedEncoder(Encoder):
    weights: str | WeightsFile = PRETRAINED  # Or "random", or the path of a file.

    @property
    def weights_identity(self) -> str:
        return self.weights if isinstance(self.weights, str) else self.weights.sha256

    def anchored(self, base: Path) -> Self:
        if not isinstance(self.weights, str) or self.weights in (PRETRAINED, RANDOM):
            return self
        if not (path := base / Path(self.weights).expanduser()).is_file():
            return self
        file = WeightsFile(uri=path.absolute().as_posix(), sha256=sha256_of(path))
        return self.model_copy(update={"weights": file})

    def check_weights(self) -> None:
        """Raise InputError if `weights` is a path at which `anchored` found no file."""
        if isinstance(self.weights, str) and self.weights not in (PRETRAINED, RANDOM):
            raise InputError(
                f"encoder.weights: {self.weights}: no such file; give a file, "
                f"`{PRETRAINED}` or `{RANDOM}`"
            )


class TimmOptions(WeightedEncoder):
    """The options from which `Backbone` builds a timm network. `Timm` makes an encoder of them."""

    model: str = "resnet50.a1_in1k"
    # The input's side in pixels, and its normalisation. By default they are as in pretraining.
    size: Annotated[int, Field(ge=32, le=1024)] | None = None
    mean: tuple[float, float, float] | None = None
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None
