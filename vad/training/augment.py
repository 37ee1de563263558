"""Data augmentation, on whichever device holds the pictures."""

import numpy as np
import torch
from torch import nn

from vad.detectors.fitting.options import Augment


def augmented(pixels: torch.Tensor, options: Augment, draws: np.ndarray) -> torch.Tensor:
    """Flip, rotate and zoom each picture. `draws` has three numbers from -1 to 1 for each."""
    if not (options.flip or options.rotate_degrees or options.zoom):
        return pixels
    mirror = np.where(options.flip & (draws[:, 0] < 0), -1, 1)
    angle, scale = np.radians(options.rotate_degrees * draws[:, 1]), 1 + options.zoom * draws[:, 2]
    cos, sin, zero = scale * np.cos(angle), scale * np.sin(angle), np.zeros(len(draws))
    matrices = np.array([[mirror * cos, -sin, zero], [mirror * sin, cos, zero]], np.float32)
    theta = torch.from_numpy(matrices).permute(2, 0, 1).to(pixels.device)
    grid = nn.functional.affine_grid(theta, list(pixels.shape), align_corners=False)
    return nn.functional.grid_sample(pixels.float(), grid, "bilinear", "reflection", False)
