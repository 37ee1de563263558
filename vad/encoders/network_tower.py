"""Runs any torch network over pictures or clips, in batches, on the best device."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from vad.encoders import devices
from vad.encoders.base import Encoder, LoadedTower
from vad.encoders.device_pictures import ahead, from_arrays, from_jpegs

# With one batch for a whole chunk, the network would wait while all of it is decoded.
FEWEST_BATCHES, SMALLEST_BATCH = 4, 32


class NetworkTower(LoadedTower):
    reads_jpegs = True

    def __init__(self, encoder: Encoder, side: int) -> None:
        self.device = torch.device(devices.best_device())
        self._side = side
        frames = devices.batch_size(self.device.type, encoder.gpu_batch_size)
        self._batch_size = max(1, frames // encoder.clip_frames())

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        """From bytes: (batch, RGB, side, side), or for clips (batch, frames, RGB, side, side)."""
        raise NotImplementedError

    @torch.inference_mode()
    def encode(self, samples: Sequence[np.ndarray] | Sequence[bytes]) -> np.ndarray:
        size = min(self._batch_size, max(SMALLEST_BATCH, -(-len(samples) // FEWEST_BATCHES)))
        batches = (samples[first : first + size] for first in range(0, len(samples), size))
        # They stay on the device to the end, since each copy back would wait for it.
        vectors = [self.forward(pixels) for pixels in ahead(batches, self._pixels, self.device)]
        return torch.cat(vectors).float().cpu().numpy()

    def _pixels(self, batch: Sequence[Any]) -> torch.Tensor:
        if isinstance(batch[0], bytes):
            return from_jpegs(batch, self._side, self.device)
        if batch[0].ndim == 3:
            return from_arrays(batch, self._side, self.device)
        return torch.stack([from_arrays(clip, self._side, self.device) for clip in batch])


class AutocastTower(NetworkTower):
    """For a network whose weights stay in 32 bits."""

    def __init__(self, encoder: Encoder, side: int, network: torch.nn.Module) -> None:
        super().__init__(encoder, side)
        self._dtype = devices.autocast_dtype(self.device.type, encoder.precision)
        self._network = network.eval().to(self.device)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        with torch.autocast(self.device.type, self._dtype, enabled=self._dtype != torch.float32):
            return self._network(pixels)
