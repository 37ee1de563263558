"""Times encoding, fine-tuning and detection from stored JPEGs, against tensors on the device.

    python -m benchmarks.gpu [--models vit_base_patch16_siglip_224 resnet50] [--frames 4096]
        [--objects facebook/detr-resnet-50]

The encoders' weights are random, and need only torch, torchvision and timm. The object model is
downloaded; `--objects` with no name leaves it out. It runs on a CPU too.
"""

import argparse
import io
import time
from collections.abc import Callable, Iterable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image

from vad.encoders import devices
from vad.encoders.device_pictures import from_jpegs, prefetched
from vad.encoders.network_tower import AutocastTower
from vad.training.augment import augmented

SIDE, CHUNK_FRAMES, RUNS = 224, 120, 3
OBJECT_SIZES, PICTURES_PER_CALL = [(512, 288), (224, 224), (320, 320)], 320
AUGMENT: Any = SimpleNamespace(flip=True, rotate_degrees=10, zoom=0.1)
DEVICE = torch.device(devices.best_device())


class Scaled(torch.nn.Module):
    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return pixels.float() / 127.5 - 1


def stored_jpegs(count: int, size: tuple[int, int] = (448, 252)) -> list[bytes]:
    """Random JPEGs with the dimensions that a scan stores, and about as many bytes."""
    rng, jpegs = np.random.default_rng(0), []
    for _ in range(min(count, 64)):
        coarse = Image.fromarray(rng.integers(0, 256, (40, 72, 3), np.uint8))
        coarse.resize(size).save(file := io.BytesIO(), "JPEG", quality=95)
        jpegs.append(file.getvalue())
    return [jpegs[number % len(jpegs)] for number in range(count)]


def in_batches(jpegs: list[bytes], size: int) -> list[list[bytes]]:
    return [jpegs[first : first + size] for first in range(0, len(jpegs), size)]


def compare(what: str, frames: int, stored: Callable[[], Any], resident: Callable[[], Any]) -> None:
    """Time both functions in turn, and print each one's best rate.

    The best run is taken because the first runs spend time choosing kernels.
    """
    seconds = np.zeros((RUNS, 2))
    for run, side in np.ndindex(seconds.shape):
        started = time.perf_counter()
        (stored, resident)[side]()
        seconds[run, side] = time.perf_counter() - started
    rate, best = frames / seconds.min(axis=0)
    print(
        f"  {what}: {rate:,.1f} frames a second from JPEGs and {best:,.1f} from tensors on the "
        f"device, a ratio of {rate / best:.2f}",
        flush=True,
    )


def encoding(network: torch.nn.Module, jpegs: list[bytes], batch_size: int) -> None:
    """Time encoding, one chunk at a time as in a scan."""
    options: Any = SimpleNamespace(
        precision="auto", gpu_batch_size=batch_size, clip_frames=lambda: 1
    )
    tower, size = AutocastTower(options, SIDE, network), devices.batch_size(DEVICE.type, batch_size)
    resident = [from_jpegs(batch, SIDE, DEVICE) for batch in in_batches(jpegs, size)]
    compare(
        "encoding",
        len(jpegs),
        lambda: [tower.encode(chunk) for chunk in in_batches(jpegs, CHUNK_FRAMES)],
        torch.inference_mode()(lambda: torch.cat(list(map(tower.forward, resident))).cpu()),
    )


def fine_tuning(network: torch.nn.Module, jpegs: list[bytes], batch_size: int) -> None:
    """Time a plain training step, fed by the training loop's own decoding and augmentation."""
    optimiser, rng = torch.optim.AdamW(network.train().parameters()), np.random.default_rng(0)
    dtype, batches = devices.autocast_dtype(DEVICE.type, "auto"), in_batches(jpegs, batch_size)
    decode = partial(from_jpegs, side=SIDE, device=DEVICE)
    resident = list(map(decode, batches))

    def train(batches: Iterable[torch.Tensor]) -> None:
        for pixels in batches:
            with torch.autocast(DEVICE.type, dtype, enabled=dtype != torch.float32):
                loss = network(pixels).float().square().mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            loss.item()

    def from_stored() -> None:
        decoded = prefetched(batches, decode, DEVICE)
        train(augmented(p, AUGMENT, rng.uniform(-1, 1, (len(p), 3))) for p in decoded)

    compare("fine-tuning", len(jpegs), from_stored, lambda: train(resident))


def detection(name: str, count: int) -> None:
    """Time an object model on whole frames and crops, a few chunks at a time as in a scan."""
    from vad.objects.model import ObjectModel
    from vad.objects.networks.torch_network import TorchNetwork
    from vad.samplers.dfpicker import from_jpeg

    model = ObjectModel(model=name)
    network = TorchNetwork.on_best_device(*model.hub_files(), model.precision, model.gpu_batch_size)
    by_size = [stored_jpegs(max(1, count // len(OBJECT_SIZES)), size) for size in OBJECT_SIZES]
    jpegs = [jpeg for group in zip(*by_size, strict=True) for jpeg in group]
    size = devices.batch_size(DEVICE.type, model.gpu_batch_size)
    resident = [
        torch.from_numpy(np.stack([network.config.resized(from_jpeg(j)) for j in batch])).to(DEVICE)
        for own in by_size
        for batch in in_batches(own, size)
    ]
    compare(
        "detection",
        len(jpegs),
        lambda: [network.detect(chunks) for chunks in in_batches(jpegs, PICTURES_PER_CALL)],
        lambda: list(map(network.forward, resident)),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", nargs="*", default=["vit_base_patch16_siglip_224", "resnet50"])
    parser.add_argument("--frames", type=int, default=4096 if DEVICE.type == "cuda" else 16)
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--objects", nargs="*", default=["facebook/detr-resnet-50"])
    arguments = parser.parse_args()
    jpegs = stored_jpegs(arguments.frames)
    print(torch.cuda.get_device_name() if DEVICE.type == "cuda" else f"No GPU: {DEVICE.type}")
    for model in arguments.models:
        print(model)
        network = torch.nn.Sequential(Scaled(), timm.create_model(model, num_classes=0))
        encoding(network, jpegs, arguments.batch_size)
        fine_tuning(network, jpegs, arguments.batch_size)
    for model in arguments.objects:
        print(model)
        detection(model, arguments.frames)


if __name__ == "__main__":
    main()
