"""Times `vad scan` beside FFmpeg's decode-only speed and other tools, on footage built from a clip.

    python benchmarks/speed.py CLIP WORK [--parts start-up night rivals busy h265 4k]

Needs the `ffmpeg` command, and for `rivals` the `dvr-scan` command and decord. WORK keeps the
footage, about 4 GB, for the next run.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import psutil
from speed_footage import FFMPEG, H264, H265, UHD, Camera, Studio

import vad

PARTS = ["start-up", "night", "rivals", "busy", "h265", "4k"]
START_UP_RUNS = 3
TORCH_AND_RAY = """
import torch
from vad.pipeline.ray_session import ray_session
with ray_session():
    pass"""

Command = list[str | Path]


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gb: float


def measure(command: Command) -> Cost:
    """Memory is the sum over all descendants, with shared pages counted once."""
    started, peak = time.monotonic(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while True:
        with suppress(psutil.TimeoutExpired):
            if code := process.wait(timeout=10):
                sys.exit(f"{command} exited with {code}")
            return Cost(time.monotonic() - started, peak / 1e9)
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            usages = [member.memory_full_info() for member in family]
            peak = max(peak, sum(getattr(usage, "pss", usage.uss) for usage in usages))


def decoding_s(video: Path) -> float:
    return measure([*FFMPEG, "-i", video, "-f", "null", "-"]).seconds


@dataclass(frozen=True)
class Footage:
    name: str
    video: Path
    minutes: int
    figures_s: list[float]

    @cached_property
    def ffmpeg_s(self) -> float:
        seconds = decoding_s(self.video)
        print(f"{self.name}, {self.minutes} min: ffmpeg -f null takes {seconds:.1f} s", flush=True)
        return seconds

    def report(self, tool: str, command: Command, start_up_s: float) -> None:
        ffmpeg_s, cost = self.ffmpeg_s, measure(command)
        net_s = cost.seconds - start_up_s
        print(
            f"  {tool}: {ffmpeg_s / net_s:.2f} of FFmpeg's speed; {net_s:.1f} s, or "
            f"{60 * self.minutes / net_s:.1f} times real time, after {start_up_s:.1f} s of "
            f"start-up; {cost.peak_gb:.1f} GB",
            flush=True,
        )


class Bench:
    """A tool's start-up is its time on one second of footage."""

    def __init__(self, clip: Path, work: Path, settings: list[str]) -> None:
        self._clip, self._work, self._settings = clip, work, settings
        self._moment = Studio(clip, work, H264).moment()

    def night(self, camera: Camera, minutes: int) -> Footage:
        video, figures_s = Studio(self._clip, self._work, camera).night(minutes)
        return Footage(f"noisy night, {camera.name}", video, minutes, figures_s)

    def busy(self, minutes: int) -> Footage:
        video = Studio(self._clip, self._work, H264).busy(minutes)
        return Footage("always busy, h264", video, minutes, [])

    def _scanning(self, video: Path, recipe: str = "default") -> Command:
        shutil.rmtree(store := self._work / "store", ignore_errors=True)
        options = [f"--recipe={recipe}", *(f"--set={setting}" for setting in self._settings)]
        return [sys.executable, "-m", "vad", "scan", video, store, *options]

    @cached_property
    def start_up_s(self) -> float:
        """The median leaves out a first run, which may fetch the model."""
        runs = (measure(self._scanning(self._moment)) for _ in range(START_UP_RUNS))
        return statistics.median(cost.seconds for cost in runs)

    def start_up(self) -> None:
        runs = (measure([sys.executable, "-c", TORCH_AND_RAY]) for _ in range(START_UP_RUNS))
        least_s = statistics.median(cost.seconds for cost in runs)
        print(
            f"start-up: {self.start_up_s:.1f} s, {self.start_up_s / least_s:.2f} times the "
            f"{least_s:.1f} s of importing torch and starting Ray",
            flush=True,
        )

    def scan(self, footage: Footage, recipe: str) -> None:
        start_up_s, store = self.start_up_s, self._work / "store"
        footage.report(recipe, self._scanning(footage.video, recipe), start_up_s)
        states = vad.query(store, "SELECT state FROM timelines ORDER BY start_s").state
        found = sum("active" in (states[int(s)], states[int(s) + 1]) for s in footage.figures_s)
        stages = dict(vad.query(store, "SELECT stage_s FROM runs").stage_s[0])
        print(
            f"    {(states == 'active').mean():.1%} active, {(states == 'skipped').mean():.1%} "
            f"skipped; {found} of {len(footage.figures_s)} planted figures active; {stages}",
            flush=True,
        )

    def rivals(self, footage: Footage) -> None:
        minutes = footage.video.with_name(f"{footage.video.stem}-in-minutes")
        if not minutes.exists():  # It gives each file to one core.
            minutes.mkdir()
            cutting = [
                "-c",
                "copy",
                "-f",
                "segment",
                "-segment_time",
                "60",
                "-reset_timestamps",
                "1",
            ]
            subprocess.run(
                [*FFMPEG, "-i", footage.video, *cutting, minutes / "%04d.mp4"], check=True
            )
        dvr_scan: Command = ["dvr-scan", "-so", "-q"]
        plain: Command = [sys.executable, Path(__file__).with_name("plain_ray_data.py")]
        tools = {
            "dvr-scan -so": ([*dvr_scan, "-i"], footage.video),
            "dvr-scan -so -df 4 -fs 2": ([*dvr_scan, "-df", "4", "-fs", "2", "-i"], footage.video),
            "Ray Data's read_videos": (plain, minutes),
        }
        for name, (command, source) in tools.items():
            footage.report(name, [*command, source], measure([*command, self._moment]).seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("clip", type=Path, help="a minute or more in which something keeps moving")
    parser.add_argument("work", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--minutes", type=int, default=40)
    parser.add_argument("--other-minutes", type=int, default=8, help="for h265 and 4k")
    parser.add_argument("--set", action="append", default=[], help="as for `vad scan`")
    arguments = parser.parse_args()
    # Start-up is measured on a one-second scan, which would otherwise not start Ray.
    os.environ["VAD_EXECUTOR"] = "ray"
    bench = Bench(arguments.clip, arguments.work, arguments.set)
    print(f"On {psutil.cpu_count()} cores")
    night = cache(bench.night)
    for part in arguments.parts:
        if part == "start-up":
            bench.start_up()
        elif part == "busy":
            bench.scan(bench.busy(arguments.minutes), "default")
        elif part == "rivals":
            bench.rivals(night(H264, arguments.minutes))
        else:
            camera = {"night": H264, "h265": H265, "4k": UHD}[part]
            minutes = arguments.minutes if part == "night" else arguments.other_minutes
            for recipe in ("default", "quick"):
                bench.scan(night(camera, minutes), recipe)


if __name__ == "__main__":
    main()
