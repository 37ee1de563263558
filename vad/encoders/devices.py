"""Where a network runs, at what precision, and how its weights get there."""

import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch

from vad.encoders.gpu_use import UnusableGpu, uses_gpu
from vad.errors import InputError, first_line

SHARED_GPU_BATCH_SIZE = 8  # Every CPU worker uses Apple's one GPU, and its memory is theirs.


def best_device() -> str:
    """The device to run on, `cuda`, `mps` or `cpu`, within what `using_gpu` allows.

    Raise UnusableGpu if there is a GPU that torch cannot run on.
    """
    if (wanted := uses_gpu.get()) is False:
        return "cpu"
    if torch.backends.mps.is_available():
        return "mps"
    # Unlike `is_available`, `device_count` includes the cards whose driver is too old.
    if wanted or torch.cuda.device_count():
        check_cuda("cuda")
        return "cuda"
    return "cpu"


def check_cuda(device: str | torch.device) -> None:
    """Raise UnusableGpu unless a kernel runs. A card that is too old fails only then."""
    try:
        torch.ones(1, device=device).item()
    except (RuntimeError, AssertionError) as error:  # A build without CUDA asserts.
        raise UnusableGpu(
            f"torch {torch.__version__} cannot use the GPU of {socket.gethostname()}: "
            f"{first_line(error).rstrip('.')}; install a driver and a torch that fit the card, or "
            "run on CPUs with --gpus 0 or CUDA_VISIBLE_DEVICES=-1"
        ) from error


def batch_size(device: str, gpu_batch_size: int) -> int:
    """How many frames to encode at once on this device.

    On a CPU, one picture at a time is as fast as a batch, and makes each embedding independent of
    the other pictures.
    """
    return {"cuda": gpu_batch_size, "mps": SHARED_GPU_BATCH_SIZE, "cpu": 1}[device]


def fastest_dtype(device: str) -> torch.dtype:
    if device != "cpu":
        return torch.float16
    # Without these instructions bfloat16 is emulated, and slower than float32.
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


def autocast_dtype(device: str, precision: str) -> torch.dtype:
    """A dtype that is safe for any network: bfloat16 if possible, as some overflow float16."""
    if precision == "float32":
        return torch.float32
    has_bfloat16 = device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if has_bfloat16 else fastest_dtype(device)


@contextmanager
def same_random_weights() -> Iterator[None]:
    """Seed the networks that are built inside it, so that every worker draws the same weights."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        yield


def mismatched_weights(network: torch.nn.Module, state: Mapping[str, torch.Tensor]) -> list[str]:
    """The names of the network's weights that `state` lacks, or has in another shape."""
    return [
        name
        for name, tensor in network.state_dict().items()
        if not name.endswith("num_batches_tracked")
        and getattr(state.get(name), "shape", None) != tensor.shape  # A file may hold non-tensors.
    ]


def load_all_weights(
    network: torch.nn.Module, state: Mapping[str, torch.Tensor], origin: str, model: str
) -> None:
    """Load all of the network's weights from `state`, or raise InputError.

    Extra weights, such as a classifier's, are ignored. No layer is ever left with random ones.
    """
    if names := mismatched_weights(network, state):
        raise InputError(
            f"{origin}: does not fit {model}: {len(names)} weights are missing or of "
            f"another shape, such as {names[0]}"
        )
    network.load_state_dict(state, strict=False)
