import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vad
from tests.support.scenes import backdrop
from tests.support.site import HOSTILE
from tests.support.tools import run_vad
from vad.archive.placement import Place
from vad.catalog.camera_timeline import camera_timelines
from vad.fs.base import FileInfo
from vad.review.search import MATCH_DTYPE, hits_among
from vad.store.records import Origin, VideoRecord
from vad.video.spans import Header


def timeline(*files):
    """Each file is its start and its length."""
    records = [
        VideoRecord(
            *(f"{number}", FileInfo("", 1, ""), Origin("", ""), f"{number}.mp4"),
            place=Place("door", "door", [(0.0, float(start))]),
            header=Header(float(length_s), True, None, None, None),
        )
        for number, (start, length_s) in enumerate(files)
    ]
    return camera_timelines(records)[0]


@given(
    st.lists(st.tuples(st.integers(0, 100), st.integers(1, 40)), min_size=1, max_size=6),
    st.integers(0, 100),
    st.integers(1, 60),
    st.sampled_from([[], ["0"]]),
)
def test_a_camera_timeline_gives_each_recorded_instant_once(files, since, length_s, shown):
    pieces = timeline(*files).footage(since, since + length_s, shown)
    recorded = {second for start, n in files for second in range(start, start + n)}
    given_seconds = [s for piece in pieces for s in range(int(piece.starts), int(piece.ends))]
    assert given_seconds == sorted(recorded & set(range(since, since + length_s)))
    assert all(files[int(p.record.video_id)][0] + p.start_s == p.starts for p in pieces)


def test_neighbouring_frames_are_one_hit_even_across_files():
    frames = np.zeros(100, MATCH_DTYPE)
    frames["starts"] = 2 * np.arange(100)
    frames["ends"], frames["video"] = frames["starts"] + 2, frames["starts"] // 100
    frames["time_s"] = frames["starts"] % 100
    frames["score"][[10, 47, 48, 51, 52]] = 0.5, 0.8, 0.9, 0.85, 0.8
    best, second, *_ = hits_among(timeline((0, 100), (100, 100)), ["0", "1"], frames, 0.0, None)
    assert (best.starts, best.ends, best.peak_s) == pytest.approx((94, 106, 96))
    assert [span.video_id for span in best.spans] == ["0", "1"]
    assert (second.starts, second.ends) == pytest.approx((20, 22))


def test_a_picture_finds_its_view_within_the_selection(reviewed, tmp_path):
    cv2.imwrite(str(picture := tmp_path / "yard.png"), backdrop(seed=1))
    done = run_vad("search", reviewed, "--image", picture, "--limit", 2, "--format", "json")
    best, _ = json.loads(done.stdout)
    assert best["camera"] == HOSTILE and best["score"] > 0.99
    with pytest.warns(match="attic: left out: 1 file with no known time"):
        late = vad.search(reviewed, image=picture, since="2026-03-14 22:02")
    assert set(late.path) == {"gate/20260314_220300.mov"}
    assert set(vad.search(reviewed, "a yard", camera="attic").camera) == {"attic"}


def test_an_event_finds_others_like_it_but_not_itself(reviewed, events):
    best, *rest = vad.search(reviewed, event=events["gate 00:07"]).itertuples()
    assert best.camera == "gate" and f"{best.peak_at:%M:%S}" > "00:37"
    assert not any(h.path.endswith("220000.mov") and 7 <= h.peak_s < 17 for h in rest)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({}, "give one of a sentence"),
        ({"text": "a", "event": "b"}, "give one of a sentence"),
        ({"text": "  "}, "describe what to find"),
        ({"event": "beef"}, "no event 'beef'"),
        ({"image": __file__}, "test_search.py: is not a picture"),
        ({"text": "a", "camera": "gaet"}, "did you mean 'gate'"),
    ],
)
def test_a_wrong_question_is_refused_with_its_cause(reviewed, question, message):
    with pytest.raises(vad.InputError, match=message):
        vad.search(reviewed, **question)
