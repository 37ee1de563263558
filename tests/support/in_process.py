"""Runs a scan's work in the test's own process, for tests that scan many times."""

import pickle

from vad.pipeline.workers import Workers


def without_ray(monkeypatch):
    """All but the spreading is real. Work still travels pickled, as it does to a worker."""

    def in_turn(self, items, cost, most, on_cpu, then_on_gpu=None, shares_gpu=False):
        for item in items:
            for step in filter(None, (on_cpu, then_on_gpu)):
                step, item = pickle.loads(pickle.dumps((step, item)))
                item = step(item)
            yield item

    monkeypatch.setattr(Workers, "start", lambda *_: None)
    monkeypatch.setattr(Workers, "cpus", lambda _: 2)
    monkeypatch.setattr(Workers, "map", in_turn)
