"""Where a network runs, at what precision, and how its weights get there."""

import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch

from vad.encoders.gpu_use import UnusableGpu, uses_gpu
from vad.errors import InputError, first_line

SHARED_GPU_BATCH_SIZE = 8  # Every CPU worker uses Apple's one GPU, and its memory is theirs.


def best_device() -> str:
    """`cuda`, `mps` or `cpu`, as `using_gpu` allows. Raise UnusableGpu for a GPU that fails."""
    if (wanted := uses_gpu.get()) is False:
        return "cpu"
    if torch.backends.mps.is_available():
        return "mps"
    # Unlike `is_available`, it counts the cards whose driver is too old.
    if wanted or torch.cuda.device_count():
        check_cuda("cuda")
        return "cuda"
    return "cpu"


def check_cuda(device: str | torch.device) -> None:
    """Raise UnusableGpu unless a kernel runs: a card that is too old fails no sooner."""
    try:
        torch.ones(1, device=device).item()
    except (RuntimeError, AssertionError) as error:  # The second is a build without CUDA.
        raise UnusableGpu(
            f"torch {torch.__version__} cannot use the GPU of {socket.gethostname()}: "
            f"{first_line(error).rstrip('.')}; install a driver and a torch that fit the card, or "
            "run on CPUs with --gpus 0 or CUDA_VISIBLE_DEVICES=-1"
        ) from error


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
