"""A real S3 server, SeaweedFS, on loopback."""

import json
import select
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.tools import program

KEY, SECRET = "testkey", "testsecret"


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in sockets]


def client_environment(port):
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@contextmanager
def seaweedfs(folder, port):
    credentials = [{"accessKey": KEY, "secretKey": SECRET}]
    actions = ["Admin", "Read", "Write", "List"]
    identity = {"name": "test", "credentials": credentials, "actions": actions}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{s}.port{grpc}" for s in ("master", "volume", "filer") for grpc in ("", ".grpc")]
    ports = dict(zip([*names, "s3.port.grpc"], free_ports(7), strict=True)) | {"s3.port": port}
    options = f"""server -dir={folder} -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
        -master.peers=none -master.volumeSizeLimitMB=64 -volume.max=200 -volume.preStopSeconds=0
        -filer -s3 -s3.port.iceberg=0 -s3.config={folder}/s3.json"""
    arguments = [program("weed"), *options.split(), *(f"-{k}={v}" for k, v in ports.items())]
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(arguments, stdout=log, stderr=log, cwd=folder)
    try:
        yield _ready_client(folder)
    finally:
        server.kill()
        server.wait()


@contextmanager
def cutting_proxy(upstream_port, cuts):
    """Yield a port that drops the first `cuts` long answers half way, and the list of those cut."""
    made = []

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with (
                socket.create_connection(("127.0.0.1", upstream_port)) as server,
                suppress(OSError),
            ):
                answered = 0
                while sender := select.select([self.request, server], [], [])[0][0]:
                    if not (data := sender.recv(8192)):
                        return
                    answered = answered + len(data) if sender is server else 0
                    if answered > 30_000 and len(made) < cuts:
                        made.append(answered)
                        return
                    (self.request if sender is server else server).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield proxy.server_address[1], made
        proxy.shutdown()


def _ready_client(folder):
    client = boto3.client("s3", config=Config(retries={"total_max_attempts": 1}))
    for _ in range(200):
        try:
            client.list_buckets()
            return boto3.client("s3")
        except (BotoCoreError, ClientError):
            time.sleep(0.3)
    raise TimeoutError(f"SeaweedFS did not start: see {folder}/log")
