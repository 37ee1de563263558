"""The torch networks of SigLIP and X-CLIP.

SigLIP's text network is loaded separately, since workers never need it.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from vad.encoders import devices
from vad.encoders.base import Encoder
from vad.encoders.network_tower import NetworkTower
from vad.errors import InputError, first_line

SENTENCE_BATCH_SIZE = 32
FAMILIES = {"siglip": "SigLIP", "xclip": "X-CLIP"}
XCLIP_MEAN, XCLIP_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class _HubTower(NetworkTower):
    def __init__(self, network: Any, side: int, encoder: Encoder) -> None:
        super().__init__(encoder, side)
        is_auto = encoder.precision == "auto"
        dtype = devices.fastest_dtype(self.device.type) if is_auto else torch.float32
        self._network = network.to(self.device, dtype)


class SiglipTower(_HubTower):
    def __init__(self, folder: Path, encoder: Encoder) -> None:
        network = _load(transformers.SiglipVisionModel, folder, "siglip")
        super().__init__(network, network.config.image_size, encoder)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        scaled = pixels.contiguous() / 127.5 - 1
        return _unit_length(self._network(scaled.to(self._network.dtype)).pooler_output)


class XclipTower(_HubTower):
    def __init__(self, folder: Path, encoder: Encoder) -> None:
        network = _load(transformers.XCLIPModel, folder, "xclip")
        del network.text_model, network.prompts_generator
        super().__init__(network, network.config.vision_config.image_size, encoder)
        levels = 255 * torch.tensor([XCLIP_MEAN, XCLIP_STD], device=self.device)
        self._mean, self._std = levels[..., None, None]

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        scaled = ((pixels.contiguous() - self._mean) / self._std).to(self._network.dtype)
        return _unit_length(self._network.get_video_features(pixel_values=scaled).pooler_output)


class SiglipTextTower:
    def __init__(self, folder: Path) -> None:
        self._network = _load(transformers.SiglipTextModel, folder, "siglip")
        with _loading(folder, "siglip"):
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    @torch.inference_mode()
    def encode(self, sentences: Sequence[str]) -> np.ndarray:
        """One unit vector for each sentence."""
        # SigLIP was trained on fully padded text, and reads its result off the last position.
        tokens = self._tokenizer(
            [sentence.lower() for sentence in sentences],  # SigLIP 2's tokenizer does not do it.
            padding="max_length",
            max_length=self._network.config.max_position_embeddings,
            truncation=True,
            return_tensors="pt",
        )["input_ids"]
        batches = tokens.split(SENTENCE_BATCH_SIZE)
        vectors = [_unit_length(self._network(input_ids=batch).pooler_output) for batch in batches]
        return torch.cat(vectors).numpy()


def _load(tower: Any, folder: Path, family: str) -> Any:
    with _loading(folder, family):
        kind = transformers.AutoConfig.from_pretrained(folder).model_type
        if kind != family:
            raise ValueError(f"its type is {kind}")
        network, report = tower.from_pretrained(
            folder, dtype=torch.float32, use_safetensors=True, output_loading_info=True
        )
        if report["missing_keys"]:  # They would be filled with random numbers.
            raise ValueError(f"{len(report['missing_keys'])} of its weights are missing")
    return network.eval()


@contextmanager
def _loading(folder: Path, family: str) -> Iterator[None]:
    """Silence transformers, and turn any failure inside it into an InputError."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except Exception as error:
        cause = f"not a usable {FAMILIES[family]} model: {first_line(error)}"
        raise InputError(f"{folder}: {cause}") from error


def _unit_length(vectors: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.normalize(vectors.float(), dim=-1)
