"""Computes the differences of many pairs at once on a torch device.

The results are the same, to the bit, as those of `change.difference_of`.
"""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import torch

from vad.motion import change
from vad.motion.change import Change, Difference, change_between
from vad.motion.pairs import LumaFrame

PAIRS_AT_ONCE = 32  # Each holds a frame at its full size.


def changes_on(device: str, pairs: Iterable[tuple[LumaFrame, LumaFrame]]) -> Iterator[Change]:
    pairs = iter(pairs)
    while batch := list(islice(pairs, PAIRS_AT_ONCE)):
        lumas = np.array([(earlier.luma, later.luma) for earlier, later in batch])
        for pair, difference in zip(batch, differences(lumas, device), strict=True):
            yield change_between(*pair, difference)


def differences(lumas: np.ndarray, device: str) -> list[Difference]:
    """The difference of each pair in `lumas`, which has shape (pairs, 2, height, width).

    Only the differences in which a pixel is over the threshold are copied back from the device.
    """
    pixels = torch.from_numpy(lumas)
    pixels = pixels.pin_memory() if device == "cuda" else pixels
    before, after = pixels.to(device, non_blocking=True).float().split(1, dim=1)
    padded = torch.nn.functional.pad(after - before, (1, 1, 1, 1), "reflect")
    sums = torch.nn.functional.avg_pool2d(padded, 3, stride=1, divisor_override=1)
    signed = (sums[:, 0].double() * (1 / 9)).float()
    ranked = _sorted_sample(signed)
    flicker = (ranked[:, (ranked.shape[1] - 1) // 2] + ranked[:, ranked.shape[1] // 2]) / 2
    levels = (
        signed - flicker.clamp(-change.MAX_CONTRAST, change.MAX_CONTRAST)[:, None, None]
    ).abs()
    quartiles = _sorted_sample(levels)[:, ranked.shape[1] * 3 // 4]
    quartiles_and_peaks = torch.stack([quartiles, levels.amax(dim=(1, 2))]).cpu().numpy()
    contrasts = [change.noise_threshold(quartile) for quartile in quartiles_and_peaks[0]]
    moved = [n for n, peak in enumerate(quartiles_and_peaks[1]) if peak > contrasts[n]]
    fetched = dict(zip(moved, levels[moved].cpu().numpy(), strict=True))
    return [Difference(fetched.get(n), contrast) for n, contrast in enumerate(contrasts)]


def _sorted_sample(values: torch.Tensor) -> torch.Tensor:
    stride = change.NOISE_SAMPLE_STRIDE
    return values[:, ::stride, ::stride].flatten(1).sort().values
