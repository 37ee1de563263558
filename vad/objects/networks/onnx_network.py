"""Runs an object model's ONNX file on CPUs, without torch."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from vad.objects.networks.base import Candidates, ObjectNetwork
from vad.objects.networks.config import NetworkConfig
from vad.samplers.dfpicker import from_jpeg
from vad.threads import map_in_threads

OUTPUTS = ["logits", "pred_boxes"]
METADATA_KEYS = {
    "names": "id2label",  # As YOLO's exporters call it.
    **{key: key for key in ("id2label", "image_mean", "image_std")},
}
INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
TRIAL_PICTURE = np.full((256, 320, 3), 128, np.uint8)


class OnnxNetwork(ObjectNetwork):
    """Reads the output of Hugging Face's detectors, and that of YOLO since version 8."""

    def __init__(self, file: Path, settings: Mapping[str, Any]) -> None:
        """Load the file and try it on a picture. Its own metadata overrides `settings`."""
        self._session = _session(file)
        self._input, *self._masks = self._session.get_inputs()
        shape, outputs = self._input.shape, [output.name for output in self._session.get_outputs()]
        if len(shape) != 4 or self._input.type not in INPUT_TYPES or _fixed(shape[1], 3) != 3:
            raise ValueError("its input is not of floats with shape (batch, 3, height, width)")
        if others := [mask.name for mask in self._masks if mask.name != "pixel_mask"]:
            raise ValueError(f"it needs the input {others[0]!r} besides the picture")
        self._gives_logits = set(OUTPUTS) <= set(outputs)
        if not self._gives_logits and len(outputs) > 1:
            raise ValueError(f"its outputs are {', '.join(outputs)}, not logits and pred_boxes")
        metadata = self._session.get_modelmeta().custom_metadata_map
        own = {
            key: yaml.safe_load(metadata[name])
            for name, key in METADATA_KEYS.items()
            if name in metadata
        }
        config = NetworkConfig.parse({**settings, **own})
        if isinstance(shape[2], int) and isinstance(shape[3], int):
            config = replace(config, size=(shape[3], shape[2]))
        super().__init__(config)
        self.run(TRIAL_PICTURE)

    def propose(self, jpegs: Sequence[bytes], threads: int) -> Iterable[Candidates]:
        # One picture at a time is as fast as a batch, and no picture then affects another's result.
        return map_in_threads(lambda jpeg: self.run(from_jpeg(jpeg)), jpegs, threads)

    def run(self, picture: np.ndarray) -> Candidates:
        """The model's output for one RGB picture."""
        pixels = self.config.pixel_values(picture)
        feed = {self._input.name: pixels.astype(INPUT_TYPES[self._input.type], copy=False)}
        height, width = pixels.shape[2:]
        for mask in self._masks:
            sides = map(_fixed, mask.shape[1:], (height, width))
            feed[mask.name] = np.ones((1, *sides), np.int64)
        if self._gives_logits:
            logits, boxes = self._session.run(OUTPUTS, feed)
            return self.from_logits(logits[0], boxes[0])
        (output,) = self._session.run(None, feed)
        if output.ndim != 3 or output.shape[1] != 4 + self._class_count:
            raise ValueError(
                f"its output has shape {output.shape}, not (1, {4 + self._class_count}, boxes)"
            )
        rows = output[0].T.astype(np.float32)
        return Candidates(rows[:, :4] / (width, height, width, height), rows[:, 4:], False)


def _fixed(side: int | str | None, otherwise: int) -> int:
    """A dimension of an input, which is a name or None if it may vary."""
    return side if isinstance(side, int) else otherwise


def _session(file: Path) -> Any:
    # ONNX Runtime would send telemetry from the moment that it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Pictures run side by side instead.
    options.enable_mem_pattern = False  # It would keep a plan for every size of picture.
    options.log_severity_level = 4  # Its errors are raised too.
    errors = onnxruntime.capi.onnxruntime_pybind11_state
    try:
        return onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    except (errors.InvalidProtobuf, errors.InvalidArgument) as error:
        if "protobuf" not in str(error).lower():
            raise
        raise ValueError("it is not an ONNX file") from error
