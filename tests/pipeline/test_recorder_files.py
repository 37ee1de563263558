import csv

import pytest

import vad
from tests.support.recorder_files import KINDS, READABLE, recorder_file
from tests.support.scenes import save
from tests.support.tools import FOOTAGE, needs_footage, seconds_in_state


def test_every_kind_of_file_gets_its_status_duration_and_active_seconds(tmp_path, tiny):
    source, store = tmp_path / "source", tmp_path / "store"
    for name in KINDS:
        save(source / name, recorder_file(name))
    summary = vad.scan(source, store, recipe=tiny, fps=10)

    videos = vad.query(store, "FROM videos").set_index("path")
    assert videos.status.to_dict() == {name: kind.status for name, kind in KINDS.items()}
    durations = {name: KINDS[name].duration_s for name in READABLE}
    assert videos.duration_s.dropna().to_dict() == pytest.approx(durations, abs=0.11)
    active = seconds_in_state(store, "active")
    assert active == {name: KINDS[name].active for name in READABLE}
    assert seconds_in_state(store, "missing") == {name: KINDS[name].missing for name in READABLE}
    assert vad.query(store, "FROM timelines WHERE (state = 'missing') != (score IS NULL)").empty
    reported = {problem.path: problem for problem in summary.problems}
    assert set(reported) == {name for name, kind in KINDS.items() if kind.status != "ok"}
    assert all(KINDS[name].cause in problem.cause for name, problem in reported.items())
    assert reported["wiped.ts"].cause.endswith("missing in all: 4 s")
    assert summary.exit_code == 3
    assert vad.scan(source, store, recipe=tiny).exit_code == 0


def test_giving_a_rate_redoes_only_the_file_that_lacked_one_and_is_remembered(tmp_path, tiny):
    source, store = tmp_path / "source", tmp_path / "store"
    for name in ("no_rate.h265", "raw.h265"):
        save(source / name, recorder_file(name))
    (problem,) = vad.scan(source, store, recipe=tiny).problems
    assert (problem.path, "--fps" in problem.cause) == ("no_rate.h265", True)

    assert vad.scan(source, store, recipe=tiny, fps=5).decoded_hours * 3600 == pytest.approx(32)
    again = vad.scan(source, store, recipe=tiny)
    assert (again.decoded_hours, again.problems) == (0, [])
    assert list(vad.query(store, "FROM videos ORDER BY path").duration_s) == [32, 16]


@needs_footage
def test_the_reference_recorder_files(tmp_path, tiny):
    vad.scan(FOOTAGE / "recorders", tmp_path, recipe=tiny, fps=10)
    videos = vad.query(tmp_path, "FROM videos").set_index("path")
    active = seconds_in_state(tmp_path, "active")
    with (FOOTAGE / "recorders/made/expected.csv").open(encoding="utf-8") as table:
        for row in csv.DictReader(table):
            path = f"made/{row['file']}"
            assert videos.status[path] == row["status"], path
            if row["duration_s"]:
                assert videos.duration_s[path] == pytest.approx(float(row["duration_s"])), path
                expected = range(int(row["event_start_s"]), int(row["event_end_s"]))
                assert active[path] == tuple(expected), path
    assert videos.frame_count["real/A231130_171422_171436.265"] >= 174
    assert videos.status["real/video3.psf"] == "unreadable"
