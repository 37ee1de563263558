"""What a private Ray is started with, and what it leaves. `ray.init` itself is left out here."""

import logging
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from vad.pipeline.ray_session import _logging_options

# In a process of its own, since this one may have a Ray running.
PROGRAM = """
import ntpath, os, ray
from vad.pipeline.ray_session import ray_session

def init(**options):
    print(os.path.isfile(ntpath.expanduser("~/ray_bootstrap_config.yaml")))
    print(options["_temp_dir"], flush=True)
    input()
    raise KeyboardInterrupt

ray.init = init
with ray_session():
    pass
"""


@pytest.fixture
def start_run():
    """Starts a run that waits in Ray's start-up, and gives it with its folder."""

    def start():
        run = subprocess.Popen(
            [sys.executable, "-c", PROGRAM],
            env=os.environ | {"RAY_TMPDIR": parent},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert run.stdout.readline() == "True\n", "on Windows, Ray would probe for a cloud"
        return run, Path(run.stdout.readline().strip())

    with tempfile.TemporaryDirectory(dir="/tmp") as parent:  # pytest's own is too long.
        yield start


def test_the_folder_of_a_stopped_or_killed_run_goes_and_that_of_a_live_one_stays(start_run):
    live, live_folder = start_run()
    killed, killed_folder = start_run()
    killed.kill()
    killed.communicate()
    assert killed_folder.exists()
    later, _ = start_run()
    assert live_folder.exists() and not killed_folder.exists()
    for run in (live, later):
        run.communicate("\n")
    assert not any(live_folder.parent.iterdir())


def test_ray_speaks_only_when_vad_is_verbose(caplog):
    assert _logging_options() == {"logging_level": logging.CRITICAL, "log_to_driver": False}
    caplog.set_level(logging.DEBUG, "vad")
    assert _logging_options() == {"logging_level": logging.INFO, "log_to_driver": True}
