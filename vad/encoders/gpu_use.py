"""Whether the networks that are being loaded go on a GPU. Nothing here imports torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from vad.errors import VadError

# Hides GPUs from networks that choose their own device. On Windows an empty value would unset it.
HIDDEN_GPUS = {"CUDA_VISIBLE_DEVICES": "-1"}
# This is not an argument of `tower`, because users' encoders define that method with no arguments.
uses_gpu: ContextVar[bool | None] = ContextVar("uses_gpu", default=None)


class UnusableGpu(VadError):
    """A GPU is there, or was asked for, and torch cannot run on it."""


@contextmanager
def using_gpu(wanted: bool) -> Iterator[None]:
    """Make the networks that are loaded inside it use a GPU, or else the CPU.

    If a GPU is wanted and none works, loading fails. Outside it, networks take any GPU there is.
    """
    token = uses_gpu.set(wanted)
    try:
        yield
    finally:
        uses_gpu.reset(token)
