"""A bucket that is scanned while things go wrong."""

import os
import subprocess
import uuid
from contextlib import contextmanager, suppress

import psutil

import vad
from tests.support.scenes import clip
from tests.support.tools import assert_same_rows, command

CAMERAS = "gate", "yard"
SETTINGS = {"chunk_s": 60, "sensitivity": 0.8}


def name_of(camera, number):
    return f"{camera}/20260314_22{5 * number:02}00.mp4"


def make_archive(folder):
    """The first file of each camera is split. The box crosses low as a habit, and once high, so
    later files' scores rest on the earlier ones."""
    for seed, camera in enumerate(CAMERAS):
        habit = [(start, start + 4) for start in range(5, 100, 20)]
        clip(folder / name_of(camera, 0), 100, habit, seed=seed, lane=0.7)
        clip(folder / name_of(camera, 1), 15, [(5, 9)], seed=seed, lane=0.7)
        clip(folder / name_of(camera, 2), 15, [(5, 9)], seed=seed, lane=0.2)
    return folder


class Night:
    def __init__(self, s3, recipe):
        self._s3, self._recipe, self.bucket = s3, recipe, f"night-{uuid.uuid4().hex[:8]}"
        s3.create_bucket(Bucket=self.bucket)
        self.source, self.store = (f"s3://{self.bucket}/{name}" for name in ("site", "store"))

    def with_footage(self, folder):
        for path in folder.rglob("*.mp4"):
            self.upload(path.relative_to(folder).as_posix(), path)
        return self

    def upload(self, name, path):
        self._s3.upload_file(str(path), self.bucket, f"site/{name}")

    def delete(self, name):
        self._s3.delete_object(Bucket=self.bucket, Key=f"site/{name}")

    def has(self, folder):
        return "Contents" in self._s3.list_objects_v2(Bucket=self.bucket, Prefix=f"store/{folder}/")

    def scan(self, **options):
        """On the Ray of the tests."""
        options = {"recipe": self._recipe, "settings": SETTINGS, "timezone": "UTC"} | options
        return vad.scan(self.source, self.store, **options)

    @property
    def arguments(self):
        return [
            self.source,
            self.store,
            f"--recipe={self._recipe}",
            *(f"--set={key}={value}" for key, value in SETTINGS.items()),
            "--timezone=UTC",
        ]

    def started(self, *more, **options):
        return running(command("scan", *self.arguments, *more), **options)

    def assert_equals(self, store):
        assert_same_rows(store, self.store, ignoring=["uri"])


@contextmanager
def running(arguments, **options):
    """In a session of its own, by which all that it started is found and ended afterwards."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    process = psutil.Popen(arguments, start_new_session=True, **pipes | options)
    try:
        yield process
    finally:
        for member in family_of(process):
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


def family_of(process):
    members = []
    for other in psutil.process_iter():
        with suppress(ProcessLookupError):
            members += [other] * (os.getsid(other.pid) == process.pid)
    return members


def read_until(process, words):
    lines = []
    while not (lines and words in lines[-1]):
        lines.append(process.stdout.readline())
        assert lines[-1], "".join(lines)
    return "".join(lines)
