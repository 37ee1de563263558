"""SigLIP's picture network for CPUs, in ONNX Runtime and with no need of torch."""

import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from safetensors import SafetensorError, safe_open

from vad.encoders.base import LoadedTower
from vad.errors import InputError, first_line

DEFAULTS = {
    "image_size": 224,
    "patch_size": 16,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "layer_norm_eps": 1e-6,
    "hidden_act": "gelu_pytorch_tanh",
}
GELUS = ("gelu_pytorch_tanh", "gelu")
LAYER_PARTS = [
    *(f"self_attn.{name}_proj" for name in ("q", "k", "v", "out")),
    *("layer_norm1", "layer_norm2", "mlp.fc1", "mlp.fc2"),
]
OTHER_PARTS = [
    *("embeddings.patch_embedding", "post_layernorm"),
    *(f"head.{name}" for name in ("attention.out_proj", "layernorm", "mlp.fc1", "mlp.fc2")),
]
LONE_WEIGHTS = [
    *("embeddings.position_embedding.weight", "head.probe"),
    *("head.attention.in_proj_weight", "head.attention.in_proj_bias"),
]


class Int8Pictures(LoadedTower):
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
            if missing := [
                n for n in _names(self._config) if f"vision_model.{n}" not in self._files
            ]:
                raise ValueError(f"{len(missing)} of its weights are missing")
            positions = self._files[key := f"vision_model.{LONE_WEIGHTS[0]}"].get_slice(key)
            across = self._config["image_size"] // self._config["patch_size"]
            if positions.get_shape()[0] != across**2:
                raise ValueError("its weights are for another image size")
        except (OSError, ValueError, SafetensorError) as error:
            raise InputError(f"{folder}: not a usable SigLIP model: {first_line(error)}") from error

    def encode(self, pictures: Sequence[np.ndarray]) -> np.ndarray:
        run = partial(self._session.run, None)
        with ThreadPoolExecutor(self.threads) as threads:
            results = threads.map(
                lambda picture: run({"patches": self._patches(picture)}), pictures
            )
        joined = np.concatenate([vector[0] for (vector,) in results])
        return joined / np.linalg.norm(joined, axis=1, keepdims=True)

    def _patches(self, picture: np.ndarray) -> np.ndarray:
        side, patch = self._config["image_size"], self._config["patch_size"]
        squashed = Image.fromarray(picture).resize((side, side), Image.Resampling.BICUBIC)
        across = side // patch
        pixels = np.asarray(squashed, np.float32)[: across * patch, : across * patch] / 127.5 - 1
        tiles = pixels.reshape(across, patch, across, patch, 3).transpose(0, 2, 4, 1, 3)
        return tiles.reshape(1, across**2, -1)

    @cached_property
    def _session(self) -> Any:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It would report to its maker, from import on.
        import onnxruntime

        from vad.encoders.networks.siglip_graph import OnnxGraph

        options = onnxruntime.SessionOptions()
        # Ray sets it to a worker's share of the cores.
        options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS") or 0)
        model = OnnxGraph(self._config, self._files).model()
        self._files = {}  # Their pages would stay in memory.
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def _names(config: dict[str, Any]) -> list[str]:
    layers = range(config["num_hidden_layers"])
    parts = [*OTHER_PARTS, *(f"encoder.layers.{n}.{part}" for n in layers for part in LAYER_PARTS)]
    return LONE_WEIGHTS + [f"{part}.{kind}" for part in parts for kind in ("weight", "bias")]
