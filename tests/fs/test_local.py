"""Windows will not replace or delete a file that another program is reading."""

import errno
import os

import pytest

from vad.errors import Inaccessible, StorageError
from vad.fs import base
from vad.fs.local import LocalStorage


@pytest.fixture
def refuse(monkeypatch):
    """Makes the next calls of a function of `os` fail as they do on Windows."""
    monkeypatch.setattr(base, "RETRY_DELAYS_S", (0, 0, 0))

    def patch(name, winerror, times):
        real, error = getattr(os, name), PermissionError(errno.EACCES, "Access is denied")
        error.winerror = winerror
        errors = [error] * times

        def call(*arguments, **options):
            if errors:
                raise errors.pop()
            return real(*arguments, **options)

        monkeypatch.setattr(os, name, call)

    return patch


def test_a_write_and_a_delete_wait_for_a_reader(refuse, tmp_path):
    file = tmp_path / "events.parquet"
    refuse("replace", 5, times=2)
    LocalStorage().write(str(file), b"new", str(tmp_path))
    assert file.read_bytes() == b"new"
    refuse("unlink", 32, times=2)
    LocalStorage().delete(str(file))
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("winerror", "kind", "message"),
    [(5, StorageError, "another program has it open"), (None, Inaccessible, "access denied")],
)
def test_a_file_that_stays_open_is_told_from_a_forbidden_one(
    winerror, kind, message, refuse, tmp_path
):
    refuse("replace", winerror, times=4)
    with pytest.raises(kind, match=message):
        LocalStorage().write(str(tmp_path / "events.parquet"), b"new", str(tmp_path))
