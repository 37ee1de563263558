"""The encoder that stands for embeddings made elsewhere and brought in with `vad import`."""

from typing import Literal

from vad.encoders.base import Encoder, Tower
from vad.errors import VadError
from vad.options import digest

DEFAULT_SET = "features"


class Imported(Encoder):
    name: Literal["imported"] = "imported"
    model: str = DEFAULT_SET  # The name that they were imported under.

    @property
    def title(self) -> str:
        return self.model

    @property
    def key(self) -> str:
        """The key that the embeddings are stored under, whatever the recipe's sampler."""
        return f"imported-{digest(self.model, length=8)}"

    def identity(self) -> str:
        return digest(self.name, self.model)

    def can_use_gpu(self) -> bool:
        return False

    def tower(self) -> Tower:
        raise VadError(f"{self.model}: some of these features are gone; import them again")
