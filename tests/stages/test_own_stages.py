"""A stage in one file and one line of recipe is planned, resumed, queried and pruned."""

import shutil

import pytest
import yaml

import vad
from tests.support.archive import SETTINGS, Archive, footage
from tests.support.tools import snapshot

BRIGHTNESS, CORNERS, RECORDS = (
    f"tests.support.own_stages:{name}" for name in ("Brightness", "Corners", "Records")
)
OLD = {"older_than": "30d", "trust_clocks": True, "yes": True}


@pytest.fixture
def site(tmp_path):
    site = Archive(tmp_path)
    site.write("gate/20200314_220000.mp4")
    return site


def count(site, table):
    return site.query(f"SELECT count(*) AS n FROM {table}").n[0]


def files(site, *tables):
    return {path: at for table in tables for path, at in snapshot(site.store / table).items()}


def test_a_stage_is_planned_resumed_queried_and_pruned(site, tmp_path, monkeypatch):
    site.write("gate/20200314_220000.mp4", footage(180))
    (recipe := tmp_path / "lit.yaml").write_text(f"stages: [{BRIGHTNESS}]")
    options = {"recipe": recipe, "settings": {"chunk_s": 60}}

    monkeypatch.setenv("FAIL_FROM_S", "60")
    assert [p.cause for p in site.scan(**options).unfinished] == ["the light meter is flat"]
    assert len(site.events()) == 1  # Scoring does not read its table, and so did not wait.
    assert len(finished := files(site, "brightness")) == 1
    others = files(site, "frames", "features", "timelines")

    monkeypatch.delenv("FAIL_FROM_S")
    planned = {"recipe": recipe, "settings": SETTINGS}
    left = vad.dry_run(site.source, site.store, **planned)
    assert left.hours_to_do > 0 and left.expected_bytes == (0, 0)  # It alone, and it gives no cost.
    resumed = site.scan(**options)
    assert (resumed.exit_code, resumed.decoded_hours, resumed.scored_videos) == (0, 0, 0)
    assert len(files(site, "brightness")) == 3
    assert finished.items() <= files(site, "brightness").items()
    assert files(site, "frames", "features", "timelines") == others
    assert vad.dry_run(site.source, site.store, **planned).hours_to_do == 0

    levels = site.query("SELECT level FROM brightness JOIN frames USING (video_id, time_s)").level
    assert len(levels) == count(site, "frames") and levels.between(80, 140).all()
    assert vad.query(site.store, "FROM brightness", since="2021-01-01").empty

    vad.prune(site.store, **OLD)
    assert count(site, "brightness") == len(levels)
    vad.prune(site.store, everything=True, **OLD)
    assert not files(site, "brightness", "step_scores") and count(site, "brightness") == 0


def test_a_stage_added_later_needs_no_footage_and_other_options_get_their_own_rows(site):
    site.scan()
    shutil.rmtree(site.source)
    for gain in (1, 2):
        assert site.score({"stages": [{"name": BRIGHTNESS, "gain": gain}]}).exit_code == 0
    low, high = site.query("SELECT sum(level) AS s FROM brightness GROUP BY stage ORDER BY s").s
    assert high == pytest.approx(2 * low)


def test_a_stage_that_reads_the_source_gives_the_same_rows_on_ray_in_chunks(site, shared_ray):
    site.write("gate/20200314_220000.mp4", footage(180))
    site.scan(settings={"stages": [CORNERS, BRIGHTNESS], "chunk_s": 60})
    times_s = site.query("SELECT start_s FROM corners ORDER BY ALL").start_s
    assert list(times_s) == pytest.approx([number / 5 for number in range(900)])
    assert len(files(site, "corners")) == len(files(site, "brightness")) == 3


def test_a_stage_that_reads_the_source_waits_for_a_scan_and_redoes_nothing_else(site):
    site.scan()
    before = files(site, "frames", "motion", "features", "timelines")
    (problem,) = site.score({"stages": CORNERS}).unfinished
    assert "run `vad scan`" in problem.cause
    assert site.scan(settings={"stages": CORNERS}).exit_code == 0
    assert count(site, "corners") == 80
    assert files(site, "frames", "motion", "features", "timelines") == before


def test_prune_keeps_of_a_table_of_pictures_only_the_events_marked_real(site):
    site.scan(settings={"stages": CORNERS})
    (event,) = site.mark_all("real").itertuples()
    vad.prune(site.store, **OLD)
    kept = site.query("FROM corners")
    assert 0 < len(kept) < 80 and kept.start_s.between(event.start_s - 0.2, event.end_s).all()


def test_a_file_that_is_read_again_leaves_no_rows_of_its_first_reading(site):
    site.write("gate/20200314_220000.mp4", footage(180, form="mpegts")[:-30_000])
    site.scan(settings={"stages": BRIGHTNESS, "chunk_s": 60})
    site.write("gate/20200314_220000.mp4", footage(180, form="mpegts"))
    site.scan(settings={"stages": BRIGHTNESS, "chunk_s": 240})
    assert len(files(site, "brightness")) == 1 and count(site, "brightness") == count(
        site, "frames"
    )


def test_a_camera_stage_sees_the_past_and_its_table_goes_when_it_leaves_the_recipe(site):
    settings = {"stages": [BRIGHTNESS, RECORDS]}
    site.scan(settings=settings)
    site.write("gate/20200315_220000.mp4", footage(events=()))
    assert site.scan(settings=settings).scored_videos == 1
    own = site.query("SELECT max(level) AS m FROM brightness GROUP BY video_id").m
    assert own.min() < own.max()
    assert list(site.query("FROM records").brightest_so_far) == [own.max()] * 2
    site.score(rescore=True)
    assert count(site, "records") == 0


def test_a_table_that_a_stage_does_not_declare_is_an_error(site):
    (problem,) = site.scan(settings={"stages": "tests.support.own_stages:Misspelt"}).unfinished
    assert problem.cause == "Misspelt returned 'brigthness', but writes brightness"


def test_a_users_detector_needs_no_reasons_but_must_score_from_0_to_1(site):
    settings = {"encoder.name": SETTINGS["encoder.name"]}
    settings["detector.name"] = name = "tests.support.own_stages:Busy"
    vad.scan(site.source, site.store, settings=settings)
    assert list(site.events().reason) == [f"scored by {name}"]
    (problem,) = vad.score(site.store, settings=settings | {"detector.scale": 50}).unfinished
    assert "not one from 0 to 1" in problem.cause and len(site.events()) == 1


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        (["no_such_module:Stage"], "could not import no_such_module:Stage"),
        (["brightness"], "should be an import path"),
        (["tests.support.own_stages:Table"], "should be a subclass of vad.stages.base.Stage"),
        ([{"name": BRIGHTNESS, "gian": 2}], "Brightness: gian: no such key"),
        ([RECORDS], "Records reads 'brightness', which no stage before it writes"),
        ([BRIGHTNESS, BRIGHTNESS], "writes 'brightness', and that name is taken"),
    ],
)
def test_a_wrong_stage_is_refused_before_any_work(site, tmp_path, stages, message):
    (recipe := tmp_path / "own.yaml").write_text(yaml.safe_dump({"stages": stages}))
    with pytest.raises(vad.InputError, match=f"own: stages: .*{message}"):
        site.scan(recipe=recipe)
    assert not site.store.exists()
