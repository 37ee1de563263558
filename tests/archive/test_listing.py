import os
import sys

import pytest

from tests.support.scenes import encode, save
from vad.archive.listing import list_source
from vad.errors import InputError


def touch(folder, *names):
    for name in names:
        save(folder / name, b"x")


def paths(source):
    return [video.path for video in list_source(str(source)).videos]


def test_videos_are_found_at_any_depth_in_any_case_and_in_natural_order(tmp_path):
    touch(tmp_path, "a/b/c/part10.DAV", "a/b/c/part2.Mp4", "top.264", "v.psf", "a/notes.txt")
    assert paths(tmp_path) == ["a/b/c/part2.Mp4", "a/b/c/part10.DAV", "top.264", "v.psf"]
    assert list_source(str(tmp_path)).not_video == ["a/notes.txt"]


def test_a_video_with_an_unknown_extension_is_known_by_its_content(tmp_path):
    save(tmp_path / "rec.001", encode(form="mpegts"))
    save(tmp_path / "rec", encode())
    touch(tmp_path, "index.bin")
    assert paths(tmp_path) == ["rec", "rec.001"]


def test_a_source_may_be_a_file_or_a_glob(tmp_path):
    touch(tmp_path, "gate/1.mp4", "gate/old/2.MP4", "yard/3.mp4", "yard/4.avi", "[x]/5.mp4")
    assert paths(tmp_path / "yard/4.avi") == ["4.avi"]
    assert paths(tmp_path / "[gy]a*/*.mp4") == ["gate/1.mp4", "yard/3.mp4"]
    assert paths(tmp_path / "gate/**/*.mp4") == ["1.mp4", "old/2.MP4"]
    assert paths(tmp_path / "ga*") == ["gate/1.mp4", "gate/old/2.MP4"]
    assert paths(tmp_path / "[x]") == ["5.mp4"]


def test_links_are_followed_once_and_a_broken_one_is_reported(tmp_path):
    touch(tmp_path, "source/gate/1.mp4", "elsewhere/2.mp4")
    for name, target in {"far": "elsewhere", "loop": "source", "dead.mp4": "nowhere"}.items():
        (tmp_path / "source" / name).symlink_to(tmp_path / target)
    assert paths(tmp_path / "source") == ["far/2.mp4", "gate/1.mp4"]
    assert len(list_source(str(tmp_path / "source")).unlisted) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such a name")
def test_a_name_that_is_not_unicode_is_listed(tmp_path):
    touch(tmp_path, os.fsdecode(b"entr\xe9e/1.mp4"))
    assert paths(tmp_path) == ["entr\\xe9e/1.mp4"]


def test_a_source_with_no_videos_is_refused(tmp_path):
    with pytest.raises(InputError, match="no such file or folder"):
        paths(tmp_path / "typo")
    touch(tmp_path, "a.jpg")
    with pytest.raises(InputError, match="no videos among its 1 file"):
        paths(tmp_path)
