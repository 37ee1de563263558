import os
import shutil
from datetime import UTC, datetime, timedelta

import pytest

import vad
from tests.support.recorder_files import recorder_file
from tests.support.scenes import clip, save
from tests.support.site import SETTINGS
from tests.support.tools import run_vad, snapshot
from vad.api.prune import plan_pruning
from vad.maintenance import prune


def prune_by_date(store, **options):
    """These stores were all made just now."""
    return vad.prune(store, older_than="30d", trust_clocks=True, **options)


def pictures(store):
    sql = "SELECT path, list(time_s) AS times FROM frames JOIN videos USING (video_id) GROUP BY 1"
    return {row.path[-10:-4]: list(row.times) for row in vad.query(store, sql).itertuples()}


def test_it_shows_what_it_would_delete_and_deletes_nothing_unasked(store):
    before = snapshot(store)
    done = run_vad("prune", store, "--older-than", "30d", "--trust-clocks", input="")
    assert "the stored pictures of 5 videos" in done.stdout and "add --yes" in done.stdout
    assert snapshot(store) == before


@pytest.mark.parametrize("age", ["30", "3m", "-1d", "soon"])
def test_an_age_that_could_be_misread_is_refused(store, age):
    with pytest.raises(vad.InputError, match="--older-than"):
        vad.prune(store, older_than=age, yes=True)


def test_pictures_go_but_those_of_confirmed_events_and_all_results(store, site, events, tiny):
    vad.mark(store, events["gate 03:02"], "real")
    vad.mark(store, events["gate 00:07"], "false")
    before, sources = vad.events(store), snapshot(site)
    assert (
        "Deleted."
        in run_vad("prune", store, "--older-than", "30d", "--trust-clocks", "--yes").stdout
    )
    kept = pictures(store)
    assert set(kept) == {"220300", "'s <b>"}  # The undated file was written today.
    assert kept["220300"] and all(1 <= time_s <= 13 for time_s in kept["220300"])
    for settings in (SETTINGS, SETTINGS | {"sampler.window_s": 4}):
        again = vad.scan(
            site / "gate",
            store,
            recipe=tiny,
            settings=settings,
            rescore=True,
            retry_unreadable=True,
        )
        assert (again.decoded_hours, again.exit_code) == (0, 0) and pictures(store) == kept
    assert "4 files that `vad prune` has pruned" in str(again.problems)
    assert vad.events(store).equals(before) and snapshot(site) == sources
    assert len(vad.search(store, "a yard", camera="gate"))
    assert vad.train(store, recipe="probe").metrics["verdicts"] == {"real": 1, "false": 1}
    assert not prune_by_date(store).cameras
    vad.mark(store, events["gate 03:02"], None)
    prune_by_date(store, yes=True)
    assert set(pictures(store)) == {"'s <b>"}


def test_everything_goes_but_verdicts_and_what_they_confirm(store, site, events, tiny, tmp_path):
    vad.mark(store, events["gate 03:02"], "real")
    vad.mark(store, events["=1+1 00:17"], "false")
    plan = prune_by_date(store, everything=True, yes=True)
    assert [(camera.events, camera.kept_videos) for camera in plan.cameras] == [(1, 0), (2, 1)]
    again = vad.scan(site, store, recipe=tiny, settings=SETTINGS)
    assert (again.decoded_hours, again.exit_code, again.videos) == (0, 0, 2)
    assert set(vad.events(store).event_id) == {events["gate 03:02"], events["atti"]}
    assert len(vad.query(store, "FROM verdicts WHERE starts_at IS NOT NULL")) == 2
    kept = set(vad.query(store, "FROM videos").video_id)
    for table in ("frames", "motion", "views", "features", "timelines"):
        assert set(vad.query(store, f"SELECT video_id FROM {table}").video_id) == kept
    assert vad.report(store, tmp_path / "night.html").events == 2


def test_a_touched_or_moved_archive_stays_pruned_but_new_footage_comes_in(tiny, tmp_path):
    store, recent = tmp_path / "store", f"{datetime.now(UTC) - timedelta(2):%Y%m%d_%H%M%S}.mp4"
    old, reused = (clip(tmp_path / "site/door" / name) for name in ("20200101_100000.mp4", "a.mp4"))
    clip(tmp_path / "site/door" / recent)
    os.utime(reused, (1e9, 1e9))
    vad.scan(tmp_path / "site", store, recipe=tiny)
    prune_by_date(store, everything=True, yes=True)
    old.touch()
    clip(reused, seed=3)
    vad.extract(tmp_path / "site", store, recipe=tiny)
    vad.extract(shutil.move(tmp_path / "site", tmp_path / "moved"), store, recipe=tiny)
    assert set(vad.query(store, "FROM videos").path) == {f"door/{recent}", "door/a.mp4"}


def test_an_event_marked_while_the_plan_is_on_the_screen_is_kept(store, events):
    plan = plan_pruning(store, "30d", True, (), trust_clocks=True)
    vad.mark(store, events["gate 03:02"], "real")
    plan.carry_out()
    assert events["gate 03:02"] in set(vad.events(store).event_id)


@pytest.mark.parametrize("step", ["publish", "delete_stale_outputs", "_keep_only"])
def test_a_rerun_finishes_what_was_interrupted(step, store, events, monkeypatch, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    vad.mark(store, events["gate 03:02"], "real")
    undisturbed = shutil.copytree(store, tmp_path / "undisturbed")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(prune, step, interrupt)
        prune_by_date(store, everything=True, yes=True)
    for each in (store, undisturbed):
        prune_by_date(each, everything=True, yes=True)
    left, right = (
        {p.relative_to(each): p.stat().st_size for p in each.rglob("*.parquet")}
        for each in (store, undisturbed)
    )
    assert left == right


def test_pruning_changes_no_gap(tiny, tmp_path):
    save(tmp_path / "site/door/20200101_100000.ts", recorder_file("clock_forward.ts"))
    clip(tmp_path / "site/door/20200101_120000.mp4")
    vad.extract(tmp_path / "site", store := tmp_path / "store", recipe=tiny)
    before = vad.status(store).gaps
    prune_by_date(store, everything=True, yes=True)
    vad.extract(tmp_path / "site", store, recipe=tiny)
    assert len(before) == 2 and vad.status(store).gaps == before
