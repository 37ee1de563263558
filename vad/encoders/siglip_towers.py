"""SigLIP's two networks. They load apart, since workers need only the one for pictures."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from vad.encoders import devices
from vad.errors import InputError, first_line

SENTENCE_BATCH_SIZE = 32


class ImageTower:
    def __init__(self, folder: Path, precision: str, gpu_batch_size: int) -> None:
        network = _load(transformers.SiglipVisionModel, folder)
        self._side = network.config.image_size
        device = devices.best_device()
        self._batch_size = devices.batch_size(device, gpu_batch_size)
        dtype = devices.fastest_dtype(device) if precision == "auto" else torch.float32
        self._network = network.to(device, dtype)

    @torch.inference_mode()
    def encode(self, jpegs: Sequence[bytes]) -> np.ndarray:
        """One unit vector for each picture."""
        vectors = []
        for start in range(0, len(jpegs), self._batch_size):
            batch = devices.squash(jpegs[start : start + self._batch_size], self._side)
            pixels = batch.to(self._network.device).contiguous() / 127.5 - 1
            vectors.append(_unit(self._network(pixels.to(self._network.dtype)).pooler_output))
        return np.concatenate(vectors)


class TextTower:
    def __init__(self, folder: Path) -> None:
        self._network = _load(transformers.SiglipTextModel, folder)
        with _loading(folder):
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    @torch.inference_mode()
    def encode(self, sentences: Sequence[str]) -> np.ndarray:
        """One unit vector for each sentence."""
        # SigLIP was trained on fully padded text, and reads its result off the last position.
        tokens = self._tokenizer(
            list(sentences),
            padding="max_length",
            max_length=self._network.config.max_position_embeddings,
            truncation=True,
            return_tensors="pt",
        )["input_ids"]
        batches = tokens.split(SENTENCE_BATCH_SIZE)
        return np.concatenate([_unit(self._network(input_ids=b).pooler_output) for b in batches])


def _load(tower: Any, folder: Path) -> Any:
    with _loading(folder):
        kind = transformers.AutoConfig.from_pretrained(folder).model_type
        if kind != "siglip":
            raise ValueError(f"its type is {kind}")
        network, report = tower.from_pretrained(
            folder, dtype=torch.float32, use_safetensors=True, output_loading_info=True
        )
        if report["missing_keys"]:  # They would be filled with random numbers.
            raise ValueError(f"{len(report['missing_keys'])} of its weights are missing")
    return network.eval()


@contextmanager
def _loading(folder: Path) -> Iterator[None]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except Exception as error:
        raise InputError(f"{folder}: not a usable SigLIP model: {first_line(error)}") from error


def _unit(vectors: torch.Tensor) -> np.ndarray:
    return torch.nn.functional.normalize(vectors.float(), dim=-1).cpu().numpy()
