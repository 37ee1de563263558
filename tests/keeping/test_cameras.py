"""Cameras that turn up elsewhere, are merged, or have two streams."""

import pandas as pd
import pytest

import vad
from tests.support.archive import Archive, footage
from tests.support.scenes import crossing, encode, save

GATE = "{clock_correction: -1m, zones: {all: {alert: always}}}"


@pytest.fixture
def next_night(site, tmp_path):
    site.cameras = f"cameras:\n  gate: {GATE}\n"
    site.write("gate/20260314_220000.mp4")
    site.scan()
    save(tmp_path / "nvr2/gate/20260315_220000.mp4", footage(events=((8, 12),)))
    return tmp_path / "nvr2"


@pytest.mark.parametrize("answer", ['"nvr2/gate": "gate"', "'*/gate': {name: gate}"])
def test_a_camera_under_another_folder_is_asked_about_and_keeps_its_entry(site, next_night, answer):
    with pytest.raises(vad.InputError, match=r'same as gate.*add "nvr2/gate": "gate" under'):
        site.scan(next_night)
    assert len(site.query("FROM videos")) == 1
    site.cameras += f"  {answer}\n"
    site.scan(next_night)
    events = site.events()
    assert [(e.camera, f"{e.starts_at:%d %H:%M}") for e in events.itertuples()] == [
        ("gate", "14 21:59"),
        ("gate", "15 21:59"),
    ]


def test_a_second_mount_follows_a_rename_and_is_not_missed_before_it_is_scanned(site, next_night):
    site.cameras += '  "nvr2/gate": "gate"\n'
    assert not [problem for problem in site.scan().problems if problem.path == "cameras file"]
    site.scan(next_night)
    site.cameras = site.cameras.replace("{clock", "{name: Front Gate, clock")
    site.score()
    assert [(e.camera, f"{e.starts_at:%d %H:%M}") for e in site.events().itertuples()] == [
        ("Front Gate", "14 21:59"),
        ("Front Gate", "15 21:59"),
    ]
    assert [(c.camera, c.zones) for c in vad.status(site.store).cameras] == [("Front Gate", "all")]


def test_a_namesake_at_another_site_takes_nothing_from_the_entry(site, next_night):
    site.cameras += '  "nvr2/gate": {}\n'
    site.scan(next_night)
    assert [camera.zones for camera in vad.status(site.store).cameras] == ["all", ""]


def test_a_new_camera_cannot_make_an_entry_ambiguous(site):
    site.cameras = f"cameras: {{gate: {GATE}}}"
    site.write("north/gate/20260314_220000.mp4")
    site.scan()
    site.write("south/gate/20260315_220000.mp4", footage(seed=1))
    with pytest.raises(vad.InputError, match="give its whole name, north/gate"):
        site.scan()


@pytest.mark.parametrize(
    "names", [["{}", "{old: gate}"], ["{old: gate}", "{}"]], ids=["merged", "parted"]
)
def test_later_scores_follow_a_past_that_is_merged_or_parted(site, names, tmp_path):
    site.write("old/20260314_220000.mp4", footage(300, ()))
    site.write("gate/20260315_220000.mp4")
    scores = []
    for name in names:
        site.cameras = f"cameras: {name}"
        site.scan()
        scores.append(site.query("FROM timelines ORDER BY starts_at"))
    (fresh := Archive(tmp_path)).store, fresh.cameras = tmp_path / "fresh", site.cameras
    fresh.scan()
    pd.testing.assert_frame_equal(scores[1], fresh.query("FROM timelines ORDER BY starts_at"))
    assert abs(scores[0].score.max() - scores[1].score.max()) > 0.2


@pytest.mark.parametrize("form", ["matroska", "mpegts"], ids=["missing frames", "a pause"])
def test_a_sub_stream_fills_a_hole_in_the_main(site, form):
    pictures = crossing(80, [(38, 42)], (160, 120), 5)
    holed = encode(pictures, form, fps=5, keep=lambda time_s: not 20 <= time_s < 60)
    site.write("gate/main/20260314_220000.mkv", holed)
    site.write("gate/sub/20260314_220000.mkv", footage(80, ((38, 42),), form))
    site.scan()
    assert [(e.camera, e.start_s) for e in site.events().itertuples()] == [("gate", 37)]
    assert vad.status(site.store).gaps == [] and site.scan().scored_videos == 0


@pytest.mark.parametrize(
    ("seed", "cameras"),
    [(0, ["Parking"]), (3, ["Parking", "Parking Extra"])],
    ids=["same", "other"],
)
def test_a_file_is_dropped_as_a_sub_stream_only_if_it_shows_the_same_view(site, seed, cameras):
    site.write("Parking_20260314_220000.mp4")
    site.write("Parking Extra_20260314_220000.mp4", footage(events=((2, 5),), seed=seed))
    assert [c.camera for c in vad.dry_run(site.source, site.store).cameras] == cameras
    site.scan()
    assert sorted(site.events().camera) == cameras
