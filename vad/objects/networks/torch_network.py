"""Runs a Hugging Face detection model with torch, in batches."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from vad.encoders import devices
from vad.objects.networks.base import Candidates, ObjectNetwork
from vad.objects.networks.config import NetworkConfig
from vad.samplers.dfpicker import from_jpeg
from vad.threads import map_in_threads


class LogitsAndBoxes(torch.nn.Module):
    """A detection model that takes only pixels, and returns only its logits and its boxes."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        loaded: Any = transformers.AutoModelForObjectDetection.from_pretrained(
            folder, dtype=torch.float32, use_safetensors=True, output_loading_info=True
        )
        self.model, report = loaded
        if report["missing_keys"]:  # They would be filled with random numbers.
            raise ValueError(f"{len(report['missing_keys'])} of its weights are missing")
        self.eval()

    def forward(self, pixel_values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        output = self.model(pixel_values=pixel_values)
        return output.logits, output.pred_boxes


class TorchNetwork(ObjectNetwork):
    def __init__(
        self, folder: Path, config: NetworkConfig, device: str, precision: str, batch_size: int
    ) -> None:
        super().__init__(config)
        self._device, self._batch_size = device, batch_size
        # Not bfloat16, whose 8 bits would place a box's edge only to within a few pixels.
        self._is_half = precision == "auto" and device == "cuda"
        self._network = LogitsAndBoxes(folder).to(device)
        levels = torch.from_numpy(np.stack([config.mean, config.std])).to(device)
        self._mean, self._std = levels[..., None, None]

    @classmethod
    def on_best_device(
        cls, folder: Path, config: NetworkConfig, precision: str, gpu_batch_size: int
    ) -> "TorchNetwork":
        device = devices.best_device()
        return cls(folder, config, device, precision, devices.batch_size(device, gpu_batch_size))

    def propose(self, jpegs: Sequence[bytes], threads: int) -> Iterable[Candidates]:
        batches = self._batches(jpegs)

        def decoded(batch: list[int]) -> np.ndarray:
            return np.stack([self.config.resized(from_jpeg(jpegs[number])) for number in batch])

        found: dict[int, Candidates] = {}
        for batch, pictures in zip(batches, map_in_threads(decoded, batches, threads), strict=True):
            logits, boxes = self.forward(torch.from_numpy(pictures).to(self._device))
            found.update(zip(batch, map(self.from_logits, logits, boxes), strict=True))
        return [found[number] for number in range(len(jpegs))]

    def _batches(self, jpegs: Sequence[bytes]) -> list[list[int]]:
        """The pictures' numbers, in batches of one size. Padding would change their results."""
        by_size = defaultdict(list)
        for number, jpeg in enumerate(jpegs):
            by_size[self.config.size or Image.open(BytesIO(jpeg)).size].append(number)
        return [
            numbers[start : start + self._batch_size]
            for numbers in by_size.values()
            for start in range(0, len(numbers), self._batch_size)
        ]

    @torch.inference_mode()
    def forward(self, pictures: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
        """The logits and boxes of pictures on the device, of shape (batch, height, width, RGB)."""
        pixels = (pictures.permute(0, 3, 1, 2).contiguous() - self._mean) / self._std
        with torch.autocast(self._device, torch.float16, enabled=self._is_half):
            logits, boxes = self._network(pixels)
        if self._is_half and not (logits.isfinite().all() and boxes.isfinite().all()):
            logits, boxes = self._network(pixels)  # It overflowed float16.
        return logits.float().cpu().numpy(), boxes.float().cpu().numpy()
