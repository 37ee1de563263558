import base64
import re

import vad
from tests.support.scenes import clip, save
from vad.archive.selection import Selection
from vad.review import strips
from vad.review.index import ReviewIndex
from vad.store.store import Store


def columns(store, camera, colours):
    """The seconds from the start at which a camera's strip has one of the colours."""
    index = ReviewIndex(opened := Store.open(str(store)))
    chart = strips.StripRenderer(index).draw(
        index.choose_recipe(), Selection(opened.zone, [camera])
    )
    (strip,) = chart.strips
    svg = base64.b64decode(strip.image.partition(",")[2]).decode()
    boxes = re.findall(r'x="(\d+)" y="\d+" width="(\d+)" height="\d+" fill="(#\w+)"', svg)
    step_s = (strip.until - strip.since) / strips.COLUMNS
    return {
        int((int(x) + n + 0.5) * step_s)
        for x, width, colour in boxes
        for n in range(int(width))
        if colour in colours
    }


def test_events_gaps_and_unreadable_files_lie_at_their_times(reviewed, monkeypatch):
    moving = {*range(10, 14), *range(38, 42), *range(185, 189)}
    for most in (strips.MOST_SCORE_FILES, 0):  # A large store's strips come from the ledger alone.
        monkeypatch.setattr(strips, "MOST_SCORE_FILES", most)
        high = columns(reviewed, "gate", strips.HIGH)
        assert moving <= high <= {second + n for second in moving for n in (-1, 0, 1)}
    assert columns(reviewed, "gate", [strips.GAP]) >= set(range(61, 179))
    assert not columns(reviewed, "gate", [strips.GAP]) & {*range(59), *range(181, 200)}
    assert columns(reviewed, "gate", [strips.UNREADABLE]) <= {120, 121}
    assert 120 in columns(reviewed, "gate", [strips.UNREADABLE])


def test_unscored_footage_and_a_broken_last_file_do_not_look_quiet(tmp_path):
    clip(tmp_path / "site/door/20260314_220000.mp4", 20)
    save(tmp_path / "site/door/20260314_220020.mp4", b"")
    vad.extract(tmp_path / "site", store := tmp_path / "store")
    assert columns(store, "door", [strips.UNSCORED]) == set(range(20))
    assert columns(store, "door", [strips.UNREADABLE]) == {19}
