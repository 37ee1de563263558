"""Drivers and decoders that die or hang, and runs that overlap."""

import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

import vad
from tests.support.cameras import wait_for
from tests.support.nights import SETTINGS, family_of, read_until
from tests.support.tools import heed_ctrl_c
from vad.progress import Progress
from vad.store import lease
from vad.store.store import Store


def statuses(store):
    return list(vad.query(store, "FROM runs ORDER BY started_at").status)


@pytest.fixture(scope="module")
def working_s(nights):
    """How long a run takes from its first file to its end."""
    with nights().started() as run:
        read_until(run, "Opening")
        began = time.monotonic()
        read_until(run, "events found")
        return time.monotonic() - began


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_the_driver_killed_at_a_random_moment(seed, night, working_s, undisturbed):
    """One moment in each twentieth of the run. Its workers are left to notice by themselves."""
    with night.started() as run:
        read_until(run, "Opening")
        time.sleep(0.9 * working_s * (seed + random.Random(seed).random()) / 20)
        run.kill()
        run.wait()
        assert night.scan().exit_code == 0
    night.assert_equals(undisturbed)
    if statuses(night.store)[0] == "unfinished":
        assert len(vad.events(night.store, new=True)) == len(vad.events(undisturbed))
    assert run.returncode == -signal.SIGKILL


@pytest.mark.slow
def test_ctrl_c(night, undisturbed):
    with night.started(preexec_fn=heed_ctrl_c) as run:
        wait_for(lambda: night.has("features"))
        os.killpg(run.pid, signal.SIGINT)  # As a terminal does.
        output = run.communicate()[0]
        assert run.returncode == 130 and "Traceback" not in output, output
        wait_for(lambda: all(p.status() == psutil.STATUS_ZOMBIE for p in family_of(run)), 30)
    assert night.scan().exit_code == 0 and statuses(night.store) == ["stopped", "done"]
    night.assert_equals(undisturbed)


@pytest.mark.slow
@pytest.mark.parametrize(
    "harm", [signal.SIGSEGV, signal.SIGKILL, signal.SIGSTOP], ids=["crash", "killed", "hang"]
)
def test_a_decoder_that_crashes_or_hangs_once(harm, night, undisturbed):
    harmed = []

    def strike():
        def busy_decoder():
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    if "decoder_process" in child.cmdline()[-1] and child.status() == "running":
                        return child
            return None

        (decoder := wait_for(busy_decoder)).send_signal(harm)
        harmed.append(decoder)

    progress = Progress()
    progress.begin = lambda stage, *_: (
        stage == "Scanning" and threading.Thread(target=strike).start()
    )
    assert night.scan(progress=progress).problems == []
    assert harmed and not harmed[0].is_running()
    night.assert_equals(undisturbed)


@pytest.mark.slow
def test_two_runs_at_once(night, undisturbed):
    with night.started("--cpus=1") as one, night.started("--cpus=1") as other:
        outputs = [run.communicate()[0] for run in (one, other)]
    assert (one.returncode, other.returncode) == (0, 0), outputs
    assert sum("Waiting for another run" in output for output in outputs) == 1
    assert sorted(vad.query(night.store, "FROM runs").scored_videos) == [0, 6]
    night.assert_equals(undisturbed)


def test_two_runs_with_other_recipes_keep_each_others_results(night, undisturbed):
    other = {"settings": SETTINGS | {"name": "keen", "sensitivity": 0.9}}
    with ThreadPoolExecutor() as threads:
        summaries = list(threads.map(lambda options: night.scan(**options), [{}, other]))
    assert min(summary.decoded_hours for summary in summaries) == 0
    assert vad.events(night.store, new=True).equals(vad.events(night.store))
    events, expected = vad.events(night.store, recipe="tiny"), vad.events(undisturbed)
    # Each store has runs of its own.
    assert events.drop(columns="run_id").equals(expected.drop(columns="run_id"))
    assert len(vad.events(night.store, recipe="keen")) >= len(vad.events(undisturbed))


def test_the_lease_is_held_by_one_at_a_time_and_outlives_no_holder(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "POLL_S", 0.02)
    monkeypatch.setattr(lease, "RENEW_S", 0.05)
    monkeypatch.setattr(lease, "DEAD_AFTER_S", 1.5)
    store, inside = Store.open(str(tmp_path), may_be_new=True), []
    gone = {"host": "a machine that was taken away", "pid": 1, "renewed": time.time()}
    store.write_json("_state/leases/gone.json", gone)

    def hold(seconds):
        with lease.lease(store):
            inside.append(+1)
            time.sleep(seconds)
            inside.append(-1)

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(hold, [2, 0.01, 0.01, 0.01, 0.01, 0.01]))
    assert inside == [+1, -1] * 6 and not store.children("_state/leases")
