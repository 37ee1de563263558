"""A real Ray head and worker nodes on this machine, on loopback and with token auth.

    eval "$(python cluster/local.py start --workers 2)"
    ray job submit --working-dir . -- python jobs/scan.py SOURCE STORE
    python cluster/local.py add --cpus 0 --gpus 1
    python cluster/local.py stop

The nodes inherit this shell's environment, and so its AWS settings. Linux and macOS only.
"""

import argparse
import json
import os
import secrets
import shlex
import shutil
import site
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import psutil

LOOPBACK = "127.0.0.1"
START_S = 120
PRIVATE = {
    "RAY_AUTH_MODE": "token",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Binds every port to loopback, on Linux too.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": f"http://{LOOPBACK}:9/",
}
# With that switch `ray start` refuses to join a head, and without it looks for a route to the
# internet to learn its own address.
RAY_ON_LOOPBACK = f"""
import ray._private.ray_constants as constants, ray._private.services as services, sys
constants.ENABLE_RAY_CLUSTER = "--head" not in sys.argv
services.node_ip_address_from_perspective = lambda address=None: "{LOOPBACK}"
from ray.scripts.scripts import main
main()
"""
AGENT_PORTS = ["dashboard-agent-listen-port", "dashboard-agent-grpc-port", "metrics-export-port"]


class LocalCluster:
    """All that it knows is in its folder, so another process can add to it or stop it."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._file = folder.absolute(), folder.absolute() / "cluster.json"
        self._state: dict[str, Any] = (
            json.loads(self._file.read_text()) if self._file.exists() else {}
        )

    @property
    def environment(self) -> dict[str, str]:
        """For `ray job submit`, and for vad itself."""
        return PRIVATE | {
            "RAY_ADDRESS": f"{LOOPBACK}:{self._state['port']}",
            "RAY_API_SERVER_ADDRESS": f"http://{LOOPBACK}:{self._state['dashboard']}",
            "RAY_AUTH_TOKEN_PATH": str(self._folder / "token"),
        }

    @property
    def is_running(self) -> bool:
        return any(map(self._process, range(len(self._state.get("nodes", ())))))

    def start(self) -> None:
        """The head has no CPUs to give, as on a real cluster."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (token := self._folder / "token").touch(0o600)
        token.write_text(secrets.token_hex(32))
        # Ray probes cloud metadata addresses unless it finds this file in its home.
        (self._folder / "ray_bootstrap_config.yaml").write_text("{}")
        port, dashboard, client = _free_ports(3)
        # Ray's sockets lie here, and their paths must be short.
        scratch = tempfile.mkdtemp(prefix="ray-", dir="/tmp")
        self._state = {"port": port, "dashboard": dashboard, "scratch": scratch, "nodes": []}
        self._start_node(
            *("--head", f"--port={port}", "--num-cpus=0", "--num-gpus=0"),
            *(f"--dashboard-host={LOOPBACK}", f"--dashboard-port={dashboard}"),
            f"--ray-client-server-port={client}",
        )

    def add(self, cpus: int = 1, gpus: int = 0) -> int:
        """Return the node's number."""
        address = self.environment["RAY_ADDRESS"]
        self._start_node(f"--address={address}", f"--num-cpus={cpus}", f"--num-gpus={gpus}")
        return len(self._state["nodes"]) - 1

    def _start_node(self, *options: str) -> None:
        ports = [f"--{name}={port}" for name, port in zip(AGENT_PORTS, _free_ports(3), strict=True)]
        shared = [f"--node-ip-address={LOOPBACK}", "--object-store-memory=300000000", *ports]
        shared += ["--min-worker-port=0", "--max-worker-port=0", "--disable-usage-stats", "--block"]
        # In a shared folder, each node would delete the others' copy of a job's working directory.
        shared += [f"--temp-dir={self._state['scratch']}/{len(self._state['nodes'])}"]
        home = Path.home()
        in_the_real_home = {
            "AWS_CONFIG_FILE": home / ".aws/config",
            "AWS_SHARED_CREDENTIALS_FILE": home / ".aws/credentials",
            "XDG_CACHE_HOME": home / ".cache",
            "PYTHONUSERBASE": site.getuserbase(),
        }
        environment = {name: str(path) for name, path in in_the_real_home.items()} | os.environ
        environment |= self.environment | {"HOME": str(self._folder)}
        environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        for name in ("RAY_ADDRESS", "RAY_AUTH_TOKEN"):
            environment.pop(name, None)
        log = self._folder / f"node-{len(self._state['nodes'])}.log"
        with log.open("w") as output:
            node = psutil.Popen(
                [sys.executable, "-u", "-c", RAY_ON_LOOPBACK, "start", *options, *shared],
                env=environment,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self._state["nodes"].append([node.pid, node.create_time()])
        self._file.write_text(json.dumps(self._state))
        deadline = time.monotonic() + START_S
        while "Ray runtime started" not in log.read_text():
            if node.poll() is not None or time.monotonic() > deadline:
                self.kill(len(self._state["nodes"]) - 1)
                raise RuntimeError(f"a node did not start; see {log}")
            time.sleep(0.2)

    def _process(self, number: int) -> psutil.Process | None:
        pid, created = self._state["nodes"][number]
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            if process.create_time() == created and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None

    def processes(self, number: int) -> list[psutil.Process]:
        node = self._process(number)
        return [node, *node.children(recursive=True)] if node else []

    def kill(self, number: int) -> None:
        """At once and with all its processes, as when a machine is taken away."""
        for process in (family := self.processes(number)):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(family[:1], timeout=5)

    def stop(self) -> None:
        for number in reversed(range(len(self._state.get("nodes", ())))):
            self.kill(number)
        if scratch := self._state.get("scratch"):
            shutil.rmtree(scratch, ignore_errors=True)
        for file in (self._file, self._folder / "token"):
            file.unlink(missing_ok=True)


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind((LOOPBACK, 0))
        return [each.getsockname()[1] for each in sockets]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("action", choices=["start", "add", "env", "stop"])
    parser.add_argument("--workers", type=int, default=1, help="worker nodes to start or add")
    parser.add_argument("--cpus", type=int, default=1, help="of each")
    parser.add_argument("--gpus", type=int, default=0, help="of each")
    parser.add_argument(
        "--folder",
        type=Path,
        default=Path.home() / ".cache/vad/cluster",
        help="for its token and logs",
    )
    arguments = parser.parse_args()
    cluster = LocalCluster(arguments.folder)
    if arguments.action == "stop":
        cluster.stop()
        return
    if cluster.is_running == (arguments.action == "start"):
        state = "is running already" if cluster.is_running else "is not running"
        sys.exit(f"{arguments.folder}: its cluster {state}")
    try:
        if arguments.action == "start":
            cluster.start()
        for _ in range(arguments.workers * (arguments.action != "env")):
            cluster.add(arguments.cpus, arguments.gpus)
    except RuntimeError as error:
        sys.exit(str(error))
    if arguments.action != "add":
        for name, value in cluster.environment.items():
            print(f"export {name}={shlex.quote(value)}")


if __name__ == "__main__":
    main()
