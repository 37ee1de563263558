"""Exports a Hugging Face detection model to ONNX, and quantises it.

`export_cache` runs this module as a program, so that the memory that it takes is given back.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import torch

from vad.errors import first_line
from vad.objects.networks.config import NetworkConfig, read_settings
from vad.objects.networks.export_cache import NOT_EXPORTABLE
from vad.objects.networks.onnx_network import OUTPUTS, TRIAL_PICTURE, OnnxNetwork
from vad.objects.networks.torch_network import LogitsAndBoxes

INPUT = "pixel_values"
BACKBONE_OPERATORS = ("Conv", "Relu", "MaxPool", "Add")
LEAST_LAYER_WIDTH = 128
TOLERANCE = 0.005


def export(network: LogitsAndBoxes, config: NetworkConfig, file: Path) -> None:
    """Write the network in float32. It takes any size of picture, unless the model has one size."""
    any_size = ({2: torch.export.Dim.DYNAMIC, 3: torch.export.Dim.DYNAMIC},)
    torch.onnx.export(
        network,
        (torch.from_numpy(config.pixel_values(TRIAL_PICTURE)),),
        file,
        input_names=[INPUT],
        output_names=OUTPUTS,
        dynamic_shapes=None if config.size else any_size,
        external_data=False,
        verbose=False,
    )


def agrees(network: LogitsAndBoxes, file: Path, settings: dict[str, Any]) -> bool:
    """Whether the export gives the network's output on a picture of another size.

    An export can have the first size built into it, or an operator that differs from torch's.
    """
    picture = next(_calibration_pictures())
    try:
        exported = OnnxNetwork(file, settings)
        found = exported.run(picture)
    except MemoryError:
        raise
    except Exception:  # ONNX Runtime's errors have no base class of their own.
        return False
    with torch.inference_mode():
        logits, boxes = network(torch.from_numpy(exported.config.pixel_values(picture)))
    wanted = exported.from_logits(logits[0].numpy(), boxes[0].numpy())
    # Sorted, because queries of almost equal scores may change places.
    pairs = (found.probabilities, wanted.probabilities), (found.boxes, wanted.boxes)
    return all(np.abs(np.sort(a, 0) - np.sort(b, 0)).mean(0).max() < TOLERANCE for a, b in pairs)


def quantise(file: Path, config: NetworkConfig, with_backbone: bool) -> None:
    """Rewrite the file with int8 feed-forward layers and, if asked, an int8 ResNet backbone."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from onnxruntime import quantization

    # Without `reduce_range`, sums overflow on CPUs that lack VNNI.
    options = {"per_channel": True, "reduce_range": True}
    if with_backbone:
        # This folds batch normalisation into the convolutions, so that nothing leaves int8.
        quantization.quant_pre_process(file, file, skip_symbolic_shape=True)
        feeds = ({INPUT: config.pixel_values(picture)} for picture in _calibration_pictures())

        class Reader(quantization.CalibrationDataReader):
            def get_next(self) -> dict[str, np.ndarray] | None:
                return next(feeds, None)

        quantization.quantize_static(
            file,
            file,
            Reader(),
            op_types_to_quantize=BACKBONE_OPERATORS,
            nodes_to_quantize=_backbone_nodes(onnx.load(file).graph),
            activation_type=quantization.QuantType.QUInt8,
            **options,
        )
    if nodes := _feed_forward_nodes(onnx.load(file).graph):
        quantization.quantize_dynamic(file, file, ["MatMul"], nodes_to_quantize=nodes, **options)


def _feed_forward_nodes(graph: onnx.GraphProto) -> list[str]:
    """The names of the matrix products that widen or narrow a transformer's vectors.

    Attention and the heads take little time, and in int8 they lose one detection in ten.
    """
    shapes = {weights.name: sorted(weights.dims) for weights in graph.initializer}
    names = []
    for node in graph.node:
        if node.op_type == "MatMul" and len(shape := shapes.get(node.input[1], [])) == 2:
            narrow, wide = shape
            if LEAST_LAYER_WIDTH <= narrow < wide and wide % narrow == 0:
                names.append(node.name)
    return names


def _backbone_nodes(graph: onnx.GraphProto) -> list[str]:
    """The names of the nodes from the picture up to the first that is no part of a ResNet."""
    reached, names = {INPUT}, []
    for node in graph.node:
        if node.op_type in BACKBONE_OPERATORS and reached.intersection(node.input):
            reached.update(node.output)
            names.append(node.name)
    return names


def _calibration_pictures() -> Iterator[np.ndarray]:
    """The photographs that come with scikit-learn: whole and in part, in colour, grey and dark."""
    from sklearn.datasets import load_sample_images

    for photograph in load_sample_images().images:
        whole = cv2.resize(photograph, (384, 256), interpolation=cv2.INTER_AREA)
        grey = cv2.cvtColor(cv2.cvtColor(whole, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        yield from (whole, photograph[100:324, 200:424], grey, grey // 4)


def main(folder: Path, file: Path, precision: str) -> int:
    """Write the file. On failure, print the cause and return an exit status."""
    settings = read_settings(folder)
    config = NetworkConfig.parse(settings)
    try:
        network = LogitsAndBoxes(folder)
    except Exception as error:
        print(first_line(error))
        return 1
    try:
        export(network, config, file)
    except torch.onnx.OnnxExporterError:
        return NOT_EXPORTABLE
    if not agrees(network, file, settings):
        return NOT_EXPORTABLE
    if precision == "auto":
        # Only DETR's backbone is known to keep its accuracy in int8.
        quantise(file, config, with_backbone=settings.get("model_type") == "detr")
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]))
