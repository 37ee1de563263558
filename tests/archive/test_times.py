from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from vad.archive.cameras_file import CamerasFile
from vad.archive.placement import VideoMetadata
from vad.archive.placer import Placer
from vad.archive.selection import Selection
from vad.archive.time_zones import local_time, possible_instants
from vad.archive.typed_times import parse_bound
from vad.errors import InputError

at = datetime.fromisoformat
LONDON = ZoneInfo("Europe/London")
# Both changes of each; Lord Howe moves by half an hour, and Santiago at midnight.
CHANGES = {
    "Europe/London": ("2025-03-30 01:00Z", "2025-10-26 01:00Z"),
    "America/New_York": ("2025-03-09 07:00Z", "2025-11-02 06:00Z"),
    "Australia/Lord_Howe": ("2025-10-04 15:30Z", "2025-04-05 15:00Z"),
    "America/Santiago": ("2025-09-07 04:00Z", "2025-04-06 03:00Z"),
}
changes = st.sampled_from([(ZoneInfo(z), at(t)) for z, both in CHANGES.items() for t in both])
nearby = st.integers(-3 * 3600, 3 * 3600).map(lambda seconds: timedelta(seconds=seconds))


def place(metadata, zone=LONDON, cameras="cameras: {}"):
    placer = Placer(CamerasFile.parse(cameras.encode(), "cameras.yaml"), zone, str.__eq__)
    return placer.place(metadata)


def named(instant, zone, suffix=""):
    return f"gate/{local_time(instant, zone):%Y%m%d_%H%M%S}{suffix}.mp4"


def recording(change, every_s, phase_s):
    first = change - timedelta(hours=3, seconds=phase_s)
    return [first + timedelta(seconds=n * every_s) for n in range(6 * 3600 // every_s + 1)]


@given(changes, nearby)
def test_a_lone_file_gets_its_true_time_or_is_flagged(change, shift):
    zone, true = change[0], change[1] + shift
    (found,) = place([VideoMetadata(named(true, zone), "x")], zone)
    assert bool(found.time_warning) == (len(possible_instants(local_time(true, zone), zone)) == 2)
    assert found.start == true.timestamp() or (
        found.time_warning and 0 < true.timestamp() - found.start <= 3600
    )
    window = Selection(zone, (), true, true + timedelta(seconds=1))
    assert window.may_hold(found, 10)


@given(
    changes, st.integers(200, 800), st.integers(0, 600), st.sampled_from(["counter", "modified"])
)
def test_file_order_resolves_the_repeated_hour(change, every_s, phase_s, order_by):
    zone, starts = change[0], recording(change[1], every_s, phase_s)
    assume(len({local_time(start, zone) for start in starts}) == len(starts))
    if order_by == "counter":
        metadata = [
            VideoMetadata(f"gate/{n}.dav", "x", stream_clock=local_time(s, zone))
            for n, s in enumerate(starts)
        ]
    else:
        metadata = [
            VideoMetadata(named(start, zone), "x", modified=start.timestamp() + 9000)
            for start in starts
        ]
    places = place(metadata[::-1], zone)[::-1]
    assert [(p.start, p.time_warning) for p in places] == [
        (start.timestamp(), None) for start in starts
    ]


@given(changes, st.sampled_from([600, 900, 1800]), st.sampled_from(["_1", " (1)"]))
def test_a_name_that_comes_up_again_is_the_second_pass(change, every_s, suffix):
    zone, starts, paths = change[0], recording(change[1], every_s, 0), []
    for start in starts:
        paths.append(named(start, zone, suffix * (named(start, zone) in paths)))
    places = place([VideoMetadata(path, "x") for path in paths], zone)
    assert [(p.start, p.time_warning) for p in places] == [
        (start.timestamp(), None) for start in starts
    ]


@given(changes, st.integers(200, 800), st.randoms())
def test_the_order_of_copying_resolves_nothing(change, every_s, random):
    zone, starts = change[0], recording(change[1], every_s, 0)
    metadata = [
        VideoMetadata(named(start, zone), "x", modified=2e9 + random.random()) for start in starts
    ]
    assume(len({clue.path for clue in metadata}) == len(metadata))
    for found, start in zip(place(metadata, zone), starts, strict=True):
        assert found.time_warning or found.start == start.timestamp()


@given(changes, st.sampled_from([0, 600, 5 * 3600]))
def test_a_local_stream_clock_runs_true_through_a_clock_change_and_a_pause(change, pause_s):
    zone, start = change[0], change[1] - timedelta(hours=2)
    resumed = change[1] + timedelta(seconds=pause_s)
    leap_s = (local_time(resumed, zone) - local_time(start, zone)).total_seconds() - 7200
    metadata = VideoMetadata(
        "a.dav", "x", stream_clock=local_time(start, zone), jumps=[(7200, leap_s)]
    )
    (found,) = place([metadata], zone)
    assert found.time_at(100) == start.timestamp() + 100
    assert found.time_at(7300) == resumed.timestamp() + 100


def test_a_time_that_the_zone_skips_is_flagged():
    (found,) = place([VideoMetadata("gate/20250330_013000.mp4", "x")])
    assert "does not exist in Europe/London" in found.time_warning


def test_the_path_comes_before_the_stream_and_the_stream_before_the_container():
    stream, created = at("2025-07-01 11:00"), at("2025-07-01 12:00Z")
    places = place(
        [
            VideoMetadata("a/20250701_100000.dav", "x", stream_clock=stream, created=created),
            VideoMetadata("b/1.dav", "x", stream_clock=stream, created=created),
            VideoMetadata("c/1.mp4", "x", created=created),
            VideoMetadata("d/2025-01-01/1-video.mp4", "x", created=created),
            VideoMetadata("e/1.mp4", "x", modified=1.7e9),
        ]
    )
    assert [p.time_source for p in places] == ["path", "stream", "container", None, None]
    assert [datetime.fromtimestamp(p.start, UTC).hour for p in places[:3]] == [9, 10, 12]


@pytest.mark.parametrize(("apart_s", "source"), [(60, "container"), (2, None)])
def test_creation_tags_that_overlap_date_a_conversion_and_not_the_footage(apart_s, source):
    tags = [at("2025-07-01 12:00Z") + timedelta(seconds=n * apart_s) for n in range(3)]
    metadata = [
        VideoMetadata(f"a/{n}.mp4", "x", created=tag, duration_s=60) for n, tag in enumerate(tags)
    ]
    assert [found.time_source for found in place(metadata)] == [source] * 3


@pytest.mark.parametrize(
    ("text", "since", "until"),
    [
        ("2025-07-01", "2025-06-30 23:00Z", "2025-07-01 23:00Z"),
        ("2025-07-01 22:00", "2025-07-01 21:00Z", None),
        ("2025-07-01T22:00:00-04:00", "2025-07-02 02:00Z", None),
        ("2025/7/1 10:30 PM", "2025-07-01 21:30Z", None),
        ("1 July 2025 22:00", "2025-07-01 21:00Z", None),
        ("25/06/2025 09:00", "2025-06-25 08:00Z", None),
        ("2025-10-26 01:30", "2025-10-26 00:30Z", "2025-10-26 01:30Z"),
        ("24h", "2025-10-26 09:00Z", None),
        ("2 days ago", "2025-10-25 09:00Z", None),
        ("22:00", "2025-10-26 22:00Z", None),
        ("2025-07-01 5pm", "2025-07-01 16:00Z", None),
        ("8am", "2025-10-27 08:00Z", None),
        ("yesterday", "2025-10-25 23:00Z", "2025-10-27 00:00Z"),
        ("Tuesday 22:00", "2025-10-21 21:00Z", None),
    ],
)
def test_a_typed_time(text, since, until):
    monday = at("2025-10-27 09:00Z")
    assert parse_bound(text, LONDON, monday, is_end=False) == at(since)
    assert parse_bound(text, LONDON, monday, is_end=True) == at(until or since)


@pytest.mark.parametrize(
    ("since", "message"),
    [
        ("03/04/2025", "day first or month first"),
        ("2025-02-30", "not a date"),
        ("24", "not a date"),
        ("2026-06-01", "not before --until"),
    ],
)
def test_an_unclear_time_is_refused(since, message):
    with pytest.raises(InputError, match=message):
        Selection.parse(LONDON, (), since, "2026-01-01")


@given(changes, nearby, st.integers(1, 3600), st.booleans(), st.integers(-30, 30))
def test_no_folder_that_holds_wanted_footage_goes_unlisted(change, shift, length_s, in_utc, hours):
    zone, start = change[0], change[1] + shift
    cameras = CamerasFile.parse(f"cameras: {{gate: {{clock_correction: {hours}h}}}}".encode(), "")
    folder = f"gate/{local_time(start, UTC if in_utc else zone):%Y/%m/%d}"
    moment = start + timedelta(hours=hours, seconds=length_s - 1)
    assert Selection(zone, (), moment, moment + timedelta(seconds=1)).may_be_in_folder(
        folder, cameras
    )
    assert not Selection(zone, (), moment + timedelta(4)).may_be_in_folder(folder, cameras)


@pytest.mark.parametrize(
    ("until", "end"),
    [
        ("06:00", "2025-07-02 05:00Z"),
        ("23:00", "2025-07-01 22:00Z"),
        ("wednesday 06:00", "2025-07-02 05:00Z"),
        ("tuesday 23:00", "2025-07-01 22:00Z"),
        ("tuesday", "2025-07-01 23:00Z"),
    ],
)
def test_a_range_ends_at_the_first_such_time_after_its_start(until, end):
    assert Selection.parse(LONDON, (), "2025-07-01 22:00", until).until == at(end)


def test_files_of_one_camera_that_overlap_are_flagged():
    metadata = [
        VideoMetadata(f"a/20250701_1200{s}.mp4", "x", duration_s=30) for s in ("00", "02", "40")
    ]
    assert [bool(found.time_warning) for found in place(metadata)] == [True, True, False]
