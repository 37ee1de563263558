"""Runs SigLIP's vision network on CPUs in int8, with ONNX Runtime and without torch."""

import json
import os
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from safetensors import SafetensorError, safe_open

from vad.encoders.base import LoadedTower
from vad.errors import InputError, first_line
from vad.threads import map_in_threads

DEFAULTS = {
    "image_size": 224,
    "patch_size": 16,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "layer_norm_eps": 1e-6,
    "hidden_act": "gelu_pytorch_tanh",
}
GELUS = ("gelu_pytorch_tanh", "gelu")
LAYER_MODULES = [
    *(f"self_attn.{name}_proj" for name in ("q", "k", "v", "out")),
    *("layer_norm1", "layer_norm2", "mlp.fc1", "mlp.fc2"),
]
OTHER_MODULES = [
    *("embeddings.patch_embedding", "post_layernorm"),
    *(f"head.{name}" for name in ("attention.out_proj", "layernorm", "mlp.fc1", "mlp.fc2")),
]
SINGLE_TENSORS = [
    *("embeddings.position_embedding.weight", "head.probe"),
    *("head.attention.in_proj_weight", "head.attention.in_proj_bias"),
]


class SiglipInt8Tower(LoadedTower):
    """Checks the model's files at once, and builds the graph on the first call of `encode`."""

    def __init__(self, folder: Path) -> None:
        try:
            config = json.loads((folder / "config.json").read_bytes())
            if (kind := config.get("model_type")) != "siglip":
                raise ValueError(f"its type is {kind}")
            self._config = DEFAULTS | config.get("vision_config", {})
            if (activation := self._config["hidden_act"]) not in GELUS:
                raise ValueError(f"with {activation} it needs encoder.precision=float32")
            files = [safe_open(path, "numpy") for path in folder.glob("*.safetensors")]
            self._files = {name: file for file in files for name in file.keys()}  # noqa: SIM118
            missing = [n for n in _names(self._config) if f"vision_model.{n}" not in self._files]
            if missing:
                raise ValueError(f"{len(missing)} of its weights are missing")
            key = "vision_model.embeddings.position_embedding.weight"
            positions = self._files[key].get_slice(key)
            across = self._config["image_size"] // self._config["patch_size"]
            if positions.get_shape()[0] != across**2:
                raise ValueError("its weights are for another image size")
        except (OSError, ValueError, SafetensorError) as error:
            raise InputError(f"{folder}: not a usable SigLIP model: {first_line(error)}") from error

    def encode(self, pictures: Sequence[np.ndarray]) -> np.ndarray:
        run = partial(self._session.run, None)
        results = map_in_threads(
            lambda picture: run({"patches": self._patches(picture)}), pictures, self.threads
        )
        vectors = np.concatenate([vector[0] for (vector,) in results])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def _patches(self, picture: np.ndarray) -> np.ndarray:
        """The picture as the graph's input, with shape (1, patches, 3 * patch * patch)."""
        side, patch = self._config["image_size"], self._config["patch_size"]
        square = Image.fromarray(picture).resize((side, side), Image.Resampling.BICUBIC)
        across = side // patch
        pixels = np.asarray(square, np.float32)[: across * patch, : across * patch] / 127.5 - 1
        tiles = pixels.reshape(across, patch, across, patch, 3).transpose(0, 2, 4, 1, 3)
        return tiles.reshape(1, across**2, -1)

    @cached_property
    def _session(self) -> Any:
        # ONNX Runtime would send telemetry from the moment that it is imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        from vad.encoders.networks.siglip_graph import OnnxGraph

        options = onnxruntime.SessionOptions()
        # Ray sets OMP_NUM_THREADS to a worker's share of the cores.
        options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS") or 0)
        model = OnnxGraph(self._config, self._files).model()
        self._files = {}  # Unmap the weights, or their pages would stay in memory.
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def _names(config: dict[str, Any]) -> list[str]:
    """The names of all the weights that the graph needs."""
    layers = range(config["num_hidden_layers"])
    parts = [
        *OTHER_MODULES,
        *(f"encoder.layers.{n}.{part}" for n in layers for part in LAYER_MODULES),
    ]
    return SINGLE_TENSORS + [f"{part}.{kind}" for part in parts for kind in ("weight", "bias")]
