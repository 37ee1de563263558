"""`vad.events`, `vad.scan` and `vad.review` are each both a function and a subpackage."""

import subprocess
import sys

import vad
from tests.support.archive import Archive

# Each order starts from a fresh copy of vad. One process serves all, as libraries load slowly.
PROGRAM = """
import itertools, sys

STEPS = [
    "import vad.events.merge; assert vad.events.merge.__name__ == 'vad.events.merge'",
    "import vad.scan.planner as p; assert p.__name__ == 'vad.scan.planner'",
    "import vad; assert len(vad.events(sys.argv[1])) == 1 and callable(vad.scan)",
]
AFTERWARDS = '''
from vad import events, review, scan
from vad.events import merge
import vad.review.search as search
assert [f.__name__ for f in (events, review, scan)] == ["events", "review", "scan"]
assert vad.scan.planner is p and vad.events.merge is merge and vad.review.search is search
'''
for steps in itertools.permutations(STEPS):
    for name in [name for name in sys.modules if name.partition(".")[0] == "vad"]:
        del sys.modules[name]
    exec("\\n".join([*steps, *steps, AFTERWARDS]), {"sys": sys})
"""


def test_functions_and_subpackages_of_one_name_work_in_any_order(tmp_path):
    site = Archive(tmp_path)
    site.write("gate/20260314_220000.mp4")
    site.scan()
    subprocess.run([sys.executable, "-c", PROGRAM, site.store], check=True)


def test_every_public_name_loads():
    assert [getattr(vad, name).__name__ for name in vad.__all__] == vad.__all__
