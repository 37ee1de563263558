"""Runs of the real command, each with a Ray of its own."""

import os
import re
import site
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from zoneinfo import ZoneInfo

import psutil
import pytest

import vad
from tests.support.scenes import clip, save
from tests.support.tools import assert_same_rows, command, program, run_vad, snapshot
from vad.store.ledger import Ledger
from vad.store.store import Store

pytestmark = pytest.mark.usefixtures("on_ray")

ROOT = Path(__file__).parents[2]
# The command, but it waits for ever once a chunk is in the ledger, however fast the machine is.
HELD_AT_THE_FIRST_CHUNK = """
import threading
from vad.cli.main import main
from vad.store.ledger import Ledger

def put(ledger, record, put=Ledger.put):
    put(ledger, record)
    if any(extraction.chunks for extraction in record.extractions.values()):
        ledger.save()
        print("held", flush=True)
        threading.Event().wait()

Ledger.put = put
main()
"""


def chunks_recorded(store):
    ledger = Ledger(Store(str(store), ZoneInfo("UTC")))
    return sum(len(e.chunks) for r in ledger for e in r.extractions.values())


def test_a_killed_scan_resumes_to_the_rows_of_an_unbroken_one(archive, scanned, tiny, tmp_path):
    arguments = ["scan", archive, tmp_path, "--recipe", tiny, "--set", "chunk_s=60", "--cpus", 1]
    held_scan = [sys.executable, "-c", HELD_AT_THE_FIRST_CHUNK, *map(str, arguments)]
    with psutil.Popen(held_scan, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as victim:
        try:
            assert victim.stdout.readline() == b"held\n"
            family = victim.children(recursive=True)
        finally:
            victim.kill()
    assert chunks_recorded(tmp_path) == 1
    for survivor in psutil.wait_procs(family, timeout=3)[1]:
        with suppress(psutil.NoSuchProcess):
            survivor.kill()
    assert not (tmp_path / "timelines").exists()

    summary = vad.scan(archive, tmp_path, recipe=tiny)
    assert summary.decoded_hours < summary.hours
    assert_same_rows(scanned, tmp_path)


def test_a_rerun_with_nothing_to_do_imports_no_model_and_no_ray(archive, scanned, tiny):
    program_text = f"""
import sys, vad
store = {str(scanned)!r}
vad.scan({str(archive)!r}, store, recipe={str(tiny)!r})
vad.events(store), vad.status(store), vad.query(store, "FROM videos")
import vad.cli.main
print(sorted({{"torch", "transformers", "ray"}} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", program_text], text=True) == "[]\n"


@pytest.mark.skipif(sys.platform != "linux", reason="traces system calls")
def test_a_scan_stays_on_loopback_and_is_quiet(tiny, tmp_path):
    """Also as `pip install --user` leaves it, and with a TMPDIR too long for a socket's path."""
    clip(tmp_path / "source/a.mp4")
    home, long_folder = tmp_path / "home", tmp_path / ("long" * 12)
    long_folder.mkdir()
    user_packages = sysconfig.get_path("purelib", "posix_user", {"userbase": home / ".local"})
    Path(user_packages).parent.mkdir(parents=True)
    Path(user_packages).symlink_to(site.getsitepackages()[0])
    # A virtual environment's own Python ignores the user's packages.
    scan = [sys._base_executable, *command("scan", "source", "store", "--recipe", tiny)[1:]]
    trace = [program("strace"), "-f", "--seccomp-bpf", "-e", "trace=connect,bind,sendto"]
    result = subprocess.run(
        [*trace, "-o", "trace", *scan],
        env={k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "ORT_"))}
        | {"HOME": str(home), "TMPDIR": str(long_folder)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    pattern = r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"'
    traced = (tmp_path / "trace").read_text()
    addresses = set(re.findall(pattern, traced))
    assert {"127.0.0.1"} <= addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    stages = {re.split("[ :]", line)[0] for line in result.stderr.splitlines()}
    assert stages == {"Loading", "Starting", "Using", "Opening", "Scanning"}
    assert all("assets/vad/sentences-" in str(path) for path in snapshot(home))
    (ray_folder,) = set(re.findall(r'"([^"]+)/session_[^"]+/sockets/', traced))
    assert not Path(ray_folder).exists()


def test_workers_on_a_gpu_slot_give_the_same_rows(archive, scanned, tiny, tmp_path):
    """Ray is told of a GPU, so the two-stage pipeline runs. Its actor is made to use the CPU."""
    no_gpu = "import vad.encoders.base as base; base.gpu_kind = lambda: None"
    (tmp_path / "sitecustomize.py").write_text(no_gpu)
    environment = os.environ | {"RAY_OVERRIDE_RESOURCES": '{"GPU": 1}', "PYTHONPATH": str(tmp_path)}
    result = run_vad("scan", archive, tmp_path / "store", "--recipe", tiny, env=environment)
    assert "and 1 GPU" in result.stderr
    assert_same_rows(scanned, tmp_path / "store")


@pytest.mark.slow
def test_a_gpu_that_cannot_decode_condemns_no_file(tiny, tmp_path):
    clip(tmp_path / "site/a.mp4")
    environment = os.environ | {
        "RAY_OVERRIDE_RESOURCES": '{"GPU": 1}',
        "CUDA_VISIBLE_DEVICES": "99",
    }
    arguments = "scan", tmp_path / "site", tmp_path / "store", "--recipe", tiny
    result = run_vad(*arguments, "--set", "on_gpu=decoding", env=environment)
    assert result.returncode == 1 and "cannot decode with NVDEC" in result.stdout
    assert vad.scan(*arguments[1:3], recipe=tiny).scored_videos == 1


def test_a_job_fails_on_unreadable_files_only_if_strict(tmp_path, monkeypatch):
    monkeypatch.delenv("VAD_EXECUTOR")
    clip(tmp_path / "source/readable.mp4")

    def exit_code(name, *options):
        save(tmp_path / "source" / name, b"")
        job = [sys.executable, ROOT / "jobs/extract.py", tmp_path / "source", tmp_path / "store"]
        return subprocess.run([*job, *options], capture_output=True).returncode

    assert (exit_code("a.mp4"), exit_code("b.mp4", "--strict")) == (0, 3)


@pytest.mark.slow
def test_a_program_may_start_ray_twice(tmp_path):
    clip(tmp_path / "a.mp4")
    text = "import vad; print([vad.extract('a.mp4', store).videos for store in 'xy'])"
    assert subprocess.check_output([sys.executable, "-c", text], cwd=tmp_path) == b"[1, 1]\n"


def test_the_demo_finds_its_fire_with_the_real_model(tmp_path):
    result = run_vad("demo", tmp_path)
    assert result.returncode == 0, result.stderr
    (event,) = vad.events(tmp_path / "store").itertuples()
    assert (event.camera, event.label, f"{event.starts_at:%H:%M}") == ("yard", "Fire", "17:02")
    assert 5 <= event.start_s <= 11 < 25 <= event.end_s <= 31
    assert event.reason in result.stdout
    best = vad.search(tmp_path / "store", "fire and smoke").iloc[0]
    assert best.path == event.path and 10 <= best.peak_s <= 26
