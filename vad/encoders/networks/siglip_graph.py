"""Builds SigLIP's vision network as an int8 ONNX graph, straight from its weights.

That takes about a second, so the graph is not cached.
"""

from itertools import count
from typing import Any

import numpy as np
import onnx

# AVX2 adds pairs of products in 16 bits, which weights of a full 8 bits would overflow.
MAX_WEIGHT = 63
ROTATION_SIZE = 32  # How many channels one rotation mixes.
RUNTIME_DOMAIN = "com.microsoft"  # The domain of ONNX Runtime's own operators.


class OnnxGraph:
    """Builds the graph node by node.

    Its methods take and return the names of values. An array in place of a name becomes a constant.
    """

    def __init__(self, config: dict[str, Any], files: dict[str, Any]) -> None:
        self._config, self._files, self._names = config, files, map("v{}".format, count())
        versions = [onnx.helper.make_opsetid("", 20), onnx.helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        self._model = onnx.ModelProto(ir_version=10, opset_import=versions)

    def model(self) -> bytes:
        """The serialised model, which maps one picture's patches to its embedding."""
        tokens = self._linear("patches", *self._weights("embeddings.patch_embedding"))
        tokens = self._node("Add", tokens, self._read("embeddings.position_embedding.weight"))
        for number in range(self._config["num_hidden_layers"]):
            tokens = self._layer(tokens, f"encoder.layers.{number}")
        vector = self._pooled(self._norm(tokens, "post_layernorm"))
        graph = self._model.graph
        for value_infos, name in ((graph.input, "patches"), (graph.output, vector)):
            value_infos.append(
                onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
            )
        return self._model.SerializeToString()

    def _layer(self, tokens: str, name: str) -> str:
        qkv = [self._weights(f"{name}.self_attn.{part}_proj") for part in "qkv"]
        normed = self._norm(tokens, f"{name}.layer_norm1")
        attention_output = self._attention(*self._int8_linears(normed, *qkv))
        (projection,) = self._int8_linears(
            attention_output, self._weights(f"{name}.self_attn.out_proj")
        )
        tokens = self._node("Add", tokens, projection)
        normed = self._norm(tokens, f"{name}.layer_norm2")
        (hidden,) = self._int8_linears(normed, self._weights(f"{name}.mlp.fc1"))
        (mlp_output,) = self._int8_linears(self._gelu(hidden), self._weights(f"{name}.mlp.fc2"))
        return self._node("Add", tokens, mlp_output)

    def _pooled(self, tokens: str) -> str:
        """Add SigLIP's attention pooling head, which stays in float32."""
        weights = np.split(self._read("head.attention.in_proj_weight"), 3)
        biases = np.split(self._read("head.attention.in_proj_bias"), 3)
        inputs: list[str | np.ndarray] = [self._read("head.probe"), tokens, tokens]
        attention_output = self._attention(*map(self._linear, inputs, weights, biases))
        vector = self._linear(attention_output, *self._weights("head.attention.out_proj"))
        hidden = self._linear(self._norm(vector, "head.layernorm"), *self._weights("head.mlp.fc1"))
        mlp_output = self._linear(self._gelu(hidden), *self._weights("head.mlp.fc2"))
        return self._node("Add", vector, mlp_output)

    def _int8_linears(self, values: str, *layers: tuple[np.ndarray, np.ndarray]) -> list[str]:
        """Add an int8 linear layer on `values` for each (weight, bias), and return their outputs.

        A few outlier channels and tokens are a hundred times larger than the rest, and would use up
        the 8 bits. So groups of channels are mixed by a rotation, which the weights undo, and each
        token gets a scale of its own.
        """
        width = layers[0][0].shape[1]
        rotation = _rotation(np.gcd(width, ROTATION_SIZE))
        groups = self._node("Reshape", values, np.array([-1, len(rotation)]))
        mixed = self._node(
            "Reshape", self._node("MatMul", groups, rotation), np.array([1, -1, width])
        )
        peaks = self._node("ReduceMax", self._node("Abs", mixed), np.array([-1]))
        peaks = self._node("Add", peaks, np.array(1e-12, np.float32))
        scaled, results = self._node("Div", mixed, peaks), []
        for weight, bias in layers:
            weight = (weight.reshape(-1, len(rotation)) @ rotation).reshape(weight.shape)
            scales = np.abs(weight).max(axis=1) / MAX_WEIGHT + 1e-20
            rounded = np.rint(weight / scales[:, None]).astype(np.int8).T
            product = self._node(
                "DynamicQuantizeMatMul", scaled, rounded, scales, domain=RUNTIME_DOMAIN
            )
            results.append(self._node("Add", self._node("Mul", product, peaks), bias))
        return results

    def _linear(self, values: str | np.ndarray, weight: np.ndarray, bias: np.ndarray) -> str:
        return self._node(
            "Add", self._node("MatMul", values, weight.reshape(len(bias), -1).T), bias
        )

    def _attention(self, *queries_keys_values: str) -> str:
        heads = self._config["num_attention_heads"]
        return self._node(
            "MultiHeadAttention", *queries_keys_values, domain=RUNTIME_DOMAIN, num_heads=heads
        )

    def _norm(self, values: str, name: str) -> str:
        epsilon = float(self._config["layer_norm_eps"])
        return self._node("LayerNormalization", values, *self._weights(name), epsilon=epsilon)

    def _gelu(self, values: str) -> str:
        approximation = "none" if self._config["hidden_act"] == "gelu" else "tanh"
        return self._node("Gelu", values, approximate=approximation)

    def _weights(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self._read(f"{name}.weight"), self._read(f"{name}.bias")

    def _read(self, name: str) -> np.ndarray:
        key = f"vision_model.{name}"
        return np.asarray(self._files[key].get_tensor(key), np.float32)

    def _node(self, kind: str, *inputs: str | np.ndarray, **options: Any) -> str:
        graph, names = self._model.graph, []
        for value in inputs:
            names.append(value if isinstance(value, str) else next(self._names))
            if not isinstance(value, str):
                graph.initializer.append(onnx.numpy_helper.from_array(value, names[-1]))
        graph.node.append(onnx.helper.make_node(kind, names, [next(self._names)], **options))
        return graph.node[-1].output[0]


def _rotation(size: int) -> np.ndarray:
    """The orthonormal Hadamard matrix of this size, which must be a power of two."""
    indices = np.arange(size)
    signs = 1 - 2 * (np.bitwise_count(indices[:, None] & indices) % 2).astype(np.float32)
    return signs / np.float32(size**0.5)
