import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from vad.detectors.fitting.options import Augment, Training
from vad.detectors.neural import ClassHead
from vad.encoders.networks.backbone import Backbone
from vad.encoders.timm_model import Timm
from vad.errors import InputError
from vad.training.augment import augmented
from vad.training.classifier import Classifier

PIXELS = torch.randint(256, (2, 3, 64, 64), generator=torch.Generator().manual_seed(0)).byte()


def tiny(model, weights="random"):
    return Timm(model=model, weights=str(weights), size=64)


@pytest.mark.parametrize("model", ["test_resnet", "test_vit", "test_convnext", "test_mambaout"])
def test_any_kind_of_timm_model_gives_vectors_and_every_weight_a_gradient(model):
    backbone = Backbone(tiny(model))
    vectors = backbone(PIXELS)
    assert vectors.shape == (2, backbone.network.num_features)
    vectors.sum().backward()
    assert all(p.grad is not None for p in backbone.parameters() if p.requires_grad)


@pytest.mark.parametrize("name", ["w.safetensors", "w.pth"])
def test_a_weights_file_is_used_and_one_that_does_not_fit_is_refused(tmp_path, name):
    state = timm.create_model("test_vit").state_dict()  # At another size, and with a classifier.
    (save_file if name.endswith("s") else torch.save)(state, tmp_path / name)
    loaded = Backbone(tiny("test_vit", name).anchored(tmp_path)).network.state_dict()
    assert torch.equal(loaded["blocks.0.attn.qkv.weight"], state["blocks.0.attn.qkv.weight"])
    with pytest.raises(InputError, match=f"{name}: does not fit test_resnet"):
        Backbone(tiny("test_resnet", name).anchored(tmp_path))


@pytest.mark.parametrize(
    ("encoder", "message"),
    [(tiny("resnet51x"), "could not load resnet51x"), (tiny("test_vit", "w.pth"), "no such file")],
)
def test_there_is_no_falling_back_to_random_weights(encoder, message):
    with pytest.raises(InputError, match=message):
        Backbone(encoder)


@pytest.mark.parametrize(
    ("options", "changed"),
    [
        ({}, {"conv1.0.weight", "layer4.0.conv1.weight"}),
        ({"frozen_layers": 2}, {"layer4.0.conv1.weight"}),
        ({"frozen_layers": "all", "batch_norm": "train"}, set()),
        ({"batch_norm": "train"}, {"conv1.0.weight", "layer4.0.conv1.weight", "bn1.running_mean"}),
    ],
)
def test_what_is_frozen_does_not_change(options, changed):
    model = Classifier(tiny("test_resnet"), ClassHead(classes=("normal", "a")), Training(**options))
    watched = ["conv1.0.weight", "layer4.0.conv1.weight", "bn1.running_mean"]
    network, optimiser = model.backbone.network, model.optimiser()
    before = {name: network.state_dict()[name].clone() for name in watched}
    model.train()(PIXELS).sum().backward()
    optimiser.step()
    assert {n for n in watched if not torch.equal(before[n], network.state_dict()[n])} == changed


def test_augmentation_flips_and_turns():
    draws = np.array([[-1, 0, 0], [1, 1, 0]])
    changed = augmented(PIXELS, Augment(rotate_degrees=90), draws)
    assert torch.allclose(changed[0], PIXELS[0].flip(2).float(), atol=0.01)
    assert torch.allclose(changed[1], PIXELS[1].rot90(1, (1, 2)).float(), atol=0.01)
