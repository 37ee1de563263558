"""The GPU's code, on the CPU and on a GPU if there is one. It needs only torch, torchvision and
timm: pytest --noconftest tests/devices"""

import io
from types import SimpleNamespace

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from vad.encoders import devices
from vad.encoders.device_pictures import from_arrays, from_jpegs, prefetched, resized
from vad.encoders.network_tower import AutocastTower
from vad.training.augment import augmented

CPU, SIDE = torch.device("cpu"), 64


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return torch.device(request.param)


def picture(seed):
    coarse = np.random.default_rng(seed).integers(0, 256, (5, 7, 3), np.uint8)
    size = [(448, 252), (225, 225), (60, 40)][seed % 3]
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


def jpeg(seed):
    picture(seed).save(file := io.BytesIO(), "JPEG", quality=95)
    return file.getvalue()


def levels_apart(one, other):
    return (one.cpu().float() - other.cpu().float()).abs().mean(dim=(1, 2, 3)).max()


def test_pictures_of_many_sizes_arrive_in_order(device, monkeypatch):
    monkeypatch.setattr("vad.encoders.device_pictures.PIXELS_AT_ONCE", 250_000)
    squashed = [picture(n).resize((SIDE, SIDE), Image.Resampling.BICUBIC) for n in range(10)]
    expected = torch.from_numpy(np.stack(squashed)).permute(0, 3, 1, 2)
    decoded = from_jpegs([jpeg(n) for n in range(10)], SIDE, device)
    copied = from_arrays([np.array(picture(n)) for n in range(10)], SIDE, device)
    assert {(p.device.type, p.dtype) for p in (decoded, copied)} == {(device.type, torch.uint8)}
    assert levels_apart(copied, expected) < 0.5 and levels_apart(decoded, expected) < 6


def test_resizing_floats_as_a_gpu_must_gives_the_same_bytes(device):
    pixels = torch.from_numpy(np.array(picture(0))).permute(2, 0, 1)[None]
    assert levels_apart(resized(pixels.to(device).float(), SIDE), resized(pixels, SIDE)) < 0.5


def test_batches_prepared_ahead_keep_their_order_and_their_errors(device):
    def prepare(number):
        return torch.full((2**20,), 12 // (12 - number) + 100 * number, device=device)

    batches = prefetched(range(20), prepare, device)
    assert [int(next(batches).max()) // 100 for _ in range(12)] == [*range(12)]
    with pytest.raises(ZeroDivisionError):
        next(batches)


@pytest.mark.parametrize("model", ["test_vit", "test_resnet"])
def test_batches_in_half_precision_give_the_vectors_of_single_pictures(device, model, monkeypatch):
    def vectors(device, precision, batch_size, samples):
        monkeypatch.setattr(devices, "best_device", lambda: device.type)
        monkeypatch.setattr(devices, "batch_size", lambda *_: batch_size)
        monkeypatch.setattr(devices, "fastest_dtype", lambda _: torch.bfloat16)
        with devices.same_random_weights():
            network = timm.create_model(model, num_classes=0)
        network.register_forward_pre_hook(lambda _, pixels: pixels[0] / 127.5 - 1)
        options = SimpleNamespace(precision=precision, gpu_batch_size=4, clip_frames=lambda: 1)
        found = AutocastTower(options, 160, network).encode(samples)
        return torch.nn.functional.normalize(torch.from_numpy(found - found.mean(axis=0)))

    exact = vectors(CPU, "float32", 1, [np.array(picture(n)) for n in range(10)])
    quick = vectors(device, "auto", 4, [jpeg(n) for n in range(10)])
    assert (quick @ exact.T).argmax(dim=1).tolist() == [*range(10)]
    assert (quick * exact).sum(dim=1).min() > 0.9


def test_augmenting_on_the_device_flips_and_turns(device):
    pixels = from_jpegs([jpeg(0), jpeg(1)], SIDE, device)
    options = SimpleNamespace(flip=True, rotate_degrees=90, zoom=0.2)
    changed = augmented(pixels, options, np.array([[-1.0, 0, 0], [1, 1, 0]]))
    assert changed.device.type == device.type
    assert levels_apart(changed, torch.stack([pixels[0].flip(2), pixels[1].rot90(1, (1, 2))])) < 0.1


def test_differences_on_the_device_are_the_cpus_to_the_bit(device):
    pytest.importorskip("cv2", reason="the CPU's differences are OpenCV's")
    from vad.motion.change import difference_of
    from vad.motion.device_change import differences

    rng = np.random.default_rng(0)
    noise, flicker = rng.uniform(0, 20, (40, 1, 1, 1)), rng.uniform(-20, 20, (40, 2, 1, 1))
    lumas = (100 + flicker + noise * rng.normal(size=(40, 2, 144, 256))).clip(0, 255)
    lumas[::2, 1, :14, 250:] += 60
    lumas = lumas.clip(0, 255).astype(np.uint8)
    found = differences(lumas, device.type)
    assert {difference.levels is None for difference in found} == {True, False}
    for difference, pair in zip(found, lumas, strict=True):
        expected = difference_of(*pair)
        assert difference.contrast == expected.contrast
        assert np.array_equal(difference.levels, expected.levels)
