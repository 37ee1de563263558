"""The choice of device. Where torch must see a GPU, its answer is faked: CI has none."""

import pytest
import torch

import vad
from tests.support.scenes import clip
from vad.encoders.gpu_use import UnusableGpu, using_gpu
from vad.encoders.hub import Siglip
from vad.encoders.timm_model import Timm
from vad.pipeline.scaling import ScalingRequest

RESNET = Timm(model="test_resnet", weights="random")
without_gpu = pytest.mark.skipif(
    torch.cuda.is_available() or torch.backends.mps.is_available(), reason="a GPU works here"
)


@pytest.fixture
def old_card(monkeypatch):
    """A GPU that torch counts, and cannot run on."""
    monkeypatch.setattr("vad.encoders.base.GPU_DRIVERS", [__file__])
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)


def test_the_cpu_can_be_chosen_over_any_gpu(old_card, tiny_model, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    with using_gpu(False):
        assert RESNET.tower().device.type == "cpu"
        assert type(Siglip(model=str(tiny_model)).tower()).__name__ == "SiglipInt8Tower"
    assert not ScalingRequest(gpus=0).on_this_machine().has_gpus


@without_gpu
def test_a_gpu_that_torch_cannot_use_is_an_error(old_card):
    for use in (RESNET.tower, ScalingRequest().on_this_machine):
        with pytest.raises(UnusableGpu, match=r"cannot use the GPU of .* --gpus 0"):
            use()


@without_gpu
def test_a_worker_that_was_given_a_gpu_never_falls_to_its_cpu(tiny_model):
    with using_gpu(True), pytest.raises(UnusableGpu):
        Siglip(model=str(tiny_model)).tower()


@without_gpu
def test_a_machine_with_no_gpu_refuses_to_encode_on_one(tiny, on_ray, tmp_path, monkeypatch):
    monkeypatch.setattr("vad.pipeline.ray_executor.will_start_ray", lambda: True)
    with pytest.raises(vad.InputError, match="--gpus 1: this machine has no GPU that torch can"):
        vad.scan(clip(tmp_path / "gate.mp4", 1, []), tmp_path / "store", recipe=tiny, gpus=1)
