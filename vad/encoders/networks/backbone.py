"""A timm network without its classifier, with its features averaged over the picture."""

import logging
import sys
import tempfile
from pathlib import Path, PurePosixPath
from typing import Any, Generic, TypeVar
from urllib.parse import urlsplit

import timm
import torch
from torch import nn

from vad.encoders import devices
from vad.encoders.hub_cache import OFFLINE_ADVICE, cached_snapshot, copy_file, copy_snapshot
from vad.encoders.network_tower import AutocastTower
from vad.encoders.weights import PRETRAINED, TimmOptions
from vad.errors import InputError, first_line
from vad.fs.weights_file import WeightsFile

T = TypeVar("T", bound=TimmOptions)

HUB_PREFIX = "hf-hub:"
WEIGHTS_NAMES = ("model.safetensors", "pytorch_model.bin")  # In the order that timm tries them.


class Backbone(nn.Module, Generic[T]):
    """Maps pictures of shape (batch, RGB, side, side), in 0 to 255, to (batch, width).

    `encoder` holds its options, with the size, mean and std that were left to the model filled in.
    """

    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self, encoder: T) -> None:
        super().__init__()
        self.network: Any = _build(encoder)
        pretrained_cfg: Any = self.network.pretrained_cfg
        self.side: int = encoder.size or pretrained_cfg["input_size"][-1]
        mean = tuple(encoder.mean or pretrained_cfg["mean"])
        std = tuple(encoder.std or pretrained_cfg["std"])
        self.encoder = encoder.model_copy(update={"size": self.side, "mean": mean, "std": std})
        for name, values in (("mean", mean), ("std", std)):
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1), persistent=False)
        self.eval()
        try:
            self.width = self._drop_unused_layers()
        except (RuntimeError, AssertionError, ValueError) as error:
            raise InputError(
                f"encoder.size: {encoder.model} cannot take {self.side} pixels: {first_line(error)}"
            ) from error
        if isinstance(encoder.weights, WeightsFile):
            _load(self.network, encoder.weights, encoder.model)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        features = self.network.forward_features((pixels.float() - self.mean) / self.std)
        if features.ndim == 3:
            return features[:, getattr(self.network, "num_prefix_tokens", 0) :].mean(dim=1)
        if features.ndim == 4:
            is_channels_last = getattr(self.network, "output_fmt", None) == "NHWC"
            return features.mean(dim=(1, 2) if is_channels_last else (2, 3))
        return features

    def layers(self) -> list[list[nn.Parameter]]:
        """The parameters in timm's groups, from the input up: the stem, then each stage."""
        matcher = self.network.group_matcher(coarse=True)
        groups = timm.models.group_parameters(self.network, matcher)
        parameters = dict(self.network.named_parameters())
        return [[parameters[name] for name in groups[number]] for number in sorted(groups)]

    def _drop_unused_layers(self) -> int:
        """Remove the layers that the output does not depend on, and return the output's width.

        VGG's dense layers are most of its size, and DDP would wait for their gradients.
        """
        parameters = [p for p in self.network.parameters() if p.requires_grad]
        with torch.enable_grad():
            vectors = self(torch.zeros(1, 3, self.side, self.side))
            gradients = torch.autograd.grad(vectors.sum(), parameters, allow_unused=True)
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.requires_grad_(gradient is not None)
        for name, child in self.network.named_children():
            if {parameter.requires_grad for parameter in child.parameters()} == {False}:
                setattr(self.network, name, nn.Identity())
        return vectors.shape[1]


def backbone_tower(encoder: TimmOptions) -> AutocastTower:
    with devices.same_random_weights():
        backbone = Backbone(encoder)
    return AutocastTower(encoder, backbone.side, backbone)


def copy_pretrained(encoder: TimmOptions, cache: Path) -> bool:
    """Download the weights and copy them into `cache`. Return False for a local folder."""
    source: Any = _build(encoder).pretrained_cfg
    if file := _cached_weights(encoder.model):
        copy_snapshot(file.parent, cache, _hub_source(encoder.model)[1])
        return True
    if url := source.get("url"):
        file = Path(torch.hub.get_dir(), "checkpoints", PurePosixPath(urlsplit(url).path).name)
        copy_file(file, cache / "checkpoints")
    return bool(url)


def _hub_source(model: str) -> tuple[str | None, str | None]:
    """The name and the revision under which timm finds a model's weights on Hugging Face."""
    if model.startswith(HUB_PREFIX):
        name, _, revision = model.removeprefix(HUB_PREFIX).partition("@")
        return name, revision or None
    pretrained_cfg = timm.get_pretrained_cfg(model, allow_unregistered=True)
    return pretrained_cfg.hf_hub_id if pretrained_cfg else None, None


def _cached_weights(model: str) -> Path | None:
    name, revision = _hub_source(model)
    if not name or not (folder := cached_snapshot(name, revision, [])):
        return None
    return next((folder / file for file in WEIGHTS_NAMES if (folder / file).is_file()), None)


def _build(encoder: TimmOptions) -> nn.Module:
    encoder.check_weights()
    for library in ("timm", "huggingface_hub"):
        logging.getLogger(library).setLevel(logging.ERROR)
    try:
        pretrained_cfg = timm.get_pretrained_cfg(encoder.model, allow_unregistered=True)
        is_resized = encoder.size and pretrained_cfg and pretrained_cfg.fixed_input_size
        options: dict[str, Any] = {"img_size": encoder.size} if is_resized else {}
        model, pretrained = encoder.model, encoder.weights == PRETRAINED
        # Point timm at the cached file, or it would contact the hub at every load.
        if file := _cached_weights(model):
            if not model.startswith(HUB_PREFIX):
                options["pretrained_cfg_overlay"] = {"file": str(file), "custom_load": False}
            elif file.with_name("config.json").is_file():
                model = f"local-dir:{file.parent}"
        return timm.create_model(model, pretrained, num_classes=0, **options)
    except Exception as error:  # The hub's errors share no narrower base.
        advice = ""
        if timm.is_model(encoder.model) and encoder.weights == PRETRAINED:
            advice = f"; give a file with --set encoder.weights=FILE or, {OFFLINE_ADVICE}"
        raise InputError(
            f"encoder.model: timm could not load {encoder.model}: {first_line(error)}{advice}"
        ) from error


def _load(network: nn.Module, file: WeightsFile, model: str) -> None:
    data = file.read()
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder, PurePosixPath(file.uri).name)).write_bytes(data)
        try:
            state = timm.models.load_state_dict(str(copy), weights_only=True)
            convert = getattr(sys.modules[type(network).__module__], "checkpoint_filter_fn", None)
            # timm can adapt weights that have another input size, or other layer names.
            if convert and devices.mismatched_weights(network, state):
                state = convert(state, network)
        except Exception as error:
            raise InputError(f"{file.uri}: not a file of weights: {first_line(error)}") from error
    devices.load_all_weights(network, state, file.uri, model)
