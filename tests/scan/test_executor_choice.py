"""Small jobs run in the calling process, and all others on Ray."""

import psutil
import pytest

import vad
from tests.support.archive import Archive, footage
from tests.support.tools import assert_same_rows
from vad.pipeline import adaptive_executor
from vad.progress import Messages
from vad.video.decoder_process import thread_decoder


@pytest.fixture
def scan(running_ray, tmp_path, monkeypatch):
    """Scans as on a machine where no Ray runs yet, and returns whether Ray was used."""
    monkeypatch.delenv("VAD_EXECUTOR")
    monkeypatch.setattr(adaptive_executor, "will_start_ray", lambda: True)
    site = Archive(tmp_path)
    site.write("gate/a.mp4", footage(40))

    def run(store="store", **options):
        site.store, said = tmp_path / store, []
        assert site.scan(progress=Messages(said.append), **options).scored_videos == 1
        return "Starting workers" in said

    return run


def test_a_job_moves_to_ray_above_the_limit_and_gives_the_same_rows(scan, tmp_path, monkeypatch):
    assert not scan("small")
    monkeypatch.setattr(adaptive_executor, "MOST_IN_PROCESS_S", 30)
    assert scan("large")
    assert_same_rows(tmp_path / "small", tmp_path / "large")


def test_a_job_on_a_cluster_or_with_gpus_given_uses_ray(scan, monkeypatch):
    assert scan("one", gpus=0)
    monkeypatch.setattr(adaptive_executor, "will_start_ray", lambda: False)
    assert scan("two")


def test_a_scan_in_this_process_leaves_no_decoder_behind(scan, monkeypatch):
    monkeypatch.setattr("vad.scan.executor.thread_decoder", thread_decoder)  # As outside tests.
    scan()
    children = [child for child in psutil.Process().children() if child.status() != "zombie"]
    assert not any("decoder_process" in " ".join(child.cmdline()) for child in children)


def test_an_unknown_executor_is_refused(scan, monkeypatch):
    monkeypatch.setenv("VAD_EXECUTOR", "threads")
    with pytest.raises(vad.InputError, match="VAD_EXECUTOR=threads: should be one of auto, ray"):
        scan()
