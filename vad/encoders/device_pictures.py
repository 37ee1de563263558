"""Decodes and resizes pictures into uint8 batches for a network, on its GPU if it has one."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numpy as np
import torch
from torchvision.io import ImageReadMode, decode_jpeg

T = TypeVar("T")

BATCHES_AHEAD = 2
PIXELS_AT_ONCE = 2**25  # It limits memory, since a GPU resizes pixels as floats.


def from_jpegs(jpegs: Sequence[bytes], side: int, device: torch.device) -> torch.Tensor:
    """A uint8 batch of shape (pictures, RGB, side, side) on the device."""
    data = [torch.frombuffer(bytearray(jpeg), dtype=torch.uint8) for jpeg in jpegs]
    pictures = decode_jpeg(data, ImageReadMode.RGB, device if device.type == "cuda" else "cpu")
    return _square_batch(pictures, side, device)


def from_arrays(arrays: Iterable[np.ndarray], side: int, device: torch.device) -> torch.Tensor:
    """The same batch as `from_jpegs` gives, from arrays of shape (height, width, RGB)."""
    return _square_batch(
        [torch.from_numpy(array).permute(2, 0, 1) for array in arrays], side, device
    )


def _square_batch(
    pictures: Sequence[torch.Tensor], side: int, device: torch.device
) -> torch.Tensor:
    """Resize each picture to a square, since a crop would drop a wide picture's sides."""
    by_shape, squares = defaultdict(list), dict[int, torch.Tensor]()
    for number, picture in enumerate(pictures):
        by_shape[picture.shape].append(number)
    for (_, height, width), numbers in by_shape.items():
        group_size = max(1, PIXELS_AT_ONCE // (height * width))
        for first in range(0, len(numbers), group_size):
            pixels = torch.stack([pictures[n] for n in numbers[first : first + group_size]])
            if device.type == "cuda":  # CUDA cannot resize uint8.
                pixels = pixels if pixels.is_cuda else pixels.pin_memory()
                pixels = pixels.to(device, non_blocking=True).float()
            squares.update(
                zip(numbers[first : first + group_size], resized(pixels, side), strict=True)
            )
    return torch.stack([squares[number] for number in range(len(pictures))]).to(device)


def resized(pixels: torch.Tensor, side: int) -> torch.Tensor:
    pixels = torch.nn.functional.interpolate(pixels, (side, side), mode="bicubic", antialias=True)
    return pixels.round_().clamp_(0, 255).byte() if pixels.is_floating_point() else pixels


def prefetched(
    batches: Iterable[T], prepare: Callable[[T], torch.Tensor], device: torch.device
) -> Iterator[torch.Tensor]:
    """Yield `prepare(batch)` for each batch, preparing the next few while the network runs.

    They are prepared in another thread and, on a GPU, on a CUDA stream of their own.
    """
    stream = _side_stream(device) if device.type == "cuda" else None

    def prepared(batch: T) -> torch.Tensor:
        if stream is None:
            return prepare(batch)
        with torch.cuda.stream(stream):
            pixels = prepare(batch)
        stream.synchronize()
        return pixels

    def taken(future: Future[torch.Tensor]) -> torch.Tensor:
        pixels = future.result()
        if stream is not None:
            # Otherwise torch could reuse the batch's memory while the network still reads it.
            pixels.record_stream(torch.cuda.current_stream(device))
        return pixels

    waiting: deque[Future[torch.Tensor]] = deque()
    with ThreadPoolExecutor(1) as thread:
        for batch in batches:
            waiting.append(thread.submit(prepared, batch))
            if len(waiting) > BATCHES_AHEAD:
                yield taken(waiting.popleft())
        while waiting:
            yield taken(waiting.popleft())


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """The one stream for preparing batches. Torch pools freed memory for each stream apart."""
    return torch.cuda.Stream(device)
