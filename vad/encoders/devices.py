"""Where a network runs, at what precision, and how stored pictures get there."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch

SHARED_GPU_BATCH_SIZE = 8  # Every CPU worker uses Apple's one GPU, and its memory is theirs.


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def batch_size(device: str, gpu_batch_size: int) -> int:
    """On a CPU one picture at a time is as fast, and its vector depends on no other picture."""
    return {"cuda": gpu_batch_size, "mps": SHARED_GPU_BATCH_SIZE, "cpu": 1}[device]


def fastest_dtype(device: str) -> torch.dtype:
    if device != "cpu":
        return torch.float16
    # Without these instructions bfloat16 is emulated, and slower than float32.
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


def autocast_dtype(device: str, precision: str) -> torch.dtype:
    """For any network: bfloat16 where there is a choice, since some overflow float16."""
    if precision == "float32":
        return torch.float32
    has_bfloat16 = device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if has_bfloat16 else fastest_dtype(device)


def squash(jpegs: Sequence[bytes], side: int) -> torch.Tensor:
    """Square RGB pictures, as bytes. A crop would drop a wide picture's sides."""

    def squashed(jpeg: bytes) -> torch.Tensor:
        picture = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)
        pixels = torch.from_numpy(picture).permute(2, 0, 1)[None]
        return torch.nn.functional.interpolate(pixels, (side, side), mode="bicubic", antialias=True)

    return torch.cat([squashed(jpeg) for jpeg in jpegs])
