"""Each way to install, in a new environment outside the checkout. It installs what is committed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LOOK = """
import urllib.request, vad
assert "site-packages" in vad.__file__
with vad.review("vad-demo/store") as page:
    urllib.request.urlopen(page.url + "main.js")
assert vad.report("vad-demo/store", "night.html").events == 1
"""


@pytest.mark.slow
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_a_fresh_install_runs_the_demo(way, tmp_path):
    def run(*arguments):
        clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return subprocess.check_output(arguments, cwd=tmp_path, env=clean, text=True)

    run(sys.executable, "-m", "venv", "env")
    python, package = tmp_path / "env/bin/python", f"git+{ROOT.as_uri()}"
    if way == "wheel":
        run(python, "-m", "pip", "wheel", "--no-deps", "--wheel-dir=dist", package)
        (package,) = (tmp_path / "dist").glob("*.whl")
    run(python, "-m", "pip", "install", "--no-compile", package)
    assert "resembles Fire" in run(tmp_path / "env/bin/vad", "demo")
    run(python, "-c", LOOK)
