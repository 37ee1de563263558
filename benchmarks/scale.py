"""How a scan grows with the number of files, their length and the number of nodes.

    python -m benchmarks.scale WORK [--parts files length bytes nodes]

It runs the default recipe on generated footage, and needs SeaweedFS's `weed` and Linux.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from fractions import Fraction
from itertools import product
from pathlib import Path

import av
import numpy as np
import psutil

import vad
from cluster.local import LocalCluster
from tests.support.s3_proxy import S3Proxy
from tests.support.s3_server import SeaweedFS, client_environment, free_ports
from tests.support.scenes import H264, clip, crossing, encode, save
from tests.support.tools import command

CAMERAS, SMALL_S = 10, 2
CLIP_COUNTS = (24, 96)
STARTED = datetime.fromisoformat("2026-03-14 22:00:00")


@dataclass
class Cost:
    seconds: float = 0.0
    driver_gb: float = 0.0
    total_gb: float = 0.0  # Of all its processes, with shared pages counted once.

    def __str__(self) -> str:
        return (
            f"{self.seconds:.1f} s, driver {self.driver_gb:.2f} GB, in all {self.total_gb:.2f} GB"
        )


def measured(*arguments: object, environment: dict[str, str] | None = None) -> Cost:
    cost, started = Cost(), time.monotonic()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen(command(*arguments), env=os.environ | (environment or {}), **quiet)
    while True:
        with suppress(psutil.TimeoutExpired):
            assert process.wait(2.0) == 0, arguments
            cost.seconds = time.monotonic() - started
            return cost
        with suppress(psutil.Error, StopIteration):
            lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            cost.driver_gb = next(int(line.split()[1]) for line in lines if "VmHWM" in line) / 1e6
            family = [process, *process.children(recursive=True)]
            cost.total_gb = max(cost.total_gb, sum(p.memory_full_info().pss for p in family) / 1e9)


def _stages(store: Path) -> str:
    return str(dict(vad.query(store, "FROM runs ORDER BY started_at").stage_s[0]))


def files(work: Path, server: SeaweedFS) -> None:
    """Clips of two seconds in a bucket, a tenth with motion, into a store on disk."""
    s3, events_s = server.client(max_pool_connections=8), {}
    scenes = {
        (camera, moves): clip(
            work / "small.mp4", SMALL_S, [(0, 2)] * moves, seed=camera
        ).read_bytes()
        for camera in range(CAMERAS)
        for moves in (False, True)
    }
    for count in (100, 1000, 10_000):
        s3.create_bucket(Bucket=(bucket := f"files-{count}"))

        def upload(number: int, bucket: str = bucket) -> None:
            turn, camera = divmod(number, CAMERAS)
            key = f"camera-{camera}/{STARTED + timedelta(minutes=turn):%Y%m%d_%H%M%S}.mp4"
            s3.put_object(Bucket=bucket, Key=key, Body=scenes[camera, turn % 10 == 5])

        with ThreadPoolExecutor(8) as threads:
            list(threads.map(upload, range(count)))
        first = measured("scan", f"s3://{bucket}", store := work / bucket)
        assert len(vad.query(store, "SELECT DISTINCT video_id FROM timelines")) == count
        with S3Proxy(server.port) as proxy:
            again = measured(
                "scan", f"s3://{bucket}", store, environment=client_environment(proxy.server_port)
            )
        events_s[count] = min(measured("events", store).seconds for _ in range(3))
        objects = [path.stat().st_size for path in store.rglob("*") if path.is_file()]
        share, ratio = again.seconds / first.seconds, events_s[count] / events_s[100]
        print(f"  {count:,} videos: {first}; {_stages(store)}; {len(objects):,} files in the store")
        print(f"    a rerun: {again}, {share:.1%}, {len(proxy.passed)} requests")
        print(f"    events: {events_s[count]:.2f} s, {ratio:.1f} times that of 100", flush=True)


def looped(piece: Path, times: int, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(piece)) as source, av.open(str(path), "w") as sink:
        stream = sink.add_stream_from_template(original := source.streams.video[0])
        packets = [(bytes(p), p.pts, p.is_keyframe) for p in source.demux(original) if p.size]
        for turn in range(times):
            for data, pts, is_keyframe in packets:
                packet = av.Packet(data)
                packet.stream, packet.is_keyframe = stream, is_keyframe
                packet.time_base = Fraction(original.time_base)
                packet.pts = packet.dts = pts + turn * original.duration
                sink.mux(packet)
    return path


def length(work: Path, _: SeaweedFS) -> None:
    piece = clip(work / "piece.mp4", 600, [(100, 104)])
    for hours in (1, 10):
        source = looped(piece, 6 * hours, work / f"{hours}h/door/a.mp4")
        print(f"  {hours} h: {measured('scan', source, work / f'store-{hours}h')}", flush=True)


def read_bytes(work: Path, server: SeaweedFS) -> None:
    """At 1 Mbit/s, from a bucket into another."""
    s3, rng = server.client(), np.random.default_rng(0)
    noisy = (p // 2 + rng.integers(0, 9, p.shape, np.uint8) for p in crossing(5, [(1, 4)]))
    rate = H264 | {"b": "1M", "minrate": "1M", "maxrate": "1M", "bufsize": "1M"}
    piece = save(work / "noisy.mp4", encode(noisy, options=rate))
    s3.create_bucket(Bucket="bytes")
    sizes = {}
    for seconds, form in product((5, 20, 60, 300, 900), ("mp4", "mkv", "ts", "h264")):
        file = looped(piece, seconds // 5, work / "bytes" / (name := f"{seconds}s/a.{form}"))
        s3.upload_file(str(file), "bytes", f"site/{name}")
        sizes[name] = file.stat().st_size
    with S3Proxy(server.port) as proxy:
        measured(
            "extract",
            "s3://bytes/site",
            "s3://bytes/store",
            environment=client_environment(proxy.server_port),
        )
    for name, size in sizes.items():
        its = [request for request in proxy.passed if request.path.endswith(f"/site/{name}")]
        times = sum(request.bytes for request in its) / size
        print(f"  {name}, {size / 1e6:.1f} MB: read {times:.2f} times, in {len(its)} requests")


def nodes(work: Path, _: SeaweedFS) -> None:
    """Busy clips of 20 s, in a short job and a longer one. Start-up is included."""
    for count in CLIP_COUNTS:
        for number in range(count):
            path = work / f"busy-{count}/camera-{number % 4}/part{number}.mp4"
            clip(path, 20, [(0, 20)], seed=number % 4)
    (cluster := LocalCluster(work / "cluster")).start()
    try:
        seconds = {}
        for added in (1, 2):
            cluster.add(cpus=1)
            for count in CLIP_COUNTS:
                source, store = work / f"busy-{count}", work / f"store-{count}-on-{added}"
                cost = measured("scan", source, store, environment=cluster.environment)
                seconds[count, added] = cost.seconds
                print(f"  {count} clips on {added}: {cost}; {_stages(store)}", flush=True)
    finally:
        cluster.stop()
    for count in CLIP_COUNTS:
        print(f"  {count} clips: two are {seconds[count, 1] / seconds[count, 2]:.2f} times as fast")


def main() -> None:
    parts = {"files": files, "length": length, "bytes": read_bytes, "nodes": nodes}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    os.environ.update(client_environment(port := free_ports(1)[0]))
    os.environ["VAD_EXECUTOR"] = "ray"  # So that the small cases are like the large ones.
    work = Path(tempfile.mkdtemp(dir=arguments.work.absolute()))
    (work / "s3").mkdir()
    with SeaweedFS(work / "s3", port) as server:
        for name in arguments.parts:
            print(name, flush=True)
            parts[name](work, server)
    shutil.rmtree(work)


if __name__ == "__main__":
    main()
