"""Exports as recorders lay them out: cameras, wall-clock times, selections and moves."""

import json
import shutil
from collections import namedtuple
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import pytest

import vad
from tests.support.recorder_files import dahua
from tests.support.scenes import clip, crossing, encode, save
from tests.support.tools import assert_same_rows, run_vad, snapshot
from vad.progress import Progress
from vad.scan import waves

at = datetime.fromisoformat
ZONE = ZoneInfo("America/New_York")
# Clocks go back in the second night.
NIGHTS = [at(f"2025-11-0{day} 23:30").replace(tzinfo=ZONE) for day in (1, 2, 3)]
PLANTED = at("2025-11-03 23:30:40-05:00")
CAMERAS = ["depot/ch01", "nvr/CAM7/001", "shop/ch01", "till"]


@cache
def footage(seconds, events, seed):
    return encode(crossing(seconds, events, (160, 120), 5, seed), fps=5)


def write_export(root):
    """Two minutes a night from four cameras. On the last, the box crosses all but the depot's."""
    for night in NIGHTS:
        events = ((38, 44),) if night is NIGHTS[-1] else ()
        save(root / f"shop/ch01_{night:%Y%m%d%H%M%S}.mp4", footage(120, events, 1))
        save(root / f"depot/ch01_{night:%Y%m%d%H%M%S}.mp4", footage(120, (), 2))
        name = f"nvr/CAM7/{night:%Y-%m-%d}/001/dav/23/23.30.00-23.32.00[R][0@0][0].dav"
        pictures = crossing(120, events, (160, 120), 5, 3)
        save(root / name, dahua(f"{night:%Y-%m-%d %H:%M}", pictures, fps=5))
        for offset in range(0, 120, 10):
            utc = night.astimezone(UTC) + timedelta(seconds=offset)
            shifted = tuple((a - offset, b - offset) for a, b in events if -10 < a - offset < 10)
            save(
                root / f"recordings/{utc:%Y-%m-%d/%H}/till/{utc:%M.%S}.mp4", footage(10, shifted, 4)
            )
    return root


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return write_export(tmp_path_factory.mktemp("disk") / "export")


@pytest.fixture(scope="module")
def whole(export, tiny, tmp_path_factory):
    store = tmp_path_factory.mktemp("whole")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", ZONE.key)
        assert vad.scan(export, store, recipe=tiny).timezone == ZONE.key
    return store


@pytest.fixture
def store(whole, tmp_path):
    return shutil.copytree(whole, tmp_path / "store")


@pytest.fixture
def scan(tiny):
    return lambda source, store, **more: vad.scan(
        source, store, recipe=tiny, timezone=ZONE.key, **more
    )


def test_the_planted_event_is_found_at_its_true_time_in_every_layout(whole):
    assert [camera.camera for camera in vad.status(whole).cameras] == CAMERAS
    assert sorted(vad.events(whole).camera) == CAMERAS[1:]
    for camera in CAMERAS[1:]:
        result = run_vad(
            "events", whole, "--camera", camera, "--since", "2025-11-03 22:00", "--format=json"
        )
        (event,) = json.loads(result.stdout)
        assert (event["starts_at"], event["ends_at"]) == (
            "2025-11-03T23:30:35-05:00",
            "2025-11-03T23:30:47-05:00",
        )
    assert "2025-11-03 23:30:35-05:00" in run_vad("events", whole).stdout


def test_everything_that_reads_results_takes_a_selection(whole):
    assert vad.events(whole, until=PLANTED - timedelta(seconds=6)).empty
    assert vad.events(whole, since=PLANTED + timedelta(seconds=8)).empty
    assert len(vad.events(whole, since=PLANTED, until=PLANTED + timedelta(seconds=1))) == 3
    (camera,) = vad.status(whole, camera="TILL", since="2025-11-02", until="2025-11-02").cameras
    assert (camera.videos, camera.starts_at, camera.events) == (12, NIGHTS[1], 0)
    steps = vad.query(whole, "FROM timelines", camera="*/ch01", since=PLANTED)
    assert (len(steps), steps.starts_at.min(), set(steps.date)) == (160, PLANTED, {"2025-11-03"})
    with pytest.raises(vad.InputError, match="could be depot/ch01 or shop/ch01"):
        vad.events(whole, camera="ch01")


def test_a_selected_scan_decodes_only_that_part_and_the_rest_can_follow(
    export, whole, scan, tmp_path
):
    since = PLANTED + timedelta(seconds=5)
    summary = scan(export, tmp_path, camera=["till", "shop/ch01"], since=since)
    assert summary.decoded_hours * 3600 == pytest.approx(80 + 120)
    assert [p.cause for p in summary.problems] == ["3 date folders outside the range"]
    assert [camera.unfinished for camera in vad.status(tmp_path).cameras] == [0, 0]
    assert scan(export, tmp_path, rescore=True).decoded_hours * 3600 == pytest.approx(1440 - 200)
    assert set(vad.events(tmp_path).event_id) == set(vad.events(whole).event_id)


def test_a_dry_run_tells_what_is_there_and_what_is_done_and_writes_nothing(
    export, store, tiny, tmp_path
):
    outlook = vad.dry_run(export, tmp_path / "new", timezone=ZONE.key)
    assert not (tmp_path / "new").exists()
    assert [c.camera for c in outlook.cameras] == CAMERAS
    assert {(str(c.first_day), str(c.last_day), c.hours) for c in outlook.cameras} == {
        ("2025-11-01", "2025-11-03", 0.1)
    }
    assert 0 < outlook.expected_s[0] < outlook.expected_s[1]
    assert sum(path.stat().st_size for path in snapshot(store)) < outlook.expected_bytes[1]
    before = snapshot(store)
    text = run_vad("scan", export, store, "--recipe", tiny, "--dry-run").stdout
    assert (ZONE.key in text, "Nothing is left" in text, snapshot(store)) == (True, True, before)


def test_a_scan_warns_before_it_fills_the_disk_and_stops_short(export, scan, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(100_000))
    said = []
    progress = Progress()
    progress.say = said.append
    with pytest.raises(vad.VadError, match="nearly full"):
        scan(export, tmp_path, progress=progress)
    assert any("disk will fill up" in line for line in said)


def test_finished_days_can_be_read_while_the_rest_runs(export, whole, scan, tmp_path, monkeypatch):
    monkeypatch.setattr(waves, "FIRST_WAVE_S", 50)
    readable = set()
    progress = Progress()
    sql = "SELECT DISTINCT video_id FROM videos JOIN timelines USING (video_id)"
    progress.advance = lambda _: readable.add(len(vad.query(tmp_path, sql)))
    scan(export, tmp_path, progress=progress)
    assert len(readable) >= 3
    assert_same_rows(whole, tmp_path)


def test_a_cameras_file_is_kept_and_decodes_and_encodes_nothing(
    export, store, scan, tiny, tmp_path
):
    text = b"cameras: {shop/ch01: {name: 'Stock: A/B', timezone: UTC, clock_correction: -1m}}"
    cameras = save(tmp_path / "cameras.yaml", text)
    vad.score(store, recipe=tiny, settings={"name": "other"})
    before = snapshot(store / "frames") | snapshot(store / "features")
    vad.score(store, recipe=tiny, cameras_file=cameras)
    cameras.unlink()
    assert scan(export, store).scored_videos == 0
    assert snapshot(store / "frames") | snapshot(store / "features") == before

    events = vad.events(store, camera="stock: a/b")
    assert list(events.starts_at) == [at("2025-11-03 23:29:35Z")] * 2
    steps = vad.query(
        store, "FROM timelines WHERE camera NOT IN ('till', 'nvr/CAM7/001', 'depot/ch01')"
    )
    assert (len(steps), set(steps.camera)) == (720, {"Stock: A/B"})
    assert set(steps.groupby("recipe").starts_at.min()) == {at("2025-11-01 23:29Z")}


def test_an_empty_answer_says_what_it_rests_on(export, store, scan):
    assert "No events in 0.00 hours" in run_vad("events", store, "--since", "2026-01-01").stdout
    problems = scan(export, store, camera="shop/ch01", since="2026-01-01").problems
    assert "3 files outside the range, dated 2025-11-01 to 2025-11-03" in problems[0].cause


def test_a_stores_zone_is_fixed(export, store, tiny):
    with pytest.raises(vad.InputError, match="America/New_York, fixed"):
        vad.scan(export, store, recipe=tiny, timezone="Asia/Tokyo")


@pytest.mark.parametrize("part", ["", "shop", "recordings/2025-11-04"])
def test_a_moved_archive_is_not_decoded_again(export, whole, store, scan, tmp_path, part):
    moved = shutil.copytree(export, tmp_path / "other drive/renamed", copy_function=shutil.copyfile)
    assert scan(moved / part, store).decoded_hours == 0
    assert scan(moved, store).decoded_hours == 0
    assert_same_rows(whole, store, ignoring=["uri"])
    assert vad.query(store, "FROM videos").uri.str.startswith(str(moved)).all()


def test_an_archive_moved_to_a_bucket_is_not_decoded_again(
    export, whole, store, scan, s3, new_bucket
):
    bucket = new_bucket()
    for path in snapshot(export):
        s3.upload_file(str(path), bucket, path.relative_to(export).as_posix())
    summary = scan(f"s3://{bucket}", store, since="2025-11-03 22:00")
    assert (summary.videos, summary.decoded_hours, len(summary.problems)) == (15, 0, 1)
    assert scan(f"s3://{bucket}", store).decoded_hours == 0
    assert_same_rows(whole, store, ignoring=["uri"])


def test_subfolders_and_then_their_parent(export, whole, scan, tmp_path, tmp_path_factory):
    scan(export / "shop", tmp_path)
    scan(export / "depot", tmp_path)
    assert [camera.camera for camera in vad.status(tmp_path).cameras] == ["ch01", "depot/ch01"]
    cameras = save(tmp_path_factory.mktemp("c") / "c.yaml", b"cameras: {ch01: shop/ch01}")
    summary = scan(export, tmp_path, cameras_file=cameras)
    assert (summary.decoded_hours * 3600, summary.problems) == (pytest.approx(720), [])
    assert scan(export / "shop", tmp_path).scored_videos == 0
    columns = ["camera", "starts_at", "path"]
    found, expected = (vad.events(s).sort_values("camera")[columns] for s in (tmp_path, whole))
    assert found.to_dict("list") == expected.to_dict("list")
    assert len(vad.query(tmp_path, "FROM timelines")) == 1440


def test_after_a_pause_the_wall_clock_leaps_and_playback_does_not(scan, tmp_path):
    pictures = crossing(300, [(276, 284)], (160, 120), 5)
    save(tmp_path / "gate/1.dav", dahua("2025-07-01 23:50:00", pictures, pause=(280, 600), fps=5))
    scan(tmp_path / "gate", tmp_path / "store")
    assert list(vad.query(tmp_path / "store", "FROM videos").time_source) == ["stream"]
    events = vad.events(tmp_path / "store").sort_values("start_s")
    assert [(e.start_s, e.end_s, f"{e.starts_at:%d %H:%M:%S%z}") for e in events.itertuples()] == [
        (273, 280, "01 23:54:33-0400"),
        (280, 287, "02 00:04:40-0400"),
    ]
    steps = vad.query(
        tmp_path / "store", "FROM timelines WHERE start_s IN (279, 280) ORDER BY start_s"
    )
    assert steps.starts_at[1] - steps.starts_at[0] == timedelta(seconds=601)


def test_undated_footage_is_never_dropped_in_silence(scan, tmp_path):
    source, store = tmp_path / "source", tmp_path / "store"
    clip(source / "gate/1.mp4", 300, [(280, 284)])
    tagged = encode(prepare=lambda c: c.metadata.update(creation_time="2025-07-01T12:00:00Z"))
    save(source / "yard/1.mp4", tagged)
    summary = scan(source, store, since="2025-07-01")
    assert (summary.videos, [p.path for p in summary.problems]) == (1, ["gate"])
    scan(source, store)
    assert "1 event with no known time" in run_vad("events", store, "--since", "24h").stdout
    cameras = save(tmp_path / "c.yaml", b"cameras: {gate: {start: 2025-07-01 08:00}}")
    scan(source, store, cameras_file=cameras)
    assert list(vad.query(store, "FROM videos ORDER BY path").time_source) == [
        "manual",
        "container",
    ]
    assert list(vad.events(store).starts_at) == [at("2025-07-01 08:04:37-04:00")]


def test_one_of_two_streams_is_scanned_and_the_other_stands_in_for_damage(scan, tmp_path):
    def name(stream, minute):
        return (
            tmp_path
            / f"drive/2026-09-10/Rec{stream}02_DST20260910_00{minute}00_00{minute}16_67_98.mp4"
        )

    for stream, minute in [("M", 10), ("S", 10), ("S", 20), ("M", 30), ("S", 30)]:
        clip(name(stream, minute))
    whole_file = name("M", 30).read_bytes()
    save(name("M", 30), whole_file[:2000] + bytes(1500) + whole_file[3500:])
    summary = scan(tmp_path / "drive", tmp_path / "store")
    videos = vad.query(tmp_path / "store", "FROM videos ORDER BY starts_at, path")
    assert [path[14] for path in videos.path] == ["M", "S", "M", "S"]
    assert set(videos.camera) == {"drive"}
    assert sorted(problem.kind for problem in summary.problems) == ["left out", "partial"]


def test_motion_triggered_clips_cause_no_event_at_their_joins(scan, tmp_path):
    for number in range(40):
        start = at("2025-07-01 08:00") + timedelta(minutes=7 * number)
        pictures = crossing(10, [(2, 8)], (160, 120), 5)
        brightness = 1 - number % 3 * 0.15
        dimmed = ((picture * brightness).astype("uint8") for picture in pictures)
        save(tmp_path / f"gate/{start:%Y%m%d_%H%M%S}.mp4", encode(dimmed, fps=5))
    assert scan(tmp_path / "gate", tmp_path / "store").events == 0
    sql = "SELECT min(start_s), max(start_s) FROM timelines WHERE state = 'active'"
    assert list(vad.query(tmp_path / "store", sql).iloc[0]) == [2, 7]


def test_litter_is_skipped_and_a_closed_format_is_named(scan, tmp_path):
    clip(tmp_path / "source/gate/1.mp4")
    for name in ("gate/._1.mp4", "gate/@eaDir/1.mp4/x.mp4", "$RECYCLE.BIN/x.mp4"):
        save(tmp_path / "source" / name, b"junk")
    save(tmp_path / "source/yard.BVR", encode(form="h264"))
    save(tmp_path / "source/door.ubv", bytes(range(256)))
    problems = scan(tmp_path / "source", tmp_path / "store").problems
    assert [(p.path, p.kind) for p in problems] == [
        ("door.ubv", "unreadable"),
        ("yard.BVR", "unreadable"),
    ]
    assert "UniFi Protect; export" in problems[0].cause
    assert "Blue Iris; export" in problems[1].cause
