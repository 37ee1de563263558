import os
import shutil
import sys

import duckdb
import pandas as pd
import pytest

import vad
from tests.support.faulty_tasks import CrashesOnTheBox
from tests.support.scenes import clip, save
from tests.support.tools import ORDER, assert_same_rows, seconds_in_state, snapshot
from vad.progress import Progress
from vad.recipe import load_recipe
from vad.scan import score_planner


@pytest.fixture
def copy(archive, scanned, tiny, tmp_path):
    """A source and its finished store that a test may change."""
    source = shutil.copytree(archive, tmp_path / "site")
    store = shutil.copytree(scanned, tmp_path / "store")
    assert vad.scan(source, store, recipe=tiny).decoded_hours == 0
    return source, store


def test_the_same_motion_is_routine_at_one_camera_and_one_event_at_another(scanned):
    (event,) = vad.events(scanned).itertuples()
    assert (event.camera, event.label) == ("yard", "unusual")
    assert "usually empty: never seen in 6 min" in event.reason
    paths = vad.query(scanned, "FROM videos").set_index("video_id").path
    assert [(paths[s["video_id"]], s["start_s"], s["end_s"]) for s in event.spans] == [
        ("yard/part10.mp4", 94, 100),
        ("yard/part11.mp4", 0, 6),
    ]
    assert event.start_s <= event.peak_s < event.end_s
    assert 0.3 < event.box["y0"] < 0.45 < 0.6 < event.box["y1"] < 0.8


def test_timelines_have_no_holes(scanned):
    sql = """SELECT count(*) AS steps, max(end_s) AS last, sum(end_s - start_s) AS total, duration_s
             FROM timelines JOIN videos USING (video_id) GROUP BY video_id, duration_s"""
    rows = vad.query(scanned, sql)
    assert len(rows) == 4
    assert (rows.nunique(axis=1) == 1).all()


def test_duckdb_and_pandas_read_the_store_on_their_own(scanned):
    for table in ORDER:
        expected = len(vad.query(scanned, f"FROM {table}"))
        assert len(pd.read_parquet(scanned / table)) == expected > 0
        assert len(duckdb.sql(f"FROM '{scanned}/{table}/**/*.parquet'").df()) == expected
    assert set(pd.read_parquet(scanned / "timelines").camera) == {"gate", "yard"}


def test_how_the_work_is_split_changes_no_row(archive, tiny, shared_ray, tmp_path, monkeypatch):
    """With prompts that do not cancel out, and figures in view as the chunks change."""
    source = shutil.copytree(archive, tmp_path / "site")
    clip(source / "door/1.mp4", 210, [(55, 63), (118, 126), (176, 181)], seed=2)
    prompts = {"anomalous": {"Fight": ["fire"]}, "normal": ["calm"], "needs": {"Fight": "activity"}}
    whole, *split = stores = [tmp_path / name for name in ("3600", "240", "60")]
    for store in stores:
        settings = {"chunk_s": int(store.name), "detector.prompts": prompts}
        vad.scan(source, store, recipe=tiny, settings=settings)
        monkeypatch.setattr(score_planner, "BLOCK_VIDEOS", 1)
    assert len({len(list(store.glob("frames/*/*"))) for store in stores}) == 3
    for store in split:
        assert_same_rows(whole, store)


def test_extract_then_score_is_a_scan_and_score_needs_no_footage(archive, scanned, tiny, tmp_path):
    source, store = shutil.copytree(archive, tmp_path / "site"), tmp_path / "store"
    before = snapshot(source)
    vad.extract(source, store, settings={"encoder.model": "/no/model/is/needed"})
    assert snapshot(source) == before
    assert vad.query(store, "FROM timelines").empty
    assert [camera.unscored for camera in vad.status(store).cameras] == [1, 3]
    shutil.rmtree(source)
    vad.score(store, recipe=tiny)
    assert_same_rows(scanned, store, ignoring=["uri"])
    with pytest.raises(vad.InputError, match=r"no frames .* made with --set sampler\.keep=1"):
        vad.score(store, recipe=tiny, settings=["sampler.keep=2"])


def test_a_rerun_writes_nothing_but_its_record(copy, tiny):
    source, store = copy
    before = snapshot(store)
    assert vad.scan(source, store, recipe=tiny).events == 1
    assert [path.parent.name for path, _ in snapshot(store).items() - before.items()] == ["runs"]


def test_a_new_prompt_decodes_and_encodes_nothing(copy, tiny):
    source, store = copy
    before = snapshot(store / "frames") | snapshot(store / "features")
    old = vad.query(store, "SELECT sum(picture_score), count(*) FROM timelines").iloc[0]
    summary = vad.scan(source, store, recipe=tiny, settings=["detector.prompts.normal=[calm fire]"])
    new = vad.query(store, "SELECT sum(picture_score), count(*) FROM timelines").iloc[0]
    assert summary.scored_videos == 4
    assert snapshot(store / "frames") | snapshot(store / "features") == before
    assert list(old == new) == [False, True]


def test_a_file_that_turns_unreadable_keeps_its_events(copy, scanned, tiny):
    source, store = copy
    for name in ("part10.mp4", "part11.mp4"):
        save(source / "yard" / name, b"")
    assert vad.extract(source, store).exit_code == 3
    assert vad.events(store).equals(vad.events(scanned))
    assert list(vad.query(store, "FROM videos").status).count("unreadable") == 2


def test_a_file_that_left_the_source_keeps_its_results(copy, scanned, tiny):
    source, store = copy
    shutil.rmtree(source / "yard")
    vad.scan(source, store, recipe=tiny, rescore=True)
    assert_same_rows(scanned, store, ignoring=["uri"])


def test_a_new_file_is_judged_by_its_cameras_stored_past(copy, tiny):
    source, store = copy
    shutil.rmtree(source / "gate")
    clip(source / "gate/more1.mp4", 20, [(5, 9)], seed=1)
    clip(source / "gate/more2.mp4", 20, [(5, 9)], seed=1, lane=0.0)
    clip(source / "porch/first.mp4", 20, [(5, 9)], seed=1, lane=0.0)
    assert vad.scan(source, store, recipe=tiny).scored_videos == 3
    assert list(vad.events(store, camera=["gate", "porch"]).path) == ["gate/more2.mp4"]


def test_another_archive_of_the_same_name_overwrites_nothing(copy, tiny, tmp_path):
    _, store = copy
    clip(tmp_path / "other/site/yard/part10.mp4", 10, [])
    vad.scan(tmp_path / "other/site", store, recipe=tiny)
    assert len(vad.query(store, "FROM videos")) == 5
    assert len(vad.query(store, "FROM timelines")) == 840


def test_an_event_does_not_run_on_into_a_file_of_another_view(tmp_path, tiny):
    clip(tmp_path / "source/1.mp4", 300, [(296, 300)])
    clip(tmp_path / "source/2.mp4", 10, [], seed=5)
    vad.scan(tmp_path / "source", tmp_path / "store", recipe=tiny)
    assert [len(spans) for spans in vad.events(tmp_path / "store").spans] == [1]


def test_a_crash_costs_only_its_own_chunk(shared_ray, tmp_path, tiny, monkeypatch):
    source, store = tmp_path / "source", tmp_path / "store"
    clip(source / "long.mp4", 180, [(90, 93)])
    clip(source / "short.mp4")
    clip(source / "still.mp4", 10, [])
    faulty = load_recipe(tiny, {"chunk_s": 60}).model_copy(update={"sampler": CrashesOnTheBox()})
    with monkeypatch.context() as patch:
        patch.setattr("vad.registry.jobs.load_recipe", lambda *_: faulty)
        vad.scan(source, store)

    videos = vad.query(store, "FROM videos ORDER BY path")
    assert list(videos.status) == ["partial", "unreadable", "ok"]
    assert videos.error[:2].str.contains("crashes the decoder").all()
    assert seconds_in_state(store, "missing")["long.mp4"] == tuple(range(60, 120))
    assert vad.scan(source, store, recipe=tiny).decoded_hours == 0
    assert vad.scan(source, store, recipe=tiny, retry_unreadable=True).problems == []


def test_a_file_that_cannot_be_fetched_is_not_called_damaged(tmp_path, tiny):
    source, store = tmp_path / "source", tmp_path / "store"
    path = clip(source / "a.mp4")
    progress = Progress()
    progress.begin = lambda stage, *_: stage == "Scanning" and path.rename(tmp_path / "away")
    summary = vad.scan(source, store, recipe=tiny, progress=progress)
    assert ([p.kind for p in summary.problems], summary.exit_code) == (["not finished"], 1)
    assert vad.query(store, "FROM videos").empty
    (tmp_path / "away").rename(path)
    assert vad.scan(source, store, recipe=tiny).problems == []
    assert seconds_in_state(store, "active") == {"a.mp4": (9, 10, 11)}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows all these names")
def test_odd_names_and_a_store_inside_the_source(tmp_path, tiny):
    cameras = ["001", "a=b/c'd*", "入口" * 40, os.fsdecode(b"entr\xe9e")]
    for seed, camera in enumerate(cameras):
        clip(tmp_path / camera / "1.mp4", 4, seed=seed)
    store = tmp_path / "it's [my] store"
    for _ in range(2):
        assert vad.scan(tmp_path, store, recipe=tiny).problems == []
    assert (
        len(vad.query(store, "FROM timelines")) == len(pd.read_parquet(store / "timelines")) == 16
    )
    assert {"001", "a=b/c'd*"} < set(vad.query(store, "FROM timelines").camera)


def test_a_bad_model_stops_the_scan_before_any_decoding(archive, tmp_path):
    with pytest.raises(vad.InputError, match="no such folder"):
        vad.scan(archive, tmp_path / "store", settings={"encoder.model": tmp_path / "typo"})
    assert not (tmp_path / "store").exists()
