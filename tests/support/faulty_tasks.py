"""Tasks for the decoder's process that go wrong as FFmpeg can, or as our own code can."""

import ctypes
import os
import sys
import threading
import time

import av

from vad.samplers.dfpicker import DFPicker


def crash(heartbeat=None):
    os.kill(os.getpid(), 11)


def crash_once(marker, heartbeat):
    if not marker.exists():
        marker.touch()
        crash()
    return "done"


def hang(info, heartbeat):
    heartbeat.open(info, 1024)
    time.sleep(600)


def hang_holding_the_interpreter(heartbeat):
    ctypes.PyDLL(None).sleep(600)


def plod(info, heartbeat):
    heartbeat.open(info, 1024)
    for _ in range(15):
        time.sleep(0.2)
        heartbeat.count_packet()
    return "done"


def process_id(heartbeat):
    return os.getpid()


def pass_an_unknown_argument(heartbeat):
    av.open("a.mp4", no_such_argument=1)


def misuse_an_encoder(heartbeat):
    av.CodecContext.create("libx264", "w").open()  # It has no picture format.


def fail_in_a_thread(heartbeat):
    threading.Thread(target=lambda: 1 / 0).start()
    time.sleep(600)


def return_what_cannot_be_pickled(heartbeat):
    return bytes(2**20), threading.Lock()


class CannotBeUnpickled:
    def __reduce__(self):
        return int, ("no number",)


def return_what_cannot_be_unpickled(heartbeat):
    return CannotBeUnpickled()


def leave(heartbeat):
    sys.exit(1)


def leave_without_a_word(heartbeat):
    os._exit(1)


class HasABug(DFPicker):
    def pick(self, pairs):
        raise TypeError("a slip of ours")


class CrashesOnTheBox(DFPicker):
    def pick(self, pairs):
        return super().pick(crash() if pair.motion else pair for pair in pairs)
