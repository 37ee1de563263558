"""The main job as a user runs it: the default recipe and its real model, on a real camera."""

import pytest

import vad
from tests.support.tools import FOOTAGE, needs_footage, run_vad

pytestmark = [pytest.mark.slow, pytest.mark.newest]


@needs_footage
def test_a_scan_puts_the_deck_fire_on_top(tmp_path):
    """Two of its eleven files: smoke, and then flames from 12 s into the second."""
    result = run_vad("scan", FOOTAGE / "deck-fire/part0[67].mp4", tmp_path)
    assert result.returncode == 0, result.stderr
    assert "Warning:" not in result.stderr
    assert list(vad.query(tmp_path, "FROM videos").status) == ["ok", "ok"]
    best = vad.events(tmp_path).iloc[0]
    assert (best.label, best.path.rpartition("/")[2]) == ("Fire", "part07.mp4")
