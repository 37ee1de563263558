import pytest

from tests.support.archive import Archive
from tests.support.in_process import without_ray


@pytest.fixture
def site(tmp_path, monkeypatch):
    without_ray(monkeypatch)
    return Archive(tmp_path)
