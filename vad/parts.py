"""The parts that a recipe can name."""

import importlib
import re
from typing import Any, TypeVar

from vad.detectors.base import Detector
from vad.detectors.ensemble import Ensemble
from vad.detectors.fused import Fused
from vad.detectors.neural import BiLstm, ClassHead, MultipleInstance
from vad.detectors.novelty.detector import NoveltyDetector
from vad.detectors.probe import Probe
from vad.detectors.reranked import Reranked
from vad.detectors.svm import Svm
from vad.encoders.base import Encoder
from vad.encoders.cuboids import Flow, Gradients
from vad.encoders.hub import Siglip, Xclip
from vad.encoders.imported import Imported
from vad.encoders.timm_model import Timm
from vad.encoders.x3d import X3d
from vad.errors import first_line
from vad.options import Options
from vad.samplers.dfpicker import DFPicker
from vad.samplers.small_copy import SmallCopy

T = TypeVar("T")

IMPORT_PATH = re.compile(r"(\w+(?:\.\w+)*)[:.](\w+)")


def _by_name(*parts: type[Options]) -> dict[str, type[Options]]:
    return {part.model_fields["name"].default: part for part in parts}


PARTS = {
    "sampler": _by_name(DFPicker, SmallCopy),
    "encoder": _by_name(Siglip, Timm, X3d, Xclip, Flow, Gradients, Imported),
    "detector": _by_name(
        Fused, Reranked, Probe, ClassHead, BiLstm, MultipleInstance, Svm, NoveltyDetector, Ensemble
    ),
}


def part_named(kind: str, name: Any) -> type[Options]:
    """The class of the sampler, encoder or detector. Raise ValueError if there is none."""
    if isinstance(name, str) and name in PARTS[kind]:
        return PARTS[kind][name]
    is_import_path = IMPORT_PATH.fullmatch(str(name))
    if kind == "encoder" and is_import_path:
        return _users_encoder(name)
    if kind == "detector" and is_import_path:
        return import_subclass(name, Detector)
    choices = ", ".join(PARTS[kind])
    if kind != "sampler":
        choices += f" or an import path, as in my_module:My{kind.title()}"
    raise ValueError(f"name should be one of {choices}, not {name!r}")


def import_subclass(path: str, base: type[T]) -> type[T]:
    """The class at an import path, such as `module:Class`. Raise ValueError if there is none."""
    if not (match := IMPORT_PATH.fullmatch(path)):
        raise ValueError(f"name should be an import path, as in my_module:MyClass, not {path!r}")
    module, name = match.groups()
    try:
        found = getattr(importlib.import_module(module), name)
    except Exception as error:  # Whatever the module raises.
        message = f"could not import {module}:{name}: {first_line(error)}"
        if isinstance(error, ModuleNotFoundError) and module.startswith(error.name or ""):
            message += "; install it, or put its folder on PYTHONPATH"
        raise ValueError(message) from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise ValueError(
            f"{module}:{name} should be a subclass of {base.__module__}.{base.__name__}"
        )
    return found


def _users_encoder(path: str) -> type[Encoder]:
    found = import_subclass(path, Encoder)
    if found.tower is Encoder.tower:
        raise ValueError(f"{path} needs a `tower` method")
    return found
