"""A small archive and its store, which a test changes as recorders and people do."""

import os
import time
from functools import cache

import vad
from tests.support.scenes import crossing, encode, save

ALERTS = "cameras: {'*': {zones: {all: {alert: always}}}}"
SETTINGS = {
    "encoder.name": "tests.support.own_encoders:Redness",
    "detector.prompts": {
        "anomalous": {"Fighting": ["a brawl"]},
        "normal": ["calm"],
        "needs": {"Fighting": "activity"},
    },
    "objects": False,  # The tests of objects have a tiny detector of their own.
    "events.merge_gap_s": 4,
    "events.pad_s": 1,
}


@cache
def footage(seconds=16, events=((9, 12),), form="mp4", seed=0, **encoding):
    return encode(crossing(seconds, events, (160, 120), 5, seed), form, fps=5, **encoding)


class Archive:
    """Any movement in it is an event, unless a test gives another cameras file."""

    def __init__(self, folder):
        self.folder, self.source, self.store = folder, folder / "nvr", folder / "store"
        self.cameras = ALERTS

    def write(self, name, data=None):
        path = save(self.source / name, footage() if data is None else data)
        self.touch(name)
        return path

    def touch(self, pattern="**/*.*"):
        """Each time to a later date, however coarse the disk's clock."""
        for path in self.source.glob(pattern):
            os.utime(path, ns=(0, time.time_ns()))

    def options(self, settings=None):
        cameras = save(self.folder / "cameras.yaml", self.cameras.encode())
        return {"cameras_file": cameras, "settings": SETTINGS | (settings or {})}

    def scan(self, source=None, settings=None, **options):
        options |= self.options(settings)
        return vad.scan(source or self.source, self.store, timezone="UTC", **options)

    def score(self, settings=None, **options):
        return vad.score(self.store, **options, **self.options(settings))

    def events(self, **options):
        """By file, then by time."""
        return vad.events(self.store, **options).sort_values(["path", "peak_s"], ignore_index=True)

    def query(self, sql):
        return vad.query(self.store, sql)

    def mark_all(self, verdict="real"):
        for event_id in self.events().event_id:
            vad.mark(self.store, event_id, verdict)
        return self.events()
