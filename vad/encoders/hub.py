"""Encoders whose weights are a Hugging Face model. Nothing here imports torch."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import ClassVar, Literal, Self

import numpy as np

from vad.encoders.base import Encoder, TextTower, Tower, gpu_kind, sha256_of
from vad.errors import InputError, first_line
from vad.options import digest

HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
HUB_FILES = ["*.json", "*.safetensors", "*.model"]


class HubEncoder(Encoder):
    family: ClassVar[str]
    needed_files: ClassVar[tuple[str, ...]] = ("config.json", "*.safetensors")

    model: str  # A Hugging Face name or a folder.

    def identity(self) -> str:
        """Weights on disk are known by content, wherever they lie."""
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
            if lacking := self._lacking(folder):
                raise InputError(
                    f"{self.model}: not {self.family} model folder: it has no {lacking}"
                )
            return folder
        if not HUB_NAME.fullmatch(self.model):
            raise InputError(f"encoder.model: {self.model}: no such folder")
        return self._from_hub()

    def _from_hub(self) -> Path:
        from huggingface_hub import snapshot_download
        from huggingface_hub.errors import LocalEntryNotFoundError

        name = self.model
        try:
            folder = Path(snapshot_download(name, allow_patterns=HUB_FILES, local_files_only=True))
            if not self._lacking(folder):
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
        if lacking := self._lacking(folder):
            raise InputError(
                f"encoder.model: {name} is not {self.family} model: it has no {lacking}"
            )
        return folder

    def _lacking(self, folder: Path) -> str | None:
        return next((name for name in self.needed_files if not any(folder.glob(name))), None)


class Siglip(HubEncoder):
    """Puts pictures and sentences in one space, where nearness means a match."""

    family = "a SigLIP"
    needed_files = ("config.json", "tokenizer_config.json", "*.safetensors")
    reads_text = True
    reads_close_ups = True
    seconds_per_frame = 0.25

    name: Literal["siglip"] = "siglip"
    model: str = "google/siglip-base-patch16-224"
    whole_frames: Literal["new", "all"] = "new"

    def borrows_frames(self) -> bool:
        return self.whole_frames == "new"

    def tower(self) -> Tower:
        folder = self.fetch()
        if self.precision == "auto" and not gpu_kind():
            from vad.encoders.siglip_int8 import Int8Pictures

            return Int8Pictures(folder)
        from vad.encoders.hub_towers import SiglipPictures

        return SiglipPictures(folder, self)

    def text_tower(self) -> TextTower:
        folder = self.fetch()
        from vad.encoders.hub_towers import SiglipSentences

        return SiglipSentences(folder)

    def sentence_vectors(self, sentences: Sequence[str]) -> np.ndarray:
        """They are kept beside the models, as they take longer than all else in a short run."""
        from huggingface_hub.constants import HF_ASSETS_CACHE

        # A model from the hub lies in a folder that is named after its revision.
        name = digest(self.identity(), self.fetch().name, sentences)
        path = Path(HF_ASSETS_CACHE, "vad", f"sentences-{name}.npy")
        with suppress(OSError, ValueError, EOFError):
            return np.load(path)
        vectors = super().sentence_vectors(sentences)
        with suppress(OSError):  # An image's cache may be read-only.
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, vectors)
        return vectors


class Xclip(HubEncoder):
    """CLIP with attention across the frames of a clip, trained on Kinetics."""

    family = "an X-CLIP"
    seconds_per_frame = 0.12

    name: Literal["xclip"] = "xclip"
    model: str = "microsoft/xclip-base-patch32"

    def tower(self) -> Tower:
        folder = self.fetch()
        from vad.encoders.hub_towers import XclipClips

        return XclipClips(folder, self)

    def clip_frames(self) -> int:
        return _clip_frames(self)


@cache
def _clip_frames(encoder: Xclip) -> int:
    config = json.loads((encoder.fetch() / "config.json").read_bytes())
    return config.get("vision_config", {}).get("num_frames", 8)
