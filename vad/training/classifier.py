"""The network that is fine-tuned."""

import torch
from torch import nn

from vad.detectors.fitting.options import Training
from vad.detectors.neural import ClassHead
from vad.encoders.networks.backbone import Backbone
from vad.encoders.timm_model import Timm
from vad.errors import InputError


class Classifier(nn.Module):
    def __init__(self, encoder: Timm, head: ClassHead, options: Training) -> None:
        super().__init__()
        torch.manual_seed(options.seed)
        self.backbone = Backbone(encoder)
        self.head = head.network(self.backbone.width)
        self._options = options
        if options.frozen_layers:
            self._freeze(options.frozen_layers)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.head(self.backbone(pixels))

    def train(self, mode: bool = True) -> "Classifier":
        # A bag's frames share one label and one scene, which batch statistics would give away.
        super().train(mode)
        for module in self.backbone.modules():
            if isinstance(module, nn.modules.batchnorm._BatchNorm):
                learns = all(parameter.requires_grad for parameter in module.parameters())
                module.train(mode and learns and self._options.batch_norm == "train")
        return self

    def optimiser(self) -> torch.optim.AdamW:
        """AdamW with no decay of biases and norms. A group's `peak` is its top learning rate."""
        options, groups = self._options, []
        rates = {self.head: options.head_learning_rate, self.backbone: options.learning_rate}
        for part, rate in rates.items():
            for decays in (True, False):
                params = [
                    p for p in part.parameters() if p.requires_grad and (p.ndim > 1) == decays
                ]
                if params:
                    decay = options.weight_decay if decays else 0.0
                    groups.append({"params": params, "peak": rate, "weight_decay": decay})
        return torch.optim.AdamW(groups)

    def _freeze(self, count: int | str) -> None:
        if isinstance(count, str):
            self.backbone.requires_grad_(False)
            return
        layers = self.backbone.layers()
        if count > len(layers):
            model = self.backbone.encoder.model
            raise InputError(f"training.frozen_layers: {model} has {len(layers)}, not {count}")
        for layer in layers[:count]:
            for parameter in layer:
                parameter.requires_grad_(False)
