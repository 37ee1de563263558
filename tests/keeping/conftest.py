import pytest

from tests.support.archive import Archive


@pytest.fixture
def site(tmp_path):
    return Archive(tmp_path)
