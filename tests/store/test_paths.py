import re
from urllib.parse import unquote

from hypothesis import example, given
from hypothesis import strategies as st

from vad.archive.placement import Place
from vad.store import paths


@given(st.text(min_size=1))
@example("CON")
@example('a<b>:"c|d?*. ')
@example("../..")
@example("入口" * 200)
def test_any_camera_name_is_one_safe_folder_on_windows_and_in_s3(camera):
    _, _, folder, _, _ = paths.timeline("default", Place(camera, camera), "0" * 16).split("/")
    assert not re.search(r'[\x00-\x20<>:"\\|?*#&+{}\[\]^~`]|\.$', folder)
    assert len(folder.encode()) < 120
    assert unquote(folder) == f"camera={camera}" or len(camera.encode()) > 33
