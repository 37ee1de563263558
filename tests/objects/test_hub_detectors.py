"""Hugging Face detection models, very small and with random weights, in ONNX and in torch."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import constants

import vad
from tests.support.objects import colour_detector
from tests.support.scenes import backdrop
from vad.objects.model import ObjectModel
from vad.objects.networks import export_cache
from vad.objects.networks.torch_network import TorchNetwork

CLASSES = {"id2label": {0: "person", 1: "car", 2: "chair"}}
LAYERS = {
    "d_model": 32,
    "encoder_layers": 1,
    "decoder_layers": 2,
    **{f"{half}_attention_heads": 2 for half in ("encoder", "decoder")},
    **{f"{half}_ffn_dim": 32 for half in ("encoder", "decoder")},
    "num_queries": 6,
}
RESNET = {"embedding_size": 8, "hidden_sizes": [8, 8, 8], "depths": [1, 1, 1]}
IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
JPEGS = [
    cv2.imencode(".jpg", backdrop(*size, seed) * np.uint8([1, seed % 2, 1]))[1].tobytes()
    for seed, size in enumerate([(96, 64), (64, 128), (96, 64), (96, 64), (100, 70)])
]


def detr():
    backbone = transformers.ResNetConfig(**RESNET, layer_type="basic")
    return transformers.DetrConfig(backbone_config=backbone, **LAYERS, **CLASSES), IMAGENET


def yolos():
    sizes = {"hidden_size": 128, "intermediate_size": 256, "num_attention_heads": 2}
    config = transformers.YolosConfig(
        **sizes, num_hidden_layers=1, image_size=[64, 64], num_detection_tokens=6, **CLASSES
    )
    return config, IMAGENET


def rt_detr(kind=transformers.RTDetrV2Config):
    backbone = transformers.RTDetrResNetConfig(
        **RESNET, layer_type="basic", out_indices=[1, 2, 3], downsample_in_first_stage=True
    )
    config = kind(
        backbone_config=backbone,
        encoder_in_channels=[8, 8, 8],
        encoder_hidden_dim=32,
        decoder_in_channels=[32, 32, 32],
        initializer_range=0.3,
        **LAYERS,
        **CLASSES,
    )
    return config, {"do_normalize": False, **IMAGENET, "size": {"width": 96, "height": 64}}


def d_fine():
    return rt_detr(transformers.DFineConfig)


def save(folder, family):
    config, preprocessor = family()
    torch.manual_seed(0)
    transformers.AutoModelForObjectDetection.from_config(config).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessor))
    return folder


@pytest.fixture(scope="module")
def tiny_detr(tmp_path_factory):
    return save(tmp_path_factory.mktemp("detr"), detr)


@pytest.fixture(autouse=True)
def assets(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    return tmp_path / "assets"


def in_torch(model):
    return TorchNetwork(*model.hub_files(), "cpu", "float32", batch_size=2)


def outputs(network):
    return np.array([np.hstack([c.probabilities, c.boxes]) for c in network.propose(JPEGS, 2)])


def test_a_model_is_converted_once_and_then_runs_without_torch(tiny_detr, assets, monkeypatch):
    """A real export takes 20 s, so it is left to the slow test below."""
    model, heard, exports = ObjectModel(model=str(tiny_detr)), [], []

    def export(command, **_):
        exports.append(colour_detector(command[-2]))
        return subprocess.CompletedProcess(command, 0)

    with monkeypatch.context() as patch, ThreadPoolExecutor() as pool:
        patch.setattr(export_cache.subprocess, "run", export)
        list(pool.map(model.prepare, [heard.append] * 2))
    assert len(exports) == 1 and f"Converting {tiny_detr} for CPUs" in " ".join(heard)
    assert sorted(path.suffix for path in (assets / "vad").glob("*[!k]")) == [".onnx"]

    code = (
        "import sys; from vad.objects.model import ObjectModel;"
        "from vad.encoders.gpu_use import uses_gpu; uses_gpu.set(False);"
        "ObjectModel(model=sys.argv[1]).prepare(print); print('torch' in sys.modules)"
    )
    environment = os.environ | {"HF_ASSETS_CACHE": str(assets)}
    said = subprocess.check_output([sys.executable, "-c", code, tiny_detr], env=environment)
    assert said.decode().splitlines() == [f"Loading {tiny_detr}", "False"]


@pytest.mark.slow
@pytest.mark.parametrize("family", [detr, yolos, rt_detr, d_fine])
def test_batches_in_torch_agree_with_onnx(tmp_path, family):
    model = ObjectModel(model=str(save(tmp_path / "model", family)), precision="float32")
    network = model.load()
    assert not isinstance(network, TorchNetwork)
    np.testing.assert_allclose(outputs(network), outputs(in_torch(model)), atol=1e-4)
    if family in (detr, yolos):  # The others' tiny layers are not quantised.
        in_int8 = outputs(model.model_copy(update={"precision": "auto"}).load())
        assert 0 < np.abs(in_int8 - outputs(network)).max() < 0.05


@pytest.mark.parametrize(("family", "is_softmax"), [(yolos, True), (rt_detr, False)])
def test_a_model_is_fed_and_read_as_its_own_config_says(tmp_path, family, is_softmax):
    network = in_torch(ObjectModel(model=str(save(tmp_path / "model", family))))
    white = network.config.pixel_values(np.full((128, 160, 3), 255, np.uint8))
    assert white.shape[2:] == ((128, 160) if is_softmax else (64, 96))
    assert white[0, 0, 0, 0] == pytest.approx((1 - 0.485) / 0.229 if is_softmax else 1)
    together = list(network.propose(JPEGS, 1))
    for jpeg, candidates in zip(JPEGS, together, strict=True):
        (alone,) = network.propose([jpeg], 1)
        assert candidates.is_softmax == is_softmax
        np.testing.assert_allclose(alone.boxes, candidates.boxes, atol=1e-4)


def test_a_model_that_cannot_be_exported_runs_in_torch(tiny_detr, assets, tmp_path, monkeypatch):
    """The cache cannot be written either, so the refusal is noted in a temporary folder."""
    exports, heard = [], []

    def refuse(command, **_):
        exports.append(command)
        return subprocess.CompletedProcess(command, export_cache.NOT_EXPORTABLE)

    assets.touch()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(export_cache.subprocess, "run", refuse)
    (model := ObjectModel(model=str(tiny_detr))).prepare(heard.append)
    assert heard[-1].endswith("runs more slowly in torch")
    assert isinstance(model.load(), TorchNetwork) and len(exports) == 1


def test_a_model_that_is_no_detector_gets_one_message(tiny_model, tiny_detr, tmp_path):
    def refusal(folder):
        with pytest.raises(vad.InputError) as caught:
            ObjectModel(model=str(folder)).prepare(print)
        return str(caught.value)

    assert refusal(tmp_path / "detr") == f"objects.model: {tmp_path / 'detr'}: no such folder"
    assert refusal(tiny_model).endswith("it is a SiglipModel, which does not detect objects")
    folder = shutil.copytree(tiny_detr, tmp_path / "detr")
    (folder / "preprocessor_config.json").unlink()
    assert refusal(folder).endswith("it has no preprocessor_config.json")
    (folder / "config.json").write_text("{")
    assert refusal(folder).endswith("its config.json is not a JSON object")


def test_fetch_copies_the_object_model_at_its_pinned_revision(
    tiny, tiny_detr, tmp_path, monkeypatch
):
    snapshot = "models--facebook--detr-resnet-50/snapshots/1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"
    shutil.copytree(tiny_detr, tmp_path / "cache" / snapshot)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    fetched = vad.fetch(tmp_path / "stick", recipe=tiny, settings={"objects": True})
    assert fetched.models == ["facebook/detr-resnet-50"]
    assert (tmp_path / "stick/hub" / snapshot / "preprocessor_config.json").is_file()
