"""Times `vad scan` beside FFmpeg's decode-only speed, on a night built from any clip.

    python benchmarks/speed.py CLIP WORK [--minutes 40] [--precisions auto float32]

Needs the `ffmpeg` command. WORK keeps the night, 30 MB a minute, for the next run.
"""

import argparse
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

import vad

PIECE_S = 30
PIECES_PER_ROUND = 10  # One of them is active.
NIGHT = "scale=1920:1080,setsar=1,fps=25,eq=brightness=-0.1:saturation=0.4"
NOISE = "noise=c0s=14:c0f=t"
CAMERA = (
    "-an -pix_fmt yuv420p -c:v libx264 -preset veryfast -g 50 -bf 0 -sc_threshold 0 "
    "-b:v 4M -minrate 4M -maxrate 4M -bufsize 4M -x264-params nal-hrd=cbr"
)
FFMPEG = ["ffmpeg", "-v", "error", "-nostdin", "-y"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int


def film(clip: Path, target: Path, filters: str, seconds: int, skip_s: int = 0) -> None:
    if not target.exists():
        source = ["-stream_loop", "-1", "-i", clip, "-ss", str(skip_s), "-t", str(seconds)]
        draft = target.with_suffix(".draft.mp4")
        subprocess.run([*FFMPEG, *source, "-vf", filters, *CAMERA.split(), draft], check=True)
        draft.replace(target)


def build_night(clip: Path, work: Path, rounds: int) -> Path:
    """The clip's first picture held under fresh noise, and the clip itself a tenth of the time."""
    night = work / f"night-{rounds}" / "night.mp4"
    if night.exists():
        return night
    night.parent.mkdir(parents=True, exist_ok=True)
    held = f"trim=end_frame=1,{NIGHT},loop=-1:1,setpts=N/25/TB,{NOISE}"
    film(clip, work / "quiet.mp4", held, PIECE_S)
    pieces = []
    for number in range(rounds):
        moving = f"{NIGHT},{NOISE}:all_seed={number}"
        film(clip, work / f"active{number}.mp4", moving, PIECE_S, skip_s=number * 7 % 30)
        pieces += ["quiet.mp4"] * PIECES_PER_ROUND
        pieces[-1 - number * 3 % PIECES_PER_ROUND] = f"active{number}.mp4"
    (work / "pieces.txt").write_text("".join(f"file {name}\n" for name in pieces))
    draft = work / "night.draft.mp4"
    subprocess.run(
        [*FFMPEG, "-f", "concat", "-i", work / "pieces.txt", "-c", "copy", draft], check=True
    )
    return draft.replace(night)


def measure(command: list[str | Path]) -> Cost:
    """Memory is the sum over all descendants, with shared pages counted once."""
    started, peak = time.monotonic(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while True:
        with suppress(psutil.TimeoutExpired):
            if code := process.wait(timeout=3):
                sys.exit(f"{command[0]} exited with {code}")
            return Cost(time.monotonic() - started, peak)
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            usages = [member.memory_full_info() for member in family]
            peak = max(peak, sum(getattr(usage, "pss", usage.uss) for usage in usages))


def scan(source: Path, store: Path, settings: list[str]) -> Cost:
    shutil.rmtree(store, ignore_errors=True)
    options = [f"--set={setting}" for setting in settings]
    return measure([sys.executable, "-m", "vad", "scan", source, store, *options])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("clip", type=Path, help="any video in which something keeps moving")
    parser.add_argument("work", type=Path)
    parser.add_argument("--minutes", type=int, default=40)
    parser.add_argument("--precisions", nargs="+", default=["auto"])
    arguments = parser.parse_args()
    work, store = arguments.work / arguments.clip.stem, arguments.work / "store"
    rounds = -(-arguments.minutes * 60 // (PIECE_S * PIECES_PER_ROUND))
    night = build_night(arguments.clip, work, rounds)
    film(arguments.clip, work / "moment.mp4", NIGHT, seconds=1)

    decoding = measure([*FFMPEG, "-i", night, "-f", "null", "-"])
    print(f"ffmpeg -f null: {decoding.seconds:.1f} s on {psutil.cpu_count()} cores", flush=True)
    scan(work / "moment.mp4", store, [])  # Fetches the model and warms the disk.
    for precision in arguments.precisions:
        settings = [f"encoder.precision={precision}"]
        start_up = scan(work / "moment.mp4", store, settings)
        scanning = scan(night, store, settings)
        sql = """SELECT count(*), avg((state = 'active')::INT), (SELECT count(*) FROM features)
                 FROM timelines"""
        footage_s, active, encoded = vad.query(store, sql).iloc[0]
        net_s = scanning.seconds - start_up.seconds
        print(
            f"vad scan, precision {precision}: {decoding.seconds / net_s:.2f} of FFmpeg's speed\n"
            f"  {net_s:.1f} s ({footage_s / net_s:.1f}x real time) after {start_up.seconds:.1f} s "
            f"of start-up, in {scanning.peak_bytes / 1e9:.1f} GB\n"
            f"  {footage_s / 60:.0f} min, {active:.1%} found active, {encoded:.0f} frames encoded",
            flush=True,
        )


if __name__ == "__main__":
    main()
