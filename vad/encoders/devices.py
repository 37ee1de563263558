"""Where a network runs, at what precision, and how its weights get there."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch

from vad.errors import InputError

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


@contextmanager
def same_random_weights() -> Iterator[None]:
    """Where random weights were asked for, every worker must draw the same."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        yield


def misfits(network: torch.nn.Module, state: Mapping[str, torch.Tensor]) -> list[str]:
    return [
        name
        for name, tensor in network.state_dict().items()
        if not name.endswith("num_batches_tracked")
        and getattr(state.get(name), "shape", None) != tensor.shape
    ]


def load_whole(
    network: torch.nn.Module, state: Mapping[str, torch.Tensor], origin: str, model: str
) -> None:
    """A classifier in `state` is ignored, but no layer is ever left with random weights."""
    if names := misfits(network, state):
        raise InputError(
            f"{origin}: does not fit {model}: {len(names)} weights are missing or of "
            f"another shape, such as {names[0]}"
        )
    network.load_state_dict(state, strict=False)
