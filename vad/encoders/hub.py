"""Encoders whose weights are a Hugging Face model. Nothing here imports torch."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator

from vad.encoders.base import Encoder, TextTower, Tower, gpu_kind, sha256_of
from vad.encoders.hub_cache import OFFLINE_ADVICE, cached_snapshot, copy_snapshot
from vad.errors import InputError, first_line
from vad.options import digest

HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
HUB_FILES = ["*.json", "*.safetensors", "*.model"]
# The revision of each model when a recipe gives none. A store's keys then hold only the model's
# name, so never change an entry. To move to another revision, set it in the recipe.
PINNED = {
    "google/siglip-base-patch16-224": "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "microsoft/xclip-base-patch32": "a2e27a78a2b5d802e894b8a1ef14f3a8ce490963",
}


def _commit(revision: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{40}", revision):  # A branch or a tag can move.
        raise ValueError("should be a commit's hash of 40 characters")
    return revision


class HubEncoder(Encoder):
    """An encoder that loads a model from Hugging Face, or from a folder in the same layout."""

    family: ClassVar[str]  # For messages, with its article.
    needed_files: ClassVar[tuple[str, ...]] = ("config.json", "*.safetensors")

    model: str  # A Hugging Face name or a folder.
    revision: Annotated[str, AfterValidator(_commit)] | None = None

    @property
    def title(self) -> str:
        return self.model

    @property
    def is_folder(self) -> bool:
        return Path(self.model).expanduser().is_dir()

    @property
    def commit(self) -> str | None:
        """The revision to load. None means `main` as it was when this machine downloaded it."""
        return self.revision or PINNED.get(self.model)

    def identity(self) -> str:
        """A digest of the model's name and revision or, for a folder, of its weights' content."""
        if self.is_folder:
            files = sorted(Path(self.model).expanduser().glob("*.safetensors"))
            return digest(self.name, [sha256_of(file) for file in files])
        if self.commit == PINNED.get(self.model):
            return digest(self.name, self.model)
        return digest(self.name, self.model, self.commit)

    def has_floating_revision(self) -> bool:
        return not self.commit and not self.is_folder

    def fetch_revision(self) -> str:
        return self.fetch().name

    def provenance(self) -> dict[str, str]:
        if self.commit and not self.is_folder:
            return {"model": self.model, "revision": self.commit}
        return super().provenance()

    def copy_weights(self, cache: Path) -> bool:
        snapshot = self.fetch()
        if self.is_folder:
            return False
        copy_snapshot(snapshot, cache, self.commit)
        return True

    def anchored(self, base: Path) -> Self:
        folder = base / Path(self.model).expanduser()
        if not folder.is_dir():
            return self
        return self.model_copy(update={"model": str(folder.resolve())})

    def fetch(self) -> Path:
        """The model's folder. It is downloaded only if this machine has no complete copy."""
        if (folder := Path(self.model).expanduser()).is_dir():
            if missing := self._missing_file(folder):
                raise InputError(
                    f"{self.model}: not {self.family} model folder: it has no {missing}"
                )
            return folder
        if not HUB_NAME.fullmatch(self.model):
            raise InputError(f"encoder.model: {self.model}: no such folder")
        return self._from_hub()

    def _from_hub(self) -> Path:
        from huggingface_hub import snapshot_download

        name = self.model
        folder = cached_snapshot(name, self.commit, HUB_FILES)
        if folder and not self._missing_file(folder):
            return folder
        title = f"{name} at revision {self.commit}" if self.commit else name
        try:
            folder = Path(snapshot_download(name, revision=self.commit, allow_patterns=HUB_FILES))
        except Exception as error:
            raise InputError(
                f"encoder.model: {title} is not on this machine, and Hugging Face did not give "
                f"it: {first_line(error.__cause__ or error).rstrip('.')}; {OFFLINE_ADVICE}"
            ) from error
        if missing := self._missing_file(folder):
            raise InputError(
                f"encoder.model: {name} is not {self.family} model: it has no {missing}"
            )
        return folder

    def _missing_file(self, folder: Path) -> str | None:
        """The first of the needed files that the folder does not have."""
        return next((name for name in self.needed_files if not any(folder.glob(name))), None)


class Siglip(HubEncoder):
    """SigLIP, which embeds pictures and sentences in one space, where nearness means a match."""

    family = "a SigLIP"
    needed_files = ("config.json", "tokenizer_config.json", "*.safetensors")
    reads_text = True
    reads_close_ups = True
    seconds_per_frame = 0.25

    name: Literal["siglip"] = "siglip"
    model: str = "google/siglip-base-patch16-224"
    whole_frames: Literal["new", "all"] = "new"  # With `new`, similar frames share an embedding.

    def reuses_embeddings(self) -> bool:
        return self.whole_frames == "new"

    def tower(self) -> Tower:
        folder = self.fetch()
        if self.precision == "auto" and not gpu_kind():
            from vad.encoders.networks.siglip_int8 import SiglipInt8Tower

            return SiglipInt8Tower(folder)
        from vad.encoders.networks.hub_towers import SiglipTower

        return SiglipTower(folder, self)

    def text_tower(self) -> TextTower:
        folder = self.fetch()
        from vad.encoders.networks.hub_towers import SiglipTextTower

        return SiglipTextTower(folder)

    def sentence_vectors(self, sentences: Sequence[str]) -> np.ndarray:
        """The sentences' embeddings, with shape (sentences, width).

        They are cached beside the models, since they take longer than all else in a short run.
        """
        from huggingface_hub.constants import HF_ASSETS_CACHE

        # A model from the hub lies in a folder that is named after its revision.
        name = digest(self.identity(), self.fetch().name, [s.lower() for s in sentences])
        path = Path(HF_ASSETS_CACHE, "vad", f"sentences-{name}.npy")
        with suppress(OSError, ValueError, EOFError):
            return np.load(path)
        vectors = super().sentence_vectors(sentences)
        with suppress(OSError):  # In a container, the cache may be read-only.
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
        from vad.encoders.networks.hub_towers import XclipTower

        return XclipTower(folder, self)

    def clip_frames(self) -> int:
        return _clip_frames(self)


@cache
def _clip_frames(encoder: Xclip) -> int:
    config = json.loads((encoder.fetch() / "config.json").read_bytes())
    return config.get("vision_config", {}).get("num_frames", 8)
