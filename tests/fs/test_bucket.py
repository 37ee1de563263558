"""One bucket of a real server, behind a proxy that sees each request."""

import json
import pickle
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.fs
import pytest

import vad
from tests.support.s3_instance_role import instance_role
from tests.support.s3_proxy import S3Proxy
from vad.errors import Inaccessible, StorageError
from vad.fs import base, storage_for
from vad.fs.s3 import filesystem
from vad.store.store import Store


@dataclass
class Bucket:
    name: str
    proxy: S3Proxy
    monkeypatch: pytest.MonkeyPatch

    @property
    def uri(self):
        return f"s3://{self.name}"

    def set(self, setting, value):
        self.monkeypatch.setenv(f"VAD_S3_{self.name.upper().replace('-', '_')}_{setting}", value)

    def refuse(self, code):
        self.proxy.fault = lambda *_: code

    def read_with_every_client(self):
        """boto3 and s3fs, and s3fs under DuckDB and under the Arrow that Ray Train sends out."""
        storage = storage_for(self.uri)
        storage.resolve(self.uri)
        assert storage.children(self.uri) and storage.stat(f"{self.uri}/a.mp4").size == 7
        assert storage.read(f"{self.uri}/a.mp4") == b"footage"
        with storage.open(f"{self.uri}/a.mp4", 4) as file:
            assert file.read() == b"footage"
        assert list(vad.query(self.uri, "FROM videos").video_id) == ["a"]
        arrow = pyarrow.fs.PyFileSystem(pyarrow.fs.FSSpecHandler(filesystem(self.uri)))
        with pickle.loads(pickle.dumps(arrow)).open_input_file(f"{self.name}/a.mp4") as file:
            assert file.read() == b"footage"


@pytest.fixture(scope="module")
def name(s3):
    s3.create_bucket(Bucket="one-video")
    (store := Store("s3://one-video", ZoneInfo("UTC"))).create()
    store.write("a.mp4", b"footage")
    store.write_table("videos/a.parquet", pa.table({"video_id": ["a"]}))
    return "one-video"


@pytest.fixture
def bucket(name, s3_server, monkeypatch):
    """The proxy's address is new each time, and so is the client."""
    monkeypatch.setattr(base, "RETRY_DELAYS_S", ())
    with S3Proxy(s3_server.port) as proxy:
        (bucket := Bucket(name, proxy, monkeypatch)).set("ENDPOINT_URL", proxy.url)
        yield bucket


def test_a_whole_read_is_one_request(bucket):
    assert storage_for(bucket.uri).read(f"{bucket.uri}/a.mp4") == b"footage"
    assert [request.method for request in bucket.proxy.passed] == ["GET"]


def test_a_missed_look_up_of_an_instances_credentials_is_made_again(bucket, monkeypatch):
    storage = storage_for(bucket.uri)
    with instance_role(monkeypatch) as service:
        service.misses = 2  # One call looks twice, so the first fails and the next must recover.
        with pytest.raises(StorageError, match="Unable to locate credentials"):
            storage.children(bucket.uri)
        assert storage.read(f"{bucket.uri}/a.mp4") == b"footage"
        service.misses = 1
        assert storage.resolve(bucket.uri) == bucket.uri


@pytest.mark.parametrize(
    ("code", "message"),
    [("ExpiredToken", "token has expired"), ("RequestTimeTooSkewed", "the clock of")],
)
def test_an_expired_token_or_a_wrong_clock_is_no_forbidden_file(code, message, bucket):
    bucket.refuse(code)
    storage, file = storage_for(bucket.uri), f"{bucket.uri}/a.mp4"
    with pytest.raises(vad.InputError, match=message):
        storage.resolve(bucket.uri)
    for call in (storage.stat, storage.read, storage.children, storage.delete):
        with pytest.raises(StorageError, match=message) as caught:
            call(file)
        assert not isinstance(caught.value, Inaccessible)


def test_a_program_uses_credentials_that_were_renewed_while_it_ran(bucket, monkeypatch):
    bucket.refuse("ExpiredToken")
    with monkeypatch.context() as patch, pytest.raises(StorageError):
        patch.setenv("AWS_ACCESS_KEY_ID", "expired")
        storage_for(bucket.uri).children(bucket.uri)
    bucket.refuse(None)
    assert storage_for(bucket.uri).children(bucket.uri)


def test_a_forbidden_file_is_still_told_as_such(bucket):
    bucket.refuse("AccessDenied")
    with pytest.raises(Inaccessible, match=r"a\.mp4: access denied"):
        storage_for(bucket.uri).stat(f"{bucket.uri}/a.mp4")


def test_every_request_to_a_requester_pays_bucket_agrees_to_pay(bucket):
    bucket.set("REQUESTER_PAYS", "true")
    bucket.read_with_every_client()
    storage_for(bucket.uri).write(f"{bucket.uri}/new", b"", "")
    storage_for(bucket.uri).delete(f"{bucket.uri}/new")
    assert {r.headers["x-amz-request-payer"] for r in bucket.proxy.passed} == {"requester"}


def test_no_request_to_an_anonymous_bucket_is_signed(bucket, s3):
    everything = [f"arn:aws:s3:::{bucket.name}", f"arn:aws:s3:::{bucket.name}/*"]
    public = {"Effect": "Allow", "Principal": "*", "Resource": everything}
    public["Action"] = ["s3:GetObject", "s3:ListBucket"]
    policy = json.dumps({"Version": "2012-10-17", "Statement": [public]})
    s3.put_bucket_policy(Bucket=bucket.name, Policy=policy)
    bucket.set("ANONYMOUS", "1")
    bucket.read_with_every_client()
    assert {r.headers["Authorization"] for r in bucket.proxy.passed} == {None}

    bucket.set("ANONYMOUS", "maybe")
    with pytest.raises(vad.InputError, match="ANONYMOUS=maybe: give true or false"):
        storage_for(bucket.uri).resolve(bucket.uri)


def test_only_a_versioned_bucket_keeps_what_is_deleted(bucket, s3, new_bucket, tmp_path):
    assert storage_for(str(tmp_path)).keeps_deleted(str(tmp_path)) is False
    store = f"s3://{(versioned := new_bucket())}/store"
    assert storage_for(store).keeps_deleted(store) is False
    for status in ("Enabled", "Suspended"):
        s3.put_bucket_versioning(Bucket=versioned, VersioningConfiguration={"Status": status})
        assert storage_for(store).keeps_deleted(store) is True
    for code in ("AccessDenied", "NotImplemented"):
        bucket.refuse(code)
        assert storage_for(bucket.uri).keeps_deleted(bucket.uri) is None
