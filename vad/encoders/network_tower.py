"""Runs any torch network over pictures or clips, in batches, on the best device."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from vad.encoders import devices
from vad.encoders.base import Encoder, LoadedTower
from vad.encoders.device_pictures import from_arrays, from_jpegs, prefetched

# With one batch for a whole chunk, the network would wait while all of it is decoded.
MIN_BATCHES, MIN_BATCH_SIZE = 4, 32


class NetworkTower(LoadedTower):
    """A tower that handles batches and devices, so that a subclass needs only `forward`."""

    reads_jpegs = True

    def __init__(self, encoder: Encoder, side: int) -> None:
        self.device = torch.device(devices.best_device())
        self._side = side
        frames = devices.batch_size(self.device.type, encoder.gpu_batch_size)
        self._batch_size = max(1, frames // encoder.clip_frames())

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        """The embeddings of one uint8 batch, with shape (batch, width).

        `pixels` has shape (batch, RGB, side, side), or (batch, frames, RGB, side, side) for clips.
        """
        raise NotImplementedError

    @torch.inference_mode()
    def encode(self, samples: Sequence[np.ndarray] | Sequence[bytes]) -> np.ndarray:
        size = min(self._batch_size, max(MIN_BATCH_SIZE, -(-len(samples) // MIN_BATCHES)))
        batches = (samples[first : first + size] for first in range(0, len(samples), size))
        # The vectors are copied back only at the end, since each copy waits for the device.
        vectors = [
            self.forward(pixels) for pixels in prefetched(batches, self._pixels, self.device)
        ]
        return torch.cat(vectors).float().cpu().numpy()

    def _pixels(self, batch: Sequence[Any]) -> torch.Tensor:
        if isinstance(batch[0], bytes):
            return from_jpegs(batch, self._side, self.device)
        if batch[0].ndim == 3:
            return from_arrays(batch, self._side, self.device)
        return torch.stack([from_arrays(clip, self._side, self.device) for clip in batch])


class AutocastTower(NetworkTower):
    """Runs a network whose weights stay in float32, under mixed precision."""

    def __init__(self, encoder: Encoder, side: int, network: torch.nn.Module) -> None:
        super().__init__(encoder, side)
        self._dtype = devices.autocast_dtype(self.device.type, encoder.precision)
        self._network = network.eval().to(self.device)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        with torch.autocast(self.device.type, self._dtype, enabled=self._dtype != torch.float32):
            return self._network(pixels)
