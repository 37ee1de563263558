"""Whether the networks that are being loaded go on a GPU. Nothing here imports torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from vad.errors import VadError

# For networks that choose their own device. On Windows an empty value would unset it.
HIDDEN_GPUS = {"CUDA_VISIBLE_DEVICES": "-1"}
# Not an argument of `tower`, since users' encoders define that with none.
uses_gpu: ContextVar[bool | None] = ContextVar("uses_gpu", default=None)


class UnusableGpu(VadError):
    """A GPU is there, or was asked for, and torch cannot run on it."""


@contextmanager
def using_gpu(wanted: bool) -> Iterator[None]:
    """Load networks on a GPU without fail, or on the CPU. Outside it they take any GPU there is."""
    token = uses_gpu.set(wanted)
    try:
        yield
    finally:
        uses_gpu.reset(token)
