"""What a released version stored must open, whole, in every later one."""

import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest

import vad
from vad.store.store import FORMAT_VERSION

FIXTURES = sorted((Path(__file__).parents[1] / "fixtures").glob("format-*.tar.xz"))
MODELS = ["from-verdicts", "from-labels"]
SCORES = "SELECT recipe::TEXT, video_id, start_s, state, score FROM timelines ORDER BY ALL"


def test_this_versions_format_has_a_fixture():
    assert f"format-{FORMAT_VERSION}.tar.xz" in [path.name for path in FIXTURES]


@pytest.fixture(params=FIXTURES, ids=lambda path: path.name)
def kept(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_an_old_store_opens_whole_and_a_scan_redoes_nothing(kept):
    store = kept / "store"
    for table, count in json.loads((kept / "rows.json").read_text()).items():
        assert len(vad.query(store, f"FROM {table}")) == count > 0
    assert sorted(vad.events(store, recipe="default").verdict.dropna()) == ["false", "real"]
    for options in ({}, *({"model": model} for model in MODELS)):
        summary = vad.scan(kept / "site", store, **options)
        assert (summary.videos, summary.decoded_hours, summary.scored_videos) == (7, 0, 0)
    assert len(vad.export(store, kept / "out", verdict="real").rows) == 1


def test_an_old_model_gives_the_scores_that_it_gave(kept):
    before = vad.query(kept / "store", SCORES)
    for model in MODELS:
        assert vad.score(kept / "store", model=model, rescore=True).scored_videos == 6
    pd.testing.assert_frame_equal(vad.query(kept / "store", SCORES), before, atol=1e-4, rtol=0)


@pytest.mark.parametrize("file", ["store.json", "models/from-labels/model.json"])
def test_a_newer_format_is_refused(kept, file):
    path = kept / "store" / file
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(
        vad.InputError, match=r"format 99, and this vad reads up to \d+; upgrade vad"
    ):
        vad.score(kept / "store", model="from-labels")
