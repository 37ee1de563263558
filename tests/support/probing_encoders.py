"""Encoders that tell where they ran, or that go wrong in a worker."""

import os
import sys

from vad.encoders.base import Encoder
from vad.encoders.gpu_use import uses_gpu
from vad.errors import VadError


class Placed(Encoder):
    """Its vector says whether it was told to use a GPU, and whether it could see one."""

    takes_gpu: bool = True

    def can_use_gpu(self):
        return self.takes_gpu

    def tower(self):
        return _Constant([uses_gpu.get() is not False, os.getenv("CUDA_VISIBLE_DEVICES") != "-1"])


class _Constant:
    def __init__(self, vector):
        self._vector = vector

    def encode(self, pictures):
        return [self._vector] * len(pictures)


class Faulty(Encoder):
    is_bug: bool = True

    def tower(self):
        return self

    def encode(self, pictures):
        if self.is_bug:
            return sys.no_such_attribute
        raise VadError("the lens cap is on")
