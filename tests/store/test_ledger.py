import pytest

from vad.errors import InputError
from vad.fs.base import FileInfo
from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.records import Origin, VideoRecord
from vad.store.store import Store


def record(video_id, path="a.mp4"):
    return VideoRecord(video_id, FileInfo(f"/x/{path}", 1, "1"), Origin("/x", "x"), path)


def test_two_runs_that_overlap_lose_none_of_each_others_records(tmp_path):
    store = Store.open(str(tmp_path), may_be_new=True)
    one, other = Ledger(store), Ledger(store)
    for ledger, video_id, path in [(one, "a", "1"), (other, "b", "2"), (one, "b", "3")]:
        ledger.put(record(video_id, path))
        ledger.save()
    one.compact()
    other.put(record("c", "4"))
    other.compact()
    assert {r.video_id: r.path for r in Ledger(store)} == {"a": "1", "b": "3", "c": "4"}
    Ledger(store).compact()
    assert len(store.children(paths.LEDGER)) == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("holiday.jpg", "", "holds other files, such as holiday.jpg"),
        ("store.json", '{"shop": 1}', "not written by vad"),
        ("store.json", '{"format_version": 99}', "upgrade vad"),
    ],
)
def test_a_folder_that_is_not_this_releases_store_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        Store.open(str(tmp_path), may_be_new=True)


def test_a_record_that_could_not_be_read_back_is_never_saved(tmp_path):
    ledger = Ledger(store := Store.open(str(tmp_path), may_be_new=True))
    with pytest.raises(ValueError, match="path"):
        ledger.put(VideoRecord("a", FileInfo("a", 1, ""), Origin("", ""), path=None))
        ledger.save()
    assert not list(Ledger(store))
