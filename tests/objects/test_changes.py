"""Left and taken, through the commands."""

import json
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest

import vad
from tests.support.objects import Actor, objects_recipe, render_scene
from tests.support.tools import FOOTAGE, needs_footage
from vad.cli.main import main
from vad.errors import InputError
from vad.review.changes import before_and_after
from vad.stages.objects.snapshots import FrameSource
from vad.store.ledger import Ledger
from vad.store.store import Store

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# One person leaves a case, and another stands by. The case goes while nothing is recorded.
ACTORS = [
    Actor("suitcase", [(9, 0.5, 0.8), (30, 0.5, 0.8)]),
    Actor("person", [(6, -0.05, 0.8), (9, 0.5, 0.8), (12, 1.05, 0.8)]),
    Actor("person", [(5, -0.05, 0.5), (7, 0.25, 0.5), (100, 0.25, 0.5)]),
]
FILES = {"220000": (0, 10), "220010": (10, 10), "220020": (20, 10), "233000": (40, 20)}
ZONES = "cameras: {yard: {zones: {Loading Bay: {polygon: [[0.1, 0.1], [0.9, 1]], use: watch}%s}}}"
ROWS = "FROM changes JOIN videos USING (video_id) SELECT changes.* ORDER BY path"
GAP = "during a gap in the recording, from 2026-03-14 22:00:30 to 2026-03-14 23:30:00"


def cameras_file(folder, text=ZONES % ""):
    (path := folder / "cameras.yaml").write_text(text)
    return path


def scan(folder, store, source=None, **options):
    options = {"recipe": folder / "objects.yaml", "cameras_file": folder / "cameras.yaml"} | options
    vad.scan(source or folder / "site", store, timezone="UTC", **options)


@pytest.fixture(scope="module")
def scanned(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("changes")
    for name, (start_s, duration_s) in FILES.items():
        path = folder / f"site/yard/20260314_{name}.mp4"
        render_scene(path, ACTORS, duration_s, start_s=start_s)
    objects_recipe(folder, tiny_model), cameras_file(folder)
    scan(folder, folder / "store")
    return folder


@pytest.fixture
def store(scanned, tmp_path):
    return shutil.copytree(scanned / "store", tmp_path / "store")


def pictures_of(store, event):
    opened = Store.open(str(store))
    place = event.zone, event.video_id, event.peak_s
    return before_and_after(opened, Ledger(opened), "objects", *place)


def test_what_is_left_across_files_and_taken_in_a_gap_gives_an_event_each(store):
    left, taken = vad.events(store, zone="loading bay", sort="time").itertuples()
    assert (left.kind, left.label, taken.label) == ("rule", "left", "taken")
    assert left.starts_at <= pd.Timestamp("2026-03-14 22:00:09Z") <= left.ends_at
    assert f'something was taken from the zone "Loading Bay" {GAP}' in taken.reason
    for event in (left, taken):
        assert list(event.box.values()) == pytest.approx(ACTORS[0].box(9), abs=0.02)
        assert len(set(pictures_of(store, event))) == 2


def test_a_scan_file_by_file_gives_the_same_rows(scanned, tmp_path):
    (tmp_path / "site/yard").mkdir(parents=True)
    first, second, *rest = sorted((scanned / "site/yard").iterdir())
    for files in ([first, second], rest[:1], rest[1:]):
        for file in files:
            shutil.copy2(file, tmp_path / "site/yard")
        scan(scanned, tmp_path / "store", tmp_path / "site")
    rows = (vad.query(folder / "store", ROWS) for folder in (scanned, tmp_path))
    pd.testing.assert_frame_equal(*rows)


def test_a_camera_with_no_watched_zone_reads_no_frames(scanned, store, tmp_path, monkeypatch):
    monkeypatch.delattr(FrameSource, "has_all")
    scan(scanned, store, cameras_file=cameras_file(tmp_path, "cameras: {yard: {}}"))
    assert vad.query(store, ROWS).empty


def test_an_ignored_zone_hides_a_change(scanned, store, tmp_path):
    zones = ZONES % ", bins: {polygon: [[0.4, 0.6], [0.6, 0.9]], use: ignore}"
    scan(scanned, store, cameras_file=cameras_file(tmp_path, zones))
    assert vad.query(store, ROWS).empty
    assert vad.changes(store, zone="loading bay").empty
    assert len(vad.changes(store, zone="bins")) == 2


@pytest.mark.parametrize(("hours", "is_due"), [("always", True), ("09:00-10:00", False)])
def test_a_zone_that_wants_items_tells_of_changes_in_its_hours(
    scanned, store, tmp_path, hours, is_due
):
    text = (ZONES % "").replace("use: watch", f"objects: [item], alert: {hours}")
    before = len(vad.query(store, "FROM changes"))
    scan(scanned, store, cameras_file=cameras_file(tmp_path, text))
    assert before and len(vad.query(store, "FROM changes")) == (before if is_due else 0)


def test_changes_outlast_their_pictures(scanned, store):
    rows = vad.query(store, ROWS)
    vad.prune(store, older_than="1d", trust_clocks=True, yes=True)
    scan(scanned, store, rescore=True)
    pd.testing.assert_frame_equal(vad.query(store, ROWS), rows)
    assert pictures_of(store, next(vad.events(store, label="left").itertuples())) is None
    with pytest.raises(InputError, match="only 4 files whose pictures have been pruned"):
        vad.changes(store, area="0,0,1,1")


def test_the_command_gives_the_times_on_either_side_and_the_pictures(store, tmp_path, capsys):
    options = ["--zone", "loading  bay", "--out", str(tmp_path / "out"), "--format", "json"]
    with pytest.raises(SystemExit, match="0"):
        main(["changes", str(store), *options])
    shown = capsys.readouterr()
    left, taken = json.loads(shown.out)
    assert left["before_at"] < "2026-03-14T22:00:09" < left["after_at"] < "2026-03-14T22:00:13"
    assert taken["reason"].endswith(GAP)
    assert len(list((tmp_path / "out").iterdir())) == 4 and Path(left["after_picture"]).is_file()
    assert "The recording has 1 gap" in shown.err


def test_a_range_of_time_finds_what_began_in_it_and_says_what_it_lacks(store):
    def kinds(since, until, area=(0.4, 0.6, 0.6, 0.9)):
        times = {"since": f"2026-03-14 {since}", "until": f"2026-03-14 {until}"}
        return list(vad.changes(store, area=area, **times).change)

    assert kinds("22:00:08", "22:00:10") == ["left"]
    assert kinds("22:30", "22:40") == ["taken"]
    with pytest.warns(UserWarning, match="The footage starts at 2026-03-14 22:00:00"):
        assert kinds("21:00", "23:59", area="70%, 0, 100%, 100%") == []
    with pytest.raises(InputError, match="yard: nothing to compare: it has no footage from"):
        kinds("10:00", "11:00")


def test_frames_that_are_stored_as_video_are_searched_too(scanned, tmp_path):
    settings = {"sampler": {"name": "copy", "codec": "h264", "most_fps": 2}}
    vad.extract(scanned / "site", tmp_path / "store", timezone="UTC", settings=settings)
    with pytest.warns(UserWarning, match="stands still is listed too"):
        found = vad.changes(tmp_path / "store", area="0.4,0.6,0.6,0.9", out=tmp_path / "out")
    assert list(found.change) == ["left", "taken"]
    assert found.before_picture.notna().all()


def test_a_store_of_format_1_can_be_asked(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "fixtures/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    assert vad.changes(tmp_path / "store", area="0,0,1,1").empty


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give one of --zone NAME and --area"),
        ({"zone": "Loding Bay"}, "did you mean 'Loading Bay'"),
        ({"area": "10,20,300,200"}, "--area: corners are shares"),
        ({"area": (0, 0, 1)}, "--area: needs 2 to"),
        ({"area": "0,0,1,1", "stay": "soon"}, "--stay: "),
        ({"area": "0,0,1,1", "camera": "gate"}, "no camera named 'gate'"),
        ({"area": "0,0,1,1", "out": Path(__file__).parent}, "is not empty"),
    ],
)
def test_bad_input_is_refused(scanned, options, message):
    with pytest.raises(InputError, match=message):
        vad.changes(scanned / "store", **options)


@needs_footage
def test_a_real_abandoned_bag_is_the_only_change(tmp_path):
    clip = FOOTAGE / "incidents/AbandonedObject/aboda4.mp4"
    vad.extract(clip, tmp_path / "store", timezone="UTC")
    (change,) = vad.changes(tmp_path / "store", area="0,0,1,1").itertuples()
    # The dark bag lies against a dark kerb, so it is only sure to be a change.
    assert change.change in ("left", "changed") and change.before_s < 14.5 < change.after_s
    assert list(change.box.values()) == pytest.approx([0.62, 0.77, 0.71, 0.86], abs=0.03)
