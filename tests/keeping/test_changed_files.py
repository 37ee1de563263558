"""Files that are touched, grow, or give their name to other footage."""

import shutil
from datetime import UTC, datetime, timedelta

import cv2
import pytest

import vad
from tests.support.archive import Archive, footage
from tests.support.scenes import crossing, encode
from tests.support.tools import assert_same_rows, snapshot
from vad.cli.main import run_as_job
from vad.progress import Progress

OLD, TODAY = "gate/20260314_220000", f"gate/{datetime.now(UTC) - timedelta(hours=2):%Y%m%d_%H%M%S}"
EARLY = ((2, 5),)
LONG = {"seconds": 150, "events": ((9, 12), (70, 73), (140, 143))}


def results(store):
    return {
        p: at
        for p, at in snapshot(store).items()
        if p.parts[-2] != "runs" and "_" not in p.parts[len(store.parts)]
    }


def interrupt_at(stage):
    def begin(name, *_):
        if name == stage:
            raise KeyboardInterrupt

    (progress := Progress()).begin = begin
    return progress


def export_real(site, out):
    return " ".join(vad.export(site.store, out, verdict="real").failures)


def uncompressed(events):
    """Every such file has one size, and the same still pictures at both ends."""
    return encode(crossing(16, events, (160, 120), 5), "avi", "rawvideo", {}, fps=5)


@pytest.mark.parametrize("since", ["24h", None])
def test_touched_files_keep_their_results_and_verdicts(site, since):
    site.write(f"{OLD}.mp4")
    site.write(f"{TODAY}.mp4", footage(seed=1))
    site.write("gate/20260314_230000.mp4", b"")
    site.scan()
    events, before = site.mark_all(), results(site.store)
    site.touch()
    summary = site.scan(since=since)
    assert (summary.decoded_hours, summary.scored_videos, summary.exit_code) == (0, 0, 0)
    assert site.events().equals(events) and list(events.verdict) == ["real"] * 2
    assert results(site.store) == before


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("gate/1.mp4", footage, lambda: footage(20, EARLY)),
        (f"{OLD}.mp4", footage, lambda: footage(16, ((8, 11),))),
        ("gate/1.avi", lambda: uncompressed(((9, 12),)), lambda: uncompressed(EARLY)),
    ],
    ids=["undated", "dated", "of one size"],
)
def test_other_footage_under_an_old_name_is_another_video(site, name, old, new, tmp_path):
    site.write(name, old())
    site.scan()
    (real,) = site.mark_all().itertuples()
    site.write(name, new())
    assert ["has taken this name" in p.cause for p in site.scan().problems] == [True]
    events = site.events()
    assert events.video_id.nunique() == 2 and len(site.query("FROM videos")) == 2
    assert list(events[events.verdict == "real"].event_id) == [real.event_id]
    assert list(site.query("FROM verdicts").path) == [name]
    assert "no longer the footage" in export_real(site, tmp_path / "a")

    site.write(name, old())  # The first card is put back.
    assert site.scan().decoded_hours == 0 and site.events().equals(events)
    assert "no longer the footage" not in export_real(site, tmp_path / "b")


def test_a_start_stays_with_the_footage_that_it_was_given_for(site):
    def starts():
        rows = site.query("SELECT strftime(starts_at, '%d %H:%M:%S') AS at FROM videos ORDER BY 1")
        return list(rows["at"].fillna("none"))

    site.cameras = "cameras: {gate: {start: 2026-03-14 22:00}}"
    for number in (1, 2):
        site.write(f"gate/{number}.mp4", footage(events=((number, 5),)))
    site.scan()
    for number in (1, 2, 3):
        site.write(f"gate/{number}.mp4", footage(10, ((number, 6),)))
    site.scan()
    assert starts() == ["14 22:00:00", "14 22:00:16", "none", "none", "none"]
    site.cameras = "cameras: {gate: {start: 2026-03-20 08:00}}"
    site.scan()
    assert starts() == ["14 22:00:00", "14 22:00:16", "20 08:00:00", "20 08:00:10", "20 08:00:20"]


def unfinished_matroska(whole):
    """As a recorder leaves it until it closes it: with another header."""
    return whole[: len(whole) // 2].replace(b"Lavf", b"Open")


@pytest.mark.parametrize(
    ("form", "begun"),
    [
        ("mpegts", lambda whole: whole[: len(whole) // 376 * 188]),
        ("mpegts", lambda whole: whole[: len(whole) // 376 * 188].ljust(len(whole), b"\0")),
        ("matroska", unfinished_matroska),
    ],
    ids=["appended", "laid out as zeros", "header rewritten"],
)
def test_a_file_that_has_only_grown_is_the_same_video(site, form, begun, tmp_path):
    whole, settings = footage(form=form, **LONG), {"chunk_s": 60}
    site.write(f"{OLD}.ts", begun(whole))
    site.scan(settings=settings)
    before, first_part = site.mark_all(), results(site.store)
    site.write(f"{OLD}.ts", whole)
    site.scan(settings=settings, since="24h")
    assert results(site.store) == first_part
    with pytest.raises(KeyboardInterrupt):
        site.scan(settings=settings, progress=interrupt_at("Scanning"))
    assert site.events().equals(before) and vad.status(site.store).cameras[0].unfinished == 1

    assert site.scan(settings=settings, since="2026-03-14 22:02").problems == []
    assert list(site.events().verdict.fillna(""))[::2] == ["real", ""]
    (fresh := Archive(tmp_path)).store = tmp_path / "fresh"
    fresh.scan(settings=settings)
    assert_same_rows(site.store, fresh.store)


def test_a_file_that_grew_and_moved_is_the_same_video(site, tmp_path):
    whole = footage(form="mpegts", **LONG)
    site.write("gate/20260313_220000.mp4")
    site.write(f"{OLD}.ts", whole[: 188 * 200])
    site.scan()
    site.write(f"{OLD}.ts", whole)
    site.scan(shutil.move(site.source, tmp_path / "other drive"))
    assert sorted(site.query("FROM videos").duration_s) == [16, 150]


def test_a_folder_of_pictures_may_be_touched_and_may_grow(site):
    (folder := site.source / "gate/clip").mkdir(parents=True)
    for number, picture in enumerate(crossing(16, size=(96, 64), fps=5)):
        cv2.imwrite(str(folder / f"{number:03}.png"), picture)
        if number == 69:
            site.scan(fps=5)
            site.mark_all()
            site.touch()
            assert site.scan().decoded_hours == 0
    site.scan()
    assert list(site.query("FROM videos").duration_s) == [16]
    assert list(site.events().verdict) == ["real"]


@pytest.mark.parametrize("again", [{"retry_unreadable": True}, {"fps": 5}])
def test_reading_again_deletes_nothing_first(site, again):
    raw = encode(crossing(16, [(1, 6)], (160, 120), 5), "mjpeg", "mjpeg", {}, pix_fmt="yuvj420p")
    site.write("gate/1.mjpeg", raw[:-3000] + bytes(1000) + b"\xff\xd8\xff\xc0" + bytes(50))
    site.scan()
    before = site.mark_all()
    with pytest.raises(KeyboardInterrupt):
        site.scan(progress=interrupt_at("Scanning"), **again)
    assert site.events().equals(before) and len(before) and len(site.query("FROM frames"))


def test_a_job_that_reads_no_file_is_no_success(site, monkeypatch):
    def exit_code():
        with pytest.raises(SystemExit) as stop:
            run_as_job("extract")
        return stop.value.code

    monkeypatch.setattr("sys.argv", ["extract.py", str(site.source), str(site.store)])
    site.write("gate/1.mp4", b"The export was cancelled.")
    assert [exit_code(), exit_code()] == [1, 1]
    site.write("gate/2.mp4")
    site.write("gate/3.mp4", b"")
    assert exit_code() == 0
    site.write("gate/4.mp4", b"")
    assert exit_code() == 3
    statuses = site.query("FROM runs ORDER BY started_at").status
    assert list(statuses) == ["failed", "failed", "done", "failed"]
