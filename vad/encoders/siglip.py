"""SigLIP's options, and where its weights come from. Nothing here imports torch."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from vad.encoders.base import Encoder, sha256_of
from vad.errors import InputError, first_line
from vad.options import digest

if TYPE_CHECKING:
    from vad.encoders.siglip_towers import ImageTower, TextTower

HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
HUB_FILES = ["*.json", "*.safetensors", "*.model"]
NEEDED_FILES = ["config.json", "tokenizer_config.json", "*.safetensors"]


class Siglip(Encoder):
    """Puts pictures and sentences in one space, where nearness means a match."""

    name: Literal["siglip"] = "siglip"
    model: str = "google/siglip-base-patch16-224"  # A Hugging Face name or a folder.

    def identity(self) -> str:
        if not (folder := Path(self.model).expanduser()).is_dir():
            return digest(self.name, self.model)
        files = sorted(folder.glob("*.safetensors"))
        return digest(self.name, [sha256_of(file) for file in files])

    def anchored(self, base: Path) -> Self:
        folder = base / Path(self.model).expanduser()
        if not folder.is_dir():
            return self
        return self.model_copy(update={"model": str(folder.resolve())})

    def fetch(self) -> Path:
        """The model's folder. The hub is asked only if this machine has no whole copy."""
        if (folder := Path(self.model).expanduser()).is_dir():
            if lacking := _lacking(folder):
                raise InputError(f"{self.model}: not a SigLIP model folder: it has no {lacking}")
            return folder
        if not HUB_NAME.fullmatch(self.model):
            raise InputError(f"encoder.model: {self.model}: no such folder")
        return _from_hub(self.model)

    def image_tower(self) -> ImageTower:
        folder = self.fetch()
        from vad.encoders.siglip_towers import ImageTower

        return ImageTower(folder, self.precision, self.gpu_batch_size)

    def text_tower(self) -> TextTower:
        folder = self.fetch()
        from vad.encoders.siglip_towers import TextTower

        return TextTower(folder)


def _from_hub(name: str) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import LocalEntryNotFoundError

    try:
        folder = Path(snapshot_download(name, allow_patterns=HUB_FILES, local_files_only=True))
        if not _lacking(folder):
            return folder
    except LocalEntryNotFoundError:
        pass
    try:
        folder = Path(snapshot_download(name, allow_patterns=HUB_FILES))
    except Exception as error:
        raise InputError(
            f"encoder.model: {name} is no folder, and Hugging Face did not give it: "
            f"{first_line(error)}"
        ) from error
    if lacking := _lacking(folder):
        raise InputError(f"encoder.model: {name} is not a SigLIP model: it has no {lacking}")
    return folder


def _lacking(folder: Path) -> str | None:
    return next((pattern for pattern in NEEDED_FILES if not any(folder.glob(pattern))), None)
