"""X3D-S (Feichtenhofer 2020) without its head.

The layers have the names that pytorchvideo gives them, so that its weights load as they are.
"""

import io
import socket
from collections import OrderedDict
from pathlib import Path

import torch
from torch import nn

from vad.encoders import devices
from vad.encoders.hub_cache import OFFLINE_ADVICE
from vad.encoders.network_tower import AutocastTower
from vad.encoders.weights import PRETRAINED, WeightedEncoder
from vad.errors import InputError, first_line
from vad.fs.weights_file import WeightsFile
from vad.options import digest

SIDE, MEAN, STD = 182, 0.45, 0.225
STAGES = [(24, 3), (48, 5), (96, 11), (192, 7)]  # Channels and blocks.
EXPANSION = 2.25
DOWNLOAD_TIMEOUT_S = 30


def _named(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


class _SqueezeExcitation(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        narrow = 8 * -(-width // 128)  # A sixteenth, rounded up to a multiple of 8.
        self.block = nn.Sequential(
            nn.Conv3d(width, narrow, 1), nn.ReLU(), nn.Conv3d(narrow, width, 1), nn.Sigmoid()
        )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features * self.block(features.mean(dim=(2, 3, 4), keepdim=True))


class _Block(nn.Module):
    def __init__(self, in_width: int, out_width: int, number: int) -> None:
        super().__init__()
        inner, stride = int(out_width * EXPANSION), (1, 1, 1) if number else (1, 2, 2)
        self.branch1_conv = (
            nn.Identity() if number else nn.Conv3d(in_width, out_width, 1, stride, bias=False)
        )
        self.branch1_norm = nn.Identity() if in_width == out_width else nn.BatchNorm3d(out_width)
        self.branch2 = _named(
            conv_a=nn.Conv3d(in_width, inner, 1, bias=False),
            norm_a=nn.BatchNorm3d(inner),
            act_a=nn.ReLU(),
            conv_b=nn.Conv3d(inner, inner, 3, stride, 1, groups=inner, bias=False),
            norm_b=nn.Sequential(
                nn.BatchNorm3d(inner), nn.Identity() if number % 2 else _SqueezeExcitation(inner)
            ),
            act_b=nn.SiLU(),
            conv_c=nn.Conv3d(inner, out_width, 1, bias=False),
            norm_c=nn.BatchNorm3d(out_width),
        )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return torch.relu(self.branch1_norm(self.branch1_conv(features)) + self.branch2(features))


class X3dNetwork(nn.Module):
    """Maps uint8 clips of shape (batch, frames, RGB, side, side) to (batch, 192)."""

    def __init__(self) -> None:
        super().__init__()
        width = STAGES[0][0]
        stem = _named(
            conv=_named(
                conv_t=nn.Conv3d(3, width, (1, 3, 3), (1, 2, 2), (0, 1, 1), bias=False),
                conv_xy=nn.Conv3d(width, width, (5, 1, 1), 1, (2, 0, 0), groups=width, bias=False),
            ),
            norm=nn.BatchNorm3d(width),
            activation=nn.ReLU(),
        )
        self.blocks = nn.Sequential(stem)
        for out_width, count in STAGES:
            blocks = [
                _Block(out_width if number else width, out_width, number) for number in range(count)
            ]
            self.blocks.append(_named(res_blocks=nn.Sequential(*blocks)))
            width = out_width

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        clips = (pixels.transpose(1, 2) / 255 - MEAN) / STD
        return self.blocks(clips).mean(dim=(2, 3, 4))


def x3d_tower(encoder: WeightedEncoder, url: str) -> AutocastTower:
    encoder.check_weights()
    with devices.same_random_weights():
        network = X3dNetwork()
    if isinstance(encoder.weights, WeightsFile):
        _load(network, encoder.weights.read(), encoder.weights.uri)
    elif encoder.weights == PRETRAINED:
        path = downloaded(url)
        try:
            _load(network, path.read_bytes(), url)
        except InputError:
            path.unlink(missing_ok=True)  # A proxy's error page must not stay in the cache.
            raise
    return AutocastTower(encoder, SIDE, network)


def downloaded(url: str) -> Path:
    """The path of the weights in torch's cache. They are downloaded if they are not there."""
    path = Path(torch.hub.get_dir(), "checkpoints", f"x3d-s-{digest(url, length=8)}.pyth")
    if not path.exists():
        previous_timeout_s = socket.getdefaulttimeout()
        try:
            socket.setdefaulttimeout(DOWNLOAD_TIMEOUT_S)  # torch would wait for ever.
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(url, str(path), progress=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"encoder.weights: could not download {url}: {first_line(error)}; give a copy "
                "with --set encoder.weights=FILE, or use --set encoder.name=xclip; "
                f"{OFFLINE_ADVICE}"
            ) from error
        finally:
            socket.setdefaulttimeout(previous_timeout_s)
    return path


def _load(network: nn.Module, data: bytes, origin: str) -> None:
    try:
        saved = torch.load(io.BytesIO(data), "cpu", weights_only=True)
        state = saved.get("model_state", saved)
    except Exception as error:  # Unpickling fails in many ways.
        raise InputError(f"{origin}: not a file of weights that torch has saved") from error
    devices.load_all_weights(network, state, origin, "X3D-S")
