"""One run at a time changes a store."""

import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import vad
from tests.support.tools import snapshot
from vad.progress import Progress
from vad.store import lease, paths
from vad.store.store import Store


def test_an_import_waits_for_a_run(tmp_path, monkeypatch):
    (features := tmp_path / "features").mkdir()
    np.save(features / "a.npy", np.ones((4, 8), np.float32))
    (store := Store.open(str(tmp_path / "store"), may_be_new=True)).create()
    is_held = threading.Event()
    monkeypatch.setattr(lease, "POLL_S", 0.02)
    with ThreadPoolExecutor() as threads:
        with lease.lease(store):
            monkeypatch.setattr(lease.random, "uniform", lambda *_: is_held.set() or 1)
            done = threads.submit(vad.import_features, features, store.root, frames_per_vector=16)
            done.add_done_callback(lambda _: is_held.set())
            assert is_held.wait(60) and not store.children("features")
        assert done.result().new_videos == 1


def test_a_run_that_slept_through_its_lease_writes_nothing_more(site, monkeypatch):
    def sleep_while_another_run_takes_over(stage, *_):
        if stage == "Scanning":
            (name,) = store.children(paths.LEASES)
            store.delete(f"{paths.LEASES}/{name}")
            site.scan(settings={"sensitivity": 0.9})
            taken.update(snapshot(site.store))
            monkeypatch.setattr(time, "time", lambda now=time.time: now() + 90)

    site.write("gate/20260314_220000.mp4")
    store, taken = Store.open(str(site.store), may_be_new=True), {}
    (progress := Progress()).begin = sleep_while_another_run_takes_over
    with pytest.raises(vad.VadError, match="another run took over"):
        site.scan(progress=progress)
    assert [path.parent.name for path, _ in snapshot(site.store).items() - taken.items()] == [
        "runs"
    ]


def test_a_broken_lease_is_not_renewed_and_stops_the_workers_too(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_S", 0.01)
    store, threads = Store.open(str(tmp_path), may_be_new=True), set(threading.enumerate())
    with lease.lease(store):
        (renewer,) = set(threading.enumerate()) - threads
        workers_copy = pickle.loads(pickle.dumps(store))
        for _ in range(500):  # A renewal may be under way as the lease is broken.
            for name in store.children(paths.LEASES):
                store.unfenced().delete(f"{paths.LEASES}/{name}")
            renewer.join(0.1)
            if not renewer.is_alive():
                break
        with pytest.raises(vad.VadError, match="another run took over"):
            workers_copy.write("timelines/a.parquet", b"")
