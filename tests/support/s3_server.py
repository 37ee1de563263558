"""A real S3 server, SeaweedFS, on loopback."""

import json
import random
import socket
import subprocess
import time
from contextlib import suppress

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.tools import program

KEY, SECRET = "testkey", "testsecret"
UNDEALT_PORTS = random.SystemRandom().sample(range(20_000, 32_000), 5000)


def free_ports(count):
    """Below those that the system deals out, or a connection could take one before it is used."""
    ports = []
    while len(ports) < count:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port := UNDEALT_PORTS.pop()))
            ports.append(port)
    return ports


def client_environment(port):
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


class SeaweedFS:
    """It can be stopped and started again with its data. `guests` are keys with no rights."""

    def __init__(self, folder, port, guests=()):
        self._folder, self.port, self._process = folder, port, None
        identities = [{"name": KEY, "actions": ["Admin", "Read", "Write", "List"]}]
        identities += [{"name": key} for key in guests]
        for identity in identities:
            identity["credentials"] = [{"accessKey": identity["name"], "secretKey": SECRET}]
        (folder / "s3.json").write_text(json.dumps({"identities": identities}))
        names = [f"{s}.port{grpc}" for s in ("master", "volume", "filer") for grpc in ("", ".grpc")]
        ports = dict(zip([*names, "s3.port.grpc"], free_ports(7), strict=True)) | {"s3.port": port}
        options = f"""server -dir={folder} -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
            -master.peers=none -master.volumeSizeLimitMB=64 -volume.max=999 -volume.preStopSeconds=0
            -filer -s3 -s3.port.iceberg=0 -s3.config={folder}/s3.json"""
        self._command = [
            program("weed"),
            *options.split(),
            *(f"-{k}={v}" for k, v in ports.items()),
        ]

    def client(self, **config):
        keys = {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET}
        endpoint = f"http://127.0.0.1:{self.port}"
        return boto3.client("s3", endpoint_url=endpoint, config=Config(**config), **keys)

    def grant(self, bucket, policy):
        """What a user's policy allows in a bucket, as that bucket's own policy."""
        statements = []
        for statement in policy["Statement"]:
            named = statement["Resource"]
            if own := [r for r in ([named] if isinstance(named, str) else named) if bucket in r]:
                # SeaweedFS, unlike AWS, takes a listing's prefix for part of the resource.
                own += [f"{own[0]}/*"] * (statement["Action"] == "s3:ListBucket")
                statements.append(statement | {"Resource": own, "Principal": "*"})
        text = json.dumps(policy | {"Statement": statements})
        self.client().put_bucket_policy(Bucket=bucket, Policy=text)

    def start(self):
        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen(
                self._command, stdout=log, stderr=log, cwd=self._folder
            )
        impatient = self.client(retries={"total_max_attempts": 1})
        for _ in range(200):
            with suppress(BotoCoreError, ClientError):
                return impatient.list_buckets()
            time.sleep(0.3)
        raise TimeoutError(f"SeaweedFS did not start: see {self._folder}/log")

    def stop(self):
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
