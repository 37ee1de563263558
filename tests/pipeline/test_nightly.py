"""What a store that is scanned night after night relies on."""

import json
import os
import shutil
import time

import pytest

import vad
from tests.support.scenes import clip, save
from tests.support.tools import run_vad
from vad import recipe as recipes
from vad.progress import Progress
from vad.stages.decode import Decode
from vad.stages.detect import Detect


@pytest.fixture
def night(tiny, tmp_path):
    """Adds a night's file, and scans. Any movement is an event."""
    cameras = save(tmp_path / "cameras.yaml", b"cameras: {'*': {zones: {all: {alert: always}}}}")

    def scan(day=None, **options):
        if day:
            clip(tmp_path / f"site/door/202603{day}_220000.mp4")
        return vad.scan(
            tmp_path / "site", tmp_path / "store", recipe=tiny, cameras_file=cameras, **options
        )

    return scan


def new_days(store):
    return sorted(vad.events(store, new=True).starts_at.dt.day)


def test_new_events_are_those_that_the_last_run_found(night, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    store = tmp_path / "store"
    night(14)
    assert new_days(store) == [14]
    night(16)
    assert new_days(store) == [16]
    assert night(15).scored_videos == 2 and new_days(store) == [15]
    night(rescore=True)
    told = run_vad("events", store, "--new").stdout
    assert new_days(store) == [] and "No new events" in told and "when the last run began" in told
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("vad.scan.batch.describe_selection", interrupt)
        night(17)
    assert night().scored_videos == 0 and new_days(store) == [17]

    runs = vad.query(store, "FROM runs ORDER BY started_at")
    assert list(runs.status) == ["done"] * 4 + ["stopped", "done"]
    first = runs.iloc[0]
    assert (first.command, first.videos, first.scored_videos, first.events) == ("scan", 1, 1, 1)
    assert {"list", "open", "extract_and_encode", "score", "publish"} <= set(dict(first.stage_s))
    assert {"vad", "ray", "av", "torch"} <= set(dict(first.versions))
    assert json.loads(first.settings)["sampler"]["name"] == "dfpicker"


def test_a_file_that_may_still_be_written_is_left_for_the_next_run(night, tmp_path):
    old, skewed = (clip(tmp_path / f"site/door/2026031{day}_220000.mp4") for day in (2, 3))
    os.utime(old, (0, time.time() - 700))
    os.utime(skewed, (0, time.time() + 86_400))
    summary = night(14, settle="10m")
    assert [(p.path[-19:-11], p.kind) for p in summary.problems] == [("20260314", "left out")]
    assert (summary.videos, summary.exit_code, night().scored_videos) == (2, 0, 1)


def test_a_file_that_grows_while_it_is_read_is_not_committed(night, tmp_path):
    def grow(stage, *_):
        if stage == "Scanning":
            clip(tmp_path / "site/door/20260314_220000.mp4", 30)

    (progress := Progress()).begin = grow
    assert night(14, progress=progress).exit_code == 1
    assert vad.query(tmp_path / "store", "FROM frames").empty
    assert night().hours == pytest.approx(30 / 3600)


def test_newer_defaults_redo_nothing_unasked(night, tiny, tmp_path, monkeypatch):
    night(14)
    newer = shutil.copytree(recipes.CONFIGS, tmp_path / "configs")
    (newer / "default.yaml").write_text(
        (newer / "default.yaml").read_text().replace("window_s: 2.0", "window_s: 4.0")
    )
    monkeypatch.setattr(recipes, "CONFIGS", newer)
    kept = night(settings={"sensitivity": 0.6})
    assert kept.decoded_hours == 0 and "--upgrade takes the new ones" in kept.problems[0].cause
    assert night(upgrade=True).decoded_hours > 0
    assert (again := night()).decoded_hours == 0 and not again.problems


def test_a_stage_of_a_newer_version_is_redone_only_when_asked(night, monkeypatch):
    night(14)
    monkeypatch.setattr(Detect, "version", 2)
    with pytest.raises(vad.InputError, match="add --upgrade to redo its step_scores"):
        night()
    upgraded = night(upgrade=True)
    assert (upgraded.decoded_hours, upgraded.scored_videos) == (0, 1)
    assert night().scored_videos == 0


def test_a_newer_decode_is_refused_by_a_store_that_was_only_extracted(tmp_path, monkeypatch):
    source, store = clip(tmp_path / "site/a.mp4"), tmp_path / "store"
    vad.extract(source, store)
    monkeypatch.setattr(Decode, "version", 2)
    with pytest.raises(vad.InputError, match="add --upgrade to redo its frames"):
        vad.extract(source, store)
    assert vad.extract(source, store, upgrade=True).decoded_hours > 0
    assert vad.extract(source, store).decoded_hours == 0


def test_keys_in_an_address_are_refused_and_not_repeated(tmp_path):
    with pytest.raises(vad.InputError, match="keys come from the environment") as refusal:
        vad.scan("s3://key:hunter2@bucket/site", tmp_path)
    assert "hunter2" not in str(refusal.value)
