"""The changes made to a network's pictures while it learns, on whatever device they are."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import nn

if TYPE_CHECKING:
    from vad.training.options import Augment


def augmented(pixels: torch.Tensor, options: Augment, draws: np.ndarray) -> torch.Tensor:
    """Flip, turn and zoom each picture by its row of three draws from -1 to 1."""
    if not (options.flip or options.rotate_degrees or options.zoom):
        return pixels
    mirror = np.where(options.flip & (draws[:, 0] < 0), -1, 1)
    angle, scale = np.radians(options.rotate_degrees * draws[:, 1]), 1 + options.zoom * draws[:, 2]
    cos, sin, zero = scale * np.cos(angle), scale * np.sin(angle), np.zeros(len(draws))
    matrices = np.array([[mirror * cos, -sin, zero], [mirror * sin, cos, zero]], np.float32)
    theta = torch.from_numpy(matrices).permute(2, 0, 1).to(pixels.device)
    grid = nn.functional.affine_grid(theta, list(pixels.shape), align_corners=False)
    return nn.functional.grid_sample(pixels.float(), grid, "bilinear", "reflection", False)
