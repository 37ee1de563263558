"""Encoders whose weights are a Hugging Face model. Nothing here imports torch."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Literal

import numpy as np

from vad.encoders.base import Encoder, TextTower, Tower, gpu_kind
from vad.encoders.hub_cache import assets_folder
from vad.encoders.hub_model import HubModel
from vad.options import digest


class HubEncoder(HubModel, Encoder):
    """An encoder that loads a model from Hugging Face, or from a folder in the same layout."""

    section = "encoder"

    def identity(self) -> str:
        return digest(self.name, *self.weights_identity())

    def provenance(self) -> dict[str, str]:
        if self.commit and not self.is_folder:
            return {"model": self.model, "revision": self.commit}
        return super().provenance()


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
        # A model from the hub lies in a folder that is named after its revision.
        name = digest(self.identity(), self.fetch().name, [s.lower() for s in sentences])
        path = assets_folder() / f"sentences-{name}.npy"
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
