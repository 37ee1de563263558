import pytest

import vad
from tests.support.scenes import clip
from tests.support.tools import assert_same_rows, run_vad, seconds_in_state

pytestmark = pytest.mark.usefixtures("shared_ray")


def test_bucket_to_bucket_gives_the_rows_of_a_local_scan(
    archive, scanned, tiny, s3, new_bucket, tmp_path
):
    bucket, store = new_bucket(), f"s3://{new_bucket()}/night 1/"
    for path in archive.rglob("*.mp4"):
        s3.upload_file(str(path), bucket, f"site/{path.relative_to(archive).as_posix()}")
    s3.put_object(Bucket=bucket, Key="site/empty folder/", Body=b"")
    s3.put_object(Bucket=bucket, Key="site-two/other.mp4", Body=b"")
    assert vad.scan(f"s3://{bucket}/site", store, recipe=tiny).problems == []
    assert_same_rows(scanned, store, ignoring=["uri"])
    assert vad.scan(f"s3://{bucket}/site/", store, recipe=tiny).decoded_hours == 0

    s3.upload_file(str(clip(tmp_path / "new.mp4")), bucket, "site/gate/long.mp4")
    vad.scan(f"s3://{bucket}/site", store, recipe=tiny)
    # Other footage under an old name is another video, and the old one keeps its rows.
    active = """SELECT list(start_s::INT ORDER BY start_s) AS steps
                FROM timelines JOIN videos USING (video_id)
                WHERE state = 'active' AND path = 'gate/long.mp4'
                GROUP BY video_id ORDER BY len(steps)"""
    new, old = map(tuple, vad.query(store, active).steps)
    assert (new, old) == ((9, 10, 11), seconds_in_state(scanned, "active")["gate/long.mp4"])
    assert vad.query(
        store, "FROM frames JOIN videos USING (video_id) WHERE time_s > duration_s"
    ).empty


def test_an_awkward_key_and_a_whole_bucket(tiny, s3, new_bucket, tmp_path):
    bucket, store, key = new_bucket(), f"s3://{new_bucket()}", "Cour 中庭/[ch2] 5%+?.MP4"
    s3.upload_file(str(clip(tmp_path / "a.mp4")), bucket, key)
    vad.scan(f"s3://{bucket}", store, recipe=tiny)
    assert seconds_in_state(store, "active") == {key: (9, 10, 11)}


@pytest.mark.parametrize(
    ("source", "environment", "message"),
    [
        ("s3://no-such-bucket/x", {}, "no such bucket"),
        ("s3://{}/typo", {}, "no such file or folder"),
        ("s3://{}", {"AWS_SECRET_ACCESS_KEY": "wrong"}, "secret key is wrong"),
        ("s3://{}", {"AWS_ACCESS_KEY_ID": "wrong"}, "access key is not known"),
        ("s3://{}", {"AWS_ENDPOINT_URL_S3": "http://127.0.0.1:9"}, "Could not connect"),
    ],
)
def test_a_wrong_bucket_or_credential_fails_in_one_line(
    source, environment, message, new_bucket, tmp_path, monkeypatch
):
    source = source.format(new_bucket())
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    result = run_vad("scan", source, tmp_path / "store")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert message in result.stderr
