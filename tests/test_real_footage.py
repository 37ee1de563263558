"""The main job as a user runs it: the default recipe and its real model, on a real camera."""

import pytest

import vad
from tests.support.tools import FOOTAGE, needs_footage, run_vad

pytestmark = [pytest.mark.slow, pytest.mark.newest, pytest.mark.usefixtures("on_ray")]


@needs_footage
def test_a_scan_finds_the_deck_fire(tmp_path):
    """One of its eleven files, to keep CI short. Flames show from 12 s."""
    result = run_vad("scan", FOOTAGE / "deck-fire/part07.mp4", tmp_path)
    assert result.returncode == 0, result.stderr
    assert "Warning:" not in result.stderr
    assert list(vad.query(tmp_path, "FROM videos").status) == ["ok"]
    best = vad.events(tmp_path).iloc[0]
    assert best.start_s >= 12
