"""A dated file that is overwritten with other footage, so that two videos have one time."""

import hashlib

import pytest

import vad
from tests.support.archive import Archive, footage
from tests.support.scenes import save

NAME = "gate/gate_20261231220000.mp4"
OLD, NEW = {"seconds": 30, "events": ((20, 23),)}, {"seconds": 16, "events": ((9, 12),)}
RANGE = {"camera": "gate", "since": "2026-12-31 22:00:00", "until": "2026-12-31 22:00:25"}


def overwritten_archive(folder):
    """The old footage is the longer, and its event is marked real."""
    archive = Archive(folder)
    archive.write(NAME, footage(**OLD))
    archive.scan()
    archive.mark_all()
    archive.write(NAME, footage(**NEW))
    archive.scan()
    return archive


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return overwritten_archive(tmp_path_factory.mktemp("overwritten"))


def new_event(archive):
    (event_id,) = archive.events().query("verdict != 'real'").event_id
    return event_id


def sources(done):
    return [row["source_sha256"] for row in done.rows]


def sha256(scene):
    return hashlib.sha256(footage(**scene)).hexdigest()


def test_a_range_gives_the_footage_that_is_there_now(archive, tmp_path):
    done = vad.export(archive.store, tmp_path / "out", **RANGE)
    assert sources(done) == [sha256(NEW)] and not done.failures
    assert done.notes == ["gate: left out: 1 video that other footage has overwritten."]


def test_an_event_takes_no_padding_from_the_video_that_it_overwrote(archive, tmp_path):
    done = vad.export(archive.store, tmp_path / "out", event=new_event(archive))
    assert sources(done) == [sha256(NEW)] and done.notes == done.failures == []


def test_status_and_the_videos_table_tell_of_it_but_later_scans_do_not(archive):
    status = vad.status(archive.store)
    assert [camera.overwritten for camera in status.cameras] == [1]
    warnings = archive.query("FROM videos ORDER BY duration_s").warning.fillna("")
    assert ["overwritten" in warning for warning in warnings] == [False, True]
    assert status.problems == archive.scan().problems == []


def test_a_video_that_lost_its_name_is_exported_while_its_own_file_holds_it(tmp_path):
    archive = overwritten_archive(tmp_path)
    save(tmp_path / "copy/nvr" / NAME, footage(**OLD))
    archive.scan(tmp_path / "copy/nvr")
    assert archive.query("FROM videos WHERE warning IS NOT NULL").duration_s.tolist() == [16]
    for out in ("as scanned", "touched"):
        done = vad.export(archive.store, tmp_path / out, event=new_event(archive))
        assert sources(done) == [sha256(NEW)] and done.notes == done.failures == []
        archive.touch()
