"""Runs any torch network over pictures or clips, in batches, on the best device."""

from collections.abc import Sequence

import numpy as np
import torch

from vad.encoders import devices
from vad.encoders.base import Encoder


class NetworkTower:
    def __init__(self, encoder: Encoder, side: int) -> None:
        self.device = devices.best_device()
        self._side = side
        frames = devices.batch_size(self.device, encoder.gpu_batch_size)
        self._batch_size = max(1, frames // encoder.clip_frames())

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        """From bytes: (batch, RGB, side, side), or for clips (batch, frames, RGB, side, side)."""
        raise NotImplementedError

    @torch.inference_mode()
    def encode(self, samples: Sequence[np.ndarray]) -> np.ndarray:
        vectors = []
        for start in range(0, len(samples), self._batch_size):
            batch = samples[start : start + self._batch_size]
            if batch[0].ndim == 3:
                pixels = devices.squash(batch, self._side)
            else:
                pixels = torch.stack([devices.squash(clip, self._side) for clip in batch])
            vectors.append(self.forward(pixels.to(self.device)).float().cpu().numpy())
        return np.concatenate(vectors)


class AutocastTower(NetworkTower):
    """For a network whose weights stay in 32 bits."""

    def __init__(self, encoder: Encoder, side: int, network: torch.nn.Module) -> None:
        super().__init__(encoder, side)
        self._dtype = devices.autocast_dtype(self.device, encoder.precision)
        self._network = network.eval().to(self.device)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        with torch.autocast(self.device, self._dtype, enabled=self._dtype != torch.float32):
            return self._network(pixels)
