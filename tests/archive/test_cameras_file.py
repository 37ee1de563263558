from datetime import UTC, datetime

import pytest

from vad.archive.cameras_file import CamerasFile
from vad.archive.placement import VideoMetadata
from vad.archive.placer import Placer
from vad.archive.time_zones import zone_named
from vad.errors import InputError


def place(text, *metadata):
    placer = Placer(CamerasFile.parse(text.encode(), "cameras.yaml"), zone_named("UTC"), str.__eq__)
    places = placer.place([VideoMetadata(c, "x") if isinstance(c, str) else c for c in metadata])
    shown = [p.start and f"{datetime.fromtimestamp(p.start, UTC):%m-%d %H:%M:%S}" for p in places]
    return list(zip((p.camera for p in places), shown, strict=True)), placer.warnings


def test_a_name_a_zone_and_a_correction():
    text = """
    cameras:
      "*": {timezone: europe/berlin}
      001: {Name: No, Clock Correction: -3m20s}
      shop/ch01: {time zone: America/New_York}
    """
    paths = [
        "CAM/001/20260701_120000.mp4",
        "shop/ch01_20260701120000.mp4",
        "a.20260701_120000Z.mp4",
    ]
    assert place(text, *paths) == (
        [("No", "07-01 09:56:40"), ("shop/ch01", "07-01 16:00:00"), ("a", "07-01 12:00:00")],
        [],
    )


def test_a_pattern_reads_a_layout_that_the_rules_cannot():
    text = 'pattern: "%d%m%y/*/{camera}#%H%M"'
    found, _ = place(text, "east/030426/x7/door#2215.avi", "gate/20260101_000000.mp4")
    assert found == [("east/door", "04-03 22:15:00"), ("gate", "01-01 00:00:00")]


def test_files_follow_a_manual_start_while_the_view_stays_the_same():
    views = {"p1": "aa", "p2": "aa", "p10": "bb", "p11": "bb", "p12": "bb"}
    metadata = [
        VideoMetadata(f"d/{n}.mp4", "x", duration_s=90, first_view=v[0], last_view=v[1])
        for n, v in views.items()
    ]
    found, _ = place("cameras: {d: {start: 2026-03-14 22:00}}", *metadata)
    assert [start for _, start in found] == ["03-14 22:00:00", "03-14 22:01:30", None, None, None]
    found, _ = place("cameras: {d: {start: {P11.mp4: 14 March 2026 23:00}}}", *metadata)
    assert [start for _, start in found] == [None, None, None, "03-14 23:00:00", "03-14 23:01:30"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("cameras: {shop/ch1: Till}", "did you mean 'shop/ch01'?"),
        ("cameras: {ch01: Till}", "could be depot/ch01 or shop/ch01"),
        ("cameras: {shop/ch01: {start: 2026-01-01 10:00}}", "start is not used"),
        ('pattern: "{camera}/x%Y%m%d"', "fits no file"),
    ],
)
def test_an_entry_that_has_no_effect_is_reported(text, complaint):
    _, (found,) = place(text, "shop/ch01_20260701120000.mp4", "depot/ch01_20260701120000.mp4")
    assert complaint in found


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("gate: {name: A}", "gate: no such key"),
        ("cameras: {a: {zone: UTC}}", "a: zone: no such key"),
        ("cameras: {a: {timezone: London}}", "did you mean Europe/London"),
        ("cameras: {a: {timezone: EST}}", "not a time zone's full name"),
        ("cameras: {a: {clock_correction: 90}}", "needs units"),
        ("cameras: {a: {clock_correction: 1:30}}", "needs units"),
        ("cameras: {a: {start: 03/04/2026 10:00}}", "day first or month first"),
        ("cameras: {a: {start: 2026-03-04}}", "needs a time of day"),
        ("cameras:\n  a: A\n  a: B", "line 3: a is given twice"),
        ("pattern: {camera}/%Y", "quote"),
        ("pattern: '%H%M'", "needs a year"),
        ("pattern: '%Q'", "%Q is not known"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(InputError, match=f"cameras.yaml.*{message}"):
        CamerasFile.parse(text.encode(), "cameras.yaml")
