import errno
import io

import pytest

from tests.support.scenes import encode, save
from vad.errors import SourceChanged, StorageError
from vad.fs import base
from vad.fs.local import LocalStorage
from vad.fs.source_file import SourceFile
from vad.video.reader import ChunkReader
from vad.video.spans import Chunk


@pytest.fixture
def path(tmp_path):
    return save(tmp_path / "a.ts", encode(form="mpegts"))


def decode(path, meanwhile=lambda: None):
    with SourceFile(LocalStorage().stat(str(path))) as file:
        meanwhile()
        reader = ChunkReader(file, Chunk())
        return len(list(reader)), reader.coverage.damage


def fail_reads(monkeypatch, path, times):
    failures = iter(range(times))

    class FlakyDisk(io.BytesIO):
        def read(self, size=-1):
            if self.tell() > 30_000 and next(failures, None) is not None:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(size)

    monkeypatch.setattr(base, "RETRY_DELAYS_S", (0, 0, 0))
    monkeypatch.setattr(LocalStorage, "open", lambda *_: FlakyDisk(path.read_bytes()))
    return failures


def test_a_passing_failure_is_retried_and_loses_nothing(path, monkeypatch):
    failures = fail_reads(monkeypatch, path, times=3)
    assert decode(path) == (160, None)
    assert not list(failures)


def test_a_lasting_failure_is_a_storage_error_and_not_damage(path, monkeypatch):
    fail_reads(monkeypatch, path, times=1000)
    with pytest.raises(StorageError, match=r"a\.ts: Input/output error"):
        decode(path)


def test_a_file_that_changes_or_goes_is_not_trusted(path):
    with pytest.raises(SourceChanged, match="changed"):
        decode(path, meanwhile=lambda: path.write_bytes(path.read_bytes()[:50_000]))
    with pytest.raises(SourceChanged, match="deleted"):
        decode(path, meanwhile=path.unlink)
