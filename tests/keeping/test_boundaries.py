"""A cut between two suspicious pictures changes no score."""

import numpy as np
import pytest

import vad
from tests.live.replay import InstantReplay
from tests.support.archive import SETTINGS
from tests.support.scenes import H264, crossing, encode, save

SCORES = "SELECT picture_score FROM timelines ORDER BY starts_at, start_s"


def scene(cut_s, red_s, first_s=0, last_s=None):
    """The box crosses for four seconds on either side of the cut, and is red for some of them."""
    pictures = list(crossing(cut_s + 30, [(cut_s - 4, cut_s + 4)], (160, 120), 5))
    for picture in pictures[5 * (cut_s + red_s[0]) : 5 * (cut_s + red_s[1])]:
        picture[picture.min(axis=2) == 255] = (140, 140, 255)
    return encode(pictures[5 * first_s : last_s and 5 * last_s], options=H264 | {"g": "10"}, fps=5)


@pytest.fixture
def plain(site):
    site.cameras = "cameras: {}"
    return site


def uncut_scores(site, data):
    site.write("gate/20260314_220000.mp4", data)
    site.scan()
    return site.query(SCORES).picture_score.to_numpy()


def test_two_pictures_confirm_each_other_across_a_chunk_boundary(plain, tmp_path):
    uncut = uncut_scores(plain, scene(60, (-2, 2)))
    plain.store = tmp_path / "cut"
    plain.scan(settings={"chunk_s": 60})
    assert len(list(plain.store.glob("features/*/*"))) == 2 and uncut[58:62].min() > 0.5
    assert plain.query(SCORES).picture_score.to_numpy() == pytest.approx(uncut, abs=1e-4)


def test_they_do_across_two_files_even_if_the_second_comes_a_night_later(plain, tmp_path):
    uncut = uncut_scores(plain, scene(60, (-2, 2)))
    plain.store = tmp_path / "cut"
    plain.write("gate/20260314_220000.mp4", scene(60, (-2, 2), 0, 60))
    assert plain.scan().events == 0
    plain.write("gate/20260314_220100.mp4", scene(60, (-2, 2), 60))
    assert plain.scan().scored_videos == 2 and plain.scan().scored_videos == 0
    assert plain.query(SCORES).picture_score[58:62].to_numpy() == pytest.approx(
        uncut[58:62], abs=0.02
    )


def test_they_do_across_two_segments_of_a_watch(plain, tmp_path, monkeypatch):
    uncut = uncut_scores(plain, data := scene(4, (-2, 2), 0, 12))
    plain.store = tmp_path / "live"
    file, stop = save(tmp_path / "a.mp4", data), InstantReplay(monkeypatch, 12)
    lines = list(vad.watch(file, plain.store, segment=4, settings=SETTINGS, stop=stop))
    live = plain.query(SCORES).picture_score.to_numpy()
    assert live[2:6] == pytest.approx(uncut[2:6], abs=0.02) and uncut[2:6].min() > 0.5
    assert [line["state"] for line in lines] == ["new", "ended"]
    plain.score(rescore=True)
    assert np.array_equal(plain.query(SCORES).picture_score, live)
