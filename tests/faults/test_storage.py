"""A bucket that fails, and a disk that fills."""

import io
import json
import os
import random
import shlex
import subprocess
import time
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import vad
from tests.support.cameras import wait_for
from tests.support.nights import name_of, running
from tests.support.s3_proxy import S3Proxy
from tests.support.s3_server import SECRET, SeaweedFS, client_environment, free_ports
from tests.support.tools import command, program


def through(proxy):
    return os.environ | client_environment(proxy.server_port)


@pytest.mark.parametrize(
    "faults",
    [
        ("SlowDown", "cut"),
        pytest.param(("SlowDown",), marks=pytest.mark.slow),
        pytest.param(("cut",), marks=pytest.mark.slow),
    ],
    ids="-".join,
)
def test_a_bucket_that_refuses_or_cuts_requests_at_random(faults, night, s3_server, undisturbed):
    rng, share = random.Random(0), 0.04 if len(faults) > 1 else 0.15

    def fault(*_):
        return rng.choice(faults) if rng.random() < share else None

    with S3Proxy(s3_server.port, fault) as proxy, night.started(env=through(proxy)) as run:
        output = run.communicate()[0]
    assert run.returncode == 0, output
    assert {request.fault for request in proxy.passed} == {None, *faults}
    night.assert_equals(undisturbed)


@pytest.mark.slow
def test_a_bucket_that_is_stopped_for_30_s(night, s3_server, undisturbed):
    with night.started() as run:
        wait_for(lambda: night.has("frames"))
        s3_server.stop()
        time.sleep(30)
        s3_server.start()
        output = run.communicate()[0]
    assert run.returncode in (0, 1) and "Traceback" not in output, output
    assert night.scan().exit_code == 0
    night.assert_equals(undisturbed)


@pytest.mark.slow
def test_archived_and_forbidden_objects_are_told_as_such_and_tried_again(
    night, s3_server, undisturbed
):
    archived, forbidden = name_of("gate", 0), name_of("yard", 1)

    def fault(method, path):
        if path.endswith(archived) and method == "GET":
            return "InvalidObjectState"
        return "AccessDenied" if path.endswith(forbidden) else None

    extract = command("extract", *night.arguments)
    with S3Proxy(s3_server.port, fault) as proxy, running(extract, env=through(proxy)) as run:
        output = run.communicate()[0]
    assert run.returncode == 1
    assert f"{archived}: archived: it is in an archive class" in output
    assert f"{forbidden}: forbidden: access denied" in output
    assert {problem.kind for problem in vad.status(night.store).problems} == {
        "archived",
        "forbidden",
    }
    assert night.scan().problems == []
    night.assert_equals(undisturbed)


@pytest.mark.slow
@pytest.mark.parametrize("room_kb", [60, 400])
def test_a_full_disk(room_kb, night, undisturbed, tmp_path):
    """On a small disk of its own, which another program fills but for a little room."""
    if subprocess.run([program("unshare"), "-rm", "true"]).returncode:
        pytest.skip("this system gives users no mounts of their own")
    (disk := tmp_path / "disk").mkdir()
    source, _, *options = night.arguments
    scan = shlex.join(command("scan", source, disk / "store", *options))
    script = f"""
        mount -t tmpfs -o size=100m none {disk}
        {scan} & run=$!
        until [ -d {disk}/store/frames ]; do sleep 0.05; done
        head -c {room_kb}k /dev/zero > {disk}/room; cat /dev/zero > {disk}/filler; rm {disk}/room
        wait $run; echo "first: $?"
        {scan}; echo "still full: $?"
        rm {disk}/filler
        {scan}; echo "rerun: $?"
        cp -r {disk}/store {tmp_path}/store"""
    with running(["unshare", "-rm", "sh", "-c", script]) as run:
        output = run.communicate()[0]
    assert "first: 1" in output and "still full: 1" in output and "rerun: 0" in output, output
    assert "Traceback" not in output and ("nearly full" in output or "No space left" in output)
    night.store = tmp_path / "store"
    night.assert_equals(undisturbed)


@pytest.mark.slow
def test_the_policy_is_enough_and_the_source_may_be_on_another_server(
    footage, tiny, undisturbed, night, tmp_path
):
    policy = json.loads((Path(__file__).parents[2] / "cluster/aws/s3-policy.json").read_text())
    with SeaweedFS(tmp_path, *free_ports(1), guests=["nightly"]) as other:
        admin = other.client()
        for bucket in ("cctv-archive", "cctv-results"):
            admin.create_bucket(Bucket=bucket)
            other.grant(bucket, policy)
        for path in footage.rglob("*.mp4"):
            admin.upload_file(str(path), "cctv-archive", f"site/{path.relative_to(footage)}")
        own = {"ENDPOINT_URL": admin.meta.endpoint_url, "ACCESS_KEY_ID": "nightly"}
        settings = {
            f"VAD_S3_CCTV_ARCHIVE_{k}": v for k, v in (own | {"SECRET_ACCESS_KEY": SECRET}).items()
        }
        (config := tmp_path / "config").write_text(
            f"[profile results]\nendpoint_url = {admin.meta.endpoint_url}\n"
            f"aws_access_key_id = nightly\naws_secret_access_key = {SECRET}\n"
        )
        settings |= {"VAD_S3_CCTV_RESULTS_PROFILE": "results", "AWS_CONFIG_FILE": str(config)}

        def scan(source, store):
            with running(
                command("scan", source, store, *night.arguments[2:]), env=os.environ | settings
            ) as run:
                return run.communicate()[0], run.returncode

        assert scan("s3://cctv-archive/site", night.store)[1] == 0
        night.assert_equals(undisturbed)
        output, code = scan(night.source, "s3://cctv-results/site")
        assert code == 0 and "events found" in output, output
        output, code = scan(night.source, "s3://cctv-archive/store")
        assert code == 2 and "access denied" in output, output
        for entry in admin.list_objects_v2(Bucket="cctv-results")["Contents"]:
            data = admin.get_object(Bucket="cctv-results", Key=entry["Key"])["Body"].read()
            is_table = entry["Key"].endswith((".parquet", ".ledger"))
            assert SECRET not in str(
                pq.read_table(io.BytesIO(data)).to_pylist() if is_table else data
            )
