import shutil
from datetime import datetime

import pytest

import vad
from tests.support.scenes import clip
from tests.support.tools import snapshot
from vad.catalog.gaps import silence_s
from vad.cli.output import Format
from vad.cli.summaries import print_status

TOP, MIDDLE = "[[0, 0], [1, 0.3]]", "[[0, 0.35], [1, 0.7]]"


@pytest.fixture(scope="module")
def evening(tiny, tmp_path_factory):
    """The box crosses the middle of the door's view before and after ten, and once in the yard."""
    folder = tmp_path_factory.mktemp("evening")
    for name in ("213000", "213020", "223000"):
        clip(folder / f"site/door/20260314_{name}.mp4", 20, [] if name == "213020" else [(5, 9)])
    clip(folder / "site/yard/20260314_213000.mp4", 330, [(320, 324)], seed=1)
    vad.scan(folder / "site", folder / "store", recipe=tiny, timezone="Asia/Kolkata")
    return folder / "store"


@pytest.fixture
def store(evening, tmp_path):
    return shutil.copytree(evening, tmp_path / "store")


def rezone(store, tiny, camera, zone, **options):
    (file := store.parent / "cameras.yaml").write_text(
        f"cameras: {{{camera}: {{zones: {{step: {zone}}}}}}}"
    )
    return vad.score(store, recipe=tiny, cameras_file=file, **options)


def test_an_alert_rescores_only_its_camera_from_the_store(store, tiny):
    def untouched():
        folders = ["frames", "features", "timelines/recipe=tiny/camera=yard"]
        return [snapshot(store / folder) for folder in folders]

    before, zone = untouched(), f"{{polygon: {MIDDLE}, alert: 22:00-06:00}}"
    assert rezone(store, tiny, "door", zone).scored_videos == 3
    (event,) = vad.events(store, camera="door").itertuples()
    assert (event.path, event.label) == ("door/20260314_223000.mp4", "unusual")
    assert event.reason == 'activity in the zone "step" (alert: 22:00-06:00)'
    assert rezone(store, tiny, "door", zone).scored_videos == 0
    assert untouched() == before
    rezone(store, tiny, "door", zone, settings={"sensitivity": 0.01})
    assert list(vad.events(store).camera) == ["door"]
    rezone(store, tiny, "door", f"{{polygon: {TOP}, alert: always}}")
    assert list(vad.events(store).camera) == ["yard"]


@pytest.mark.parametrize(
    ("polygon", "use", "events"),
    [
        (MIDDLE, "ignore", 0),
        (TOP, "ignore", 1),
        (MIDDLE, "watch", 1),
        (TOP, "watch", 0),
        ("[[0.6, 0.45], [0.65, 0.55]]", "watch", 1),
    ],
)
def test_only_motion_in_the_heeded_zones_counts(store, tiny, polygon, use, events):
    assert rezone(store, tiny, "yard", f"{{polygon: {polygon}, use: {use}}}").events == events


def test_sensitivity_moves_the_threshold_and_no_score(evening, store, tiny):
    before = snapshot(store / "frames") | snapshot(store / "features")
    counts = [
        vad.score(store, recipe=tiny, settings={"sensitivity": s}).events for s in (0.2, 0.95)
    ]
    assert counts[0] == 0 < len(vad.events(evening)) < counts[1]
    sql = "SELECT score FROM timelines ORDER BY video_id, start_s"
    assert vad.query(store, sql).equals(vad.query(evening, sql))
    assert snapshot(store / "frames") | snapshot(store / "features") == before


def test_status_shows_gaps_and_silent_cameras(evening, capsys):
    status = vad.status(evening)
    assert [(c.camera, c.gaps, c.silent_hours) for c in status.cameras] == [
        ("door", 1, None),
        ("yard", 0, pytest.approx(3290 / 3600, abs=1e-3)),
    ]
    assert status.gaps[0].starts_at == datetime.fromisoformat("2026-03-14 21:30:40+05:30")
    print_status(status, Format.table)
    printed = capsys.readouterr().out
    assert "door: gap: 59 min, from 2026-03-14 21:30:40" in printed
    assert "yard: silent: nothing in the 55 min from 2026-03-14 21:35:30" in printed


def test_a_camera_with_nothing_in_the_range_is_still_listed(evening):
    yard = vad.status(evening, since="2026-03-14 22:00").cameras[1]
    assert (yard.camera, yard.videos, round(yard.silent_hours, 1)) == ("yard", 0, 0.5)


def test_a_camera_that_records_on_motion_may_pause_as_long_as_it_often_does():
    clips = [(hour * 3600, hour * 3600 + 20) for hour in range(30)]
    assert silence_s(clips, 30.5 * 3600) is None
    assert silence_s(clips, 33 * 3600) == 4 * 3600 - 20
