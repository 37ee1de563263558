import numpy as np
import pytest
import torch

from tests.support.scenes import crossing
from vad.encoders.x3d import X3d
from vad.errors import InputError

CLIP = np.stack(list(crossing(13, [(0, 13)], (182, 182), 1)))


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """pytorchvideo's model, saved as its real weights are, and what it makes of the clip."""
    from pytorchvideo.models.hub import x3d_s

    torch.manual_seed(0)
    model = x3d_s(pretrained=False)
    pixels = (torch.from_numpy(CLIP).permute(3, 0, 1, 2)[None] / 255 - 0.45) / 0.225
    trunk = torch.nn.Sequential(*model.blocks[:5])
    with torch.no_grad():
        for layer in trunk.modules():
            if isinstance(layer, torch.nn.BatchNorm3d):  # Some start at zero, which hides a branch.
                layer.weight.uniform_(0.5, 1.5)
                layer.bias.normal_(0, 0.2)
                layer.momentum = 1.0
        trunk(pixels)
        expected = trunk.eval()(pixels).mean(dim=(2, 3, 4)).numpy()
    path = tmp_path_factory.mktemp("x3d") / "X3D_S.pyth"
    torch.save({"model_state": model.state_dict(), "epoch": 300}, path)
    return path, expected


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))


def test_its_keys_are_those_of_pytorchvideo_without_the_head(reference):
    from vad.encoders.networks.x3d import X3dNetwork

    keys = torch.load(reference[0])["model_state"]
    assert set(X3dNetwork().state_dict()) == {key for key in keys if not key.startswith("blocks.5")}


@pytest.mark.parametrize("by", ["file", "url"])
def test_it_gives_what_pytorchvideo_gives(reference, by):
    path, expected = reference
    source = {"weights": path.name} if by == "file" else {"url": path.as_uri()}
    vectors = X3d(precision="float32", **source).anchored(path.parent).tower().encode([CLIP])
    assert vectors.shape == (1, 192) and expected.std() > 0.1
    assert vectors == pytest.approx(expected, abs=1e-3)


def test_it_never_falls_back_to_random_weights(reference, tmp_path):
    state = torch.load(reference[0])["model_state"]
    del state["blocks.3.res_blocks.4.branch2.conv_b.weight"]
    torch.save(state, tmp_path / "holed.pyth")
    (tmp_path / "page.html").write_text("<h1>Blocked</h1>")
    for options, cause in [
        ({"url": (tmp_path / "absent").as_uri()}, "could not download .* encoder.name=xclip"),
        ({"url": (tmp_path / "page.html").as_uri()}, "page.html: not a file of weights"),
        ({"weights": "holed.pyth"}, "holed.pyth: does not fit X3D-S: 1 weights are missing"),
        ({"weights": "absent.pyth"}, "absent.pyth: no such file"),
    ]:
        with pytest.raises(InputError, match=cause):
            X3d(**options).anchored(tmp_path).tower()
    assert not list((tmp_path / "cache").rglob("*.pyth"))


def test_random_weights_that_were_asked_for_are_the_same_in_every_worker():
    one, other = (X3d(weights="random").tower().encode([CLIP]) for _ in range(2))
    assert np.array_equal(one, other)
