"""Brings pictures to a network as square batches of bytes. A GPU decodes and resizes them."""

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
PIXELS_AT_ONCE = 2**25  # A GPU resizes them as floats.


def from_jpegs(jpegs: Sequence[bytes], side: int, device: torch.device) -> torch.Tensor:
    data = [torch.frombuffer(bytearray(jpeg), dtype=torch.uint8) for jpeg in jpegs]
    pictures = decode_jpeg(data, ImageReadMode.RGB, device if device.type == "cuda" else "cpu")
    return _squashed(pictures, side, device)


def from_arrays(arrays: Iterable[np.ndarray], side: int, device: torch.device) -> torch.Tensor:
    return _squashed([torch.from_numpy(array).permute(2, 0, 1) for array in arrays], side, device)


def _squashed(pictures: Sequence[torch.Tensor], side: int, device: torch.device) -> torch.Tensor:
    """A crop would drop a wide picture's sides."""
    by_shape, squashed = defaultdict(list), dict[int, torch.Tensor]()
    for number, picture in enumerate(pictures):
        by_shape[picture.shape].append(number)
    for (_, height, width), numbers in by_shape.items():
        for first in range(0, len(numbers), most := max(1, PIXELS_AT_ONCE // (height * width))):
            pixels = torch.stack([pictures[n] for n in numbers[first : first + most]])
            if device.type == "cuda":  # It cannot resize bytes.
                pixels = pixels if pixels.is_cuda else pixels.pin_memory()
                pixels = pixels.to(device, non_blocking=True).float()
            squashed.update(zip(numbers[first : first + most], resized(pixels, side), strict=True))
    return torch.stack([squashed[number] for number in range(len(pictures))]).to(device)


def resized(pixels: torch.Tensor, side: int) -> torch.Tensor:
    pixels = torch.nn.functional.interpolate(pixels, (side, side), mode="bicubic", antialias=True)
    return pixels.round_().clamp_(0, 255).byte() if pixels.is_floating_point() else pixels


def ahead(
    batches: Iterable[T], prepare: Callable[[T], torch.Tensor], device: torch.device
) -> Iterator[torch.Tensor]:
    """The next batches are prepared, in a thread and on a stream of their own, while the network
    runs on this one."""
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
        if stream is not None:  # Or its memory could be dealt out again while the network reads it.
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
    """Always the same, since torch keeps freed memory apart for each."""
    return torch.cuda.Stream(device)
