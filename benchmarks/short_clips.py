"""Times a scan of ten-second segments beside the same footage in one file.

    python benchmarks/short_clips.py VIDEO WORK [--minutes 20]

VIDEO needs a keyframe at least every ten seconds; the night of `speed.py` will do.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from speed import FFMPEG, measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("video", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--minutes", type=int, default=20)
    arguments = parser.parse_args()
    work, seconds = arguments.work / "short-clips", arguments.minutes * 60
    shutil.rmtree(work, ignore_errors=True)
    cuts = {
        "moment": ["-t", "1", work / "moment/all.mp4"],
        "long": ["-t", str(seconds), work / "long/all.mp4"],
        "short": [
            *f"-t {seconds} -f segment -segment_time 10 -reset_timestamps 1".split(),
            work / "short/part%05d.mp4",
        ],
    }
    # Start-up is measured on a one-second scan, which would otherwise not start Ray.
    os.environ["VAD_EXECUTOR"] = "ray"
    costs = {}
    for name, options in cuts.items():
        (work / name).mkdir(parents=True)
        source = ["-stream_loop", "-1", "-i", arguments.video, "-an", "-c", "copy"]
        subprocess.run([*FFMPEG, *source, *options], check=True)
        scan = [sys.executable, "-m", "vad", "scan", work / name, work / f"{name}-store"]
        costs[name] = measure(scan).seconds
    long_s, short_s = (costs[name] - costs["moment"] for name in ("long", "short"))
    print(
        f"one file {long_s:.1f} s, ten-second segments {short_s:.1f} s, "
        f"after {costs['moment']:.1f} s of start-up: {short_s / long_s:.2f} times"
    )


if __name__ == "__main__":
    main()
