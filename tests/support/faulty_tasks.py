"""Tasks for the decoder's process that go wrong as FFmpeg can."""

import ctypes
import os
import time

from vad.samplers.dfpicker import DFPicker


def crash(pulse=None):
    os.kill(os.getpid(), 11)


def crash_once(marker, pulse):
    if not marker.exists():
        marker.touch()
        crash()
    return "done"


def hang(info, pulse):
    pulse.open(info, 1024)
    time.sleep(600)


def hang_holding_the_interpreter(pulse):
    ctypes.PyDLL(None).sleep(600)


def plod(info, pulse):
    pulse.open(info, 1024)
    for _ in range(15):
        time.sleep(0.2)
        pulse.count_packet()
    return "done"


def process_id(pulse):
    return os.getpid()


class CrashesOnTheBox(DFPicker):
    def pick(self, pairs):
        return super().pick(crash() if pair.motion else pair for pair in pairs)
