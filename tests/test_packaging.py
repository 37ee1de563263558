"""Each way to install, in a new environment outside the checkout. It installs what is committed."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
LOOK = """
import urllib.request, vad
assert "site-packages" in vad.__file__
with vad.review("vad-demo/store") as page:
    urllib.request.urlopen(page.url + "main.js")
assert vad.report("vad-demo/store", "night.html").events == 1
"""


def test_the_lock_pins_every_dependency_and_names_no_address():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (ROOT / "requirements.lock").read_text().splitlines()
    assert not [line for line in lines if "/" in line]
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    assert not [pin for pin in pins if pin.extras]  # pip refuses them in a constraints file.
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for wanted in map(Requirement, group):
            name = canonicalize_name(wanted.name)
            versions = [str(pin.specifier).removeprefix("==") for pin in pins if pin.name == name]
            assert versions and all(v in wanted.specifier for v in versions), f"{name}: make lock"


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
