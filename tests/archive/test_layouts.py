import csv
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vad.archive.layouts import read_path, top_of_layout
from vad.archive.siblings import read_paths

# The named recorders' rows follow their public docs and users' reports. All are model-labelled.
with Path(__file__).with_name("layouts.csv").open(encoding="utf-8") as table:
    ROWS = list(csv.DictReader(table))

LAYOUTS = [
    "shop/ch{n:02}_{t:%Y%m%d%H%M%S}.mp4",
    "NVR_ch{n}_main_{t:%Y%m%d%H%M%S}_{t:%Y%m%d}235959.dav",
    "CAM1/{t:%Y-%m-%d}/{n:03}/dav/{t:%H}/{t:%H.%M.%S}-23.59.59[M][0@0][0].dav",
    "recordings/{t:%Y-%m-%d/%H}/till_{n}/{t:%M.%S}.mp4",
    "recordings/{t:%Y-%m-%d/%H}/{n}/{t:%M.%S}.mp4",
    "door{n}/{t:%Y/%m/%d}/RLC_{t:%Y%m%d%H%M%S}.mp4",
    "Wide {n} {t:%Y-%m-%d %I.%M.%S %p}.mp4",
    "garden{n}/A{t:%y%m%d_%H%M%S}_235959.265",
    "gate{n}/{t:%Y%m%d/%H%M%S}.mp4",
]
moments = st.datetimes(
    datetime.fromisoformat("2005-01-01"), datetime.fromisoformat("2026-12-01")
).map(lambda moment: moment.replace(microsecond=0))


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["path"])
def test_a_path_gives_its_camera_and_start(row):
    parsed = read_path(row["path"])
    assert parsed.camera == row["camera"]
    assert parsed.start == (datetime.fromisoformat(row["start"]) if row["start"] else None)


@given(st.sampled_from(LAYOUTS), moments, moments, st.integers(1, 64))
def test_a_cameras_name_never_depends_on_the_time(layout, one, other, channel):
    first, second = (read_path(layout.format(t=t, n=channel)) for t in (one, other))
    assert first.camera == second.camera != read_path(layout.format(t=one, n=channel + 1)).camera
    assert first.start.replace(tzinfo=None) == one


@given(st.text("0123456789-_./ TZ:+ampMhs٣²", max_size=50))
def test_no_path_raises(path):
    read_paths([f"{path}.mp4", f"2026-01-02/{path}.mp4"])


@pytest.mark.parametrize(
    ("path", "is_sub"),
    [
        ("d/RecS02_DST20260910_000740_000804_6732828_983366.mp4", True),
        ("d/RecM02_DST20260910_000740_000804_6732828_983366.mp4", False),
        ("NVR_ch1_sub_20230131000000_20230131010000.dav", True),
        ("gate/sub/20230131000000.mp4", True),
        ("subway/subway_20230131000000.mp4", False),
    ],
)
def test_a_sub_stream_is_known_by_its_name(path, is_sub):
    assert read_path(path).is_sub_stream == is_sub


def test_one_unmistakable_date_settles_the_order_of_its_neighbours():
    paths = ["gate/03-04-2026 10.00.00.mp4", "gate/13-04-2026 10.00.00.mp4"]
    assert "more than one order" in read_path(paths[0]).date_warning
    assert read_paths(paths)[paths[0]].start == datetime.fromisoformat("2026-04-03 10:00")


@pytest.mark.parametrize(
    "layout",
    [
        "gate_{:%d%m%y_%H%M%S}.mp4",
        "gate_{:%y%m%d%H%M%S}.mp4",
        "gate_{:%m-%d-%y_%H-%M-%S}.mp4",
        "gate/{:%d%m%y/%H%M%S}.mp4",
        "{:%y-%m/%y-%m-%d/%H-%M-%S}_gate_001.mp4",
    ],
)
@pytest.mark.parametrize("first", ["2024-03-15 14:30", "2024-03-30 14:30", "2021-11-09 09:00"])
def test_a_few_days_settle_the_order_of_a_date_with_a_short_year(layout, first):
    starts = [datetime.fromisoformat(first) + timedelta(days) for days in range(4)]
    parsed = read_paths(map(layout.format, starts)).values()
    assert [(f.camera, f.start, f.date_warning) for f in parsed] == [
        ("gate", start, None) for start in starts
    ]


@pytest.mark.parametrize("path", ["gate_150324_143000.mp4", "gate_20000101_000512.mp4"])
def test_a_doubtful_date_says_so(path):
    assert read_paths([path])[path].date_warning


@pytest.mark.parametrize("endings", [("1", "2"), ("NF", "NR"), ("001F", "002R")])
def test_files_that_start_together_are_different_cameras(endings):
    parsed = read_paths(f"van/20260403_120000_{ending}.mp4" for ending in endings)
    assert len({each.camera for each in parsed.values()}) == 2


def test_a_numbered_camera_is_not_taken_for_the_hour_once_a_day():
    parsed = read_paths(
        f"2026-04-03/{n}/{hour}.15.00.mp4" for n in ("01", "02") for hour in ("01", "02")
    )
    assert [each.camera for each in parsed.values()] == ["01", "01", "02", "02"]


def test_a_counter_before_the_date_is_no_camera_but_a_channel_is():
    def cameras(shape):
        return {each.camera for each in read_paths(shape.format(n) for n in (1, 2, 3)).values()}

    assert cameras("gate/10{0}_2026040{0}_120000.mp4") == {"gate"}
    assert cameras("gate/0000{0}_20260401_120000.mp4") == {"gate"}
    assert cameras("7-0{0}-2026040112{0}000.mkv") == {"7"}
    assert len(cameras("site/10{0}_20260401_120000.mp4")) == 3
    assert len(cameras("site/ch00{0}_2026040{0}_120000.mp4")) == 3


def test_initials_under_a_date_folder_are_cameras_if_there_are_several():
    parsed = read_paths(f"nvr/2026/04/03/{name}_20260403120000.mp4" for name in ("NE", "SW"))
    assert [each.camera for each in parsed.values()] == ["nvr/NE", "nvr/SW"]


def test_counters_are_not_times_just_after_midnight():
    for shape in ("gate/20260403_000{}.mp4", "gate/2026-04-03/00000{}.mp4"):
        parsed = read_paths(shape.format(number) for number in (1, 2, 3)).values()
        assert {(each.camera, each.start, str(each.day)) for each in parsed} == {
            ("gate", None, "2026-04-03")
        }


@pytest.mark.parametrize(
    ("folder", "top"),
    [
        ("/mnt/CAM1/2026-04-03/001/dav/11", "/mnt/CAM1"),
        ("/mnt/Front/2026/04", "/mnt/Front"),
        ("s3://b/recordings/2026-04-03/23/till", "s3://b/recordings"),
        ("/mnt/drive/Mp4Record/2026-04-03", "/mnt/drive"),
        ("/mnt/2026-04-03/case/shop", "/mnt/2026-04-03/case/shop"),
        ("/mnt/2001", "/mnt/2001"),
    ],
)
def test_a_source_inside_date_folders_is_read_from_above_them(folder, top):
    assert top_of_layout(folder) == top
