"""Which device the workers use, how long a run waits for one, and how their faults are told."""

import logging

import pytest

import vad
from tests.support.scenes import clip
from vad.pipeline import shortage
from vad.progress import Progress

ENCODERS = "tests.support.probing_encoders"


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    return clip(tmp_path_factory.mktemp("footage") / "gate.mp4", 4, [(0, 2)])


@pytest.fixture
def scan(footage, shared_ray, tmp_path):
    """Its Ray has no GPU, and to a run it is a cluster that might add some."""

    def run(encoder, settings=(), **options):
        settings = {"encoder.name": f"{ENCODERS}:{encoder}"} | dict(settings)
        vad.scan(footage, tmp_path, recipe="novelty", settings=settings, **options)

    return run


def placements(store):
    return {tuple(vector) for vector in vad.query(store, "SELECT vector FROM features").vector}


@pytest.fixture
def heard(monkeypatch):
    monkeypatch.setattr(shortage, "LONGEST_WAIT_S", 1.0)
    progress = Progress()
    progress.lines = []
    progress.say = progress.lines.append
    return progress


def test_a_cpu_worker_is_told_to_use_no_gpu_and_sees_none(scan, tmp_path):
    scan("Placed", gpus=0)
    assert placements(tmp_path) == {(False, False)}


def test_an_encoder_that_cannot_use_a_gpu_does_not_wait_for_one(scan, tmp_path, heard):
    scan("Placed", {"encoder.takes_gpu": False}, gpus=1, progress=heard)
    assert placements(tmp_path) == {(False, False)}


def test_a_scan_gives_up_on_a_gpu_that_never_comes(scan, heard):
    with pytest.raises(vad.VadError, match="the cluster did not add a GPU in 1 s"):
        scan("Placed", gpus=1, progress=heard)
    assert "Waiting up to 1 s for the cluster to add a GPU" in heard.lines


def test_a_bug_in_a_worker_fails_the_run_with_its_traceback(scan, tmp_path):
    with pytest.raises(Exception, match=r"(?s)AttributeError.*return sys\.no_such") as caught:
        scan("Faulty")
    assert not isinstance(caught.value, vad.VadError)
    assert "unreadable" not in vad.query(tmp_path, "FROM videos").status.tolist()


def test_the_drivers_log_has_the_traceback_of_a_workers_setback(scan, caplog):
    with caplog.at_level(logging.DEBUG, "vad"):
        scan("Faulty", {"encoder.is_bug": False})
    assert 'raise VadError("the lens cap is on")' in caplog.text
