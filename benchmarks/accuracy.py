"""How well the default recipe ranks incidents, and each published method beside its paper.

    python benchmarks/accuracy.py FOOTAGE WORK [--sets mixed deck-fire fights ped2 ...]

Needs the `ffmpeg` command. docs/benchmarks.md says what FOOTAGE must hold. WORK keeps the
copies and the stores.
"""

import argparse
import random
import shutil
from pathlib import Path

import methods
import numpy as np
import pandas as pd

import vad

FLAME_FILES = {"part07.mp4", "part08.mp4", "part09.mp4", "part10.mp4"}


def auc(incidents: np.ndarray, ordinary: np.ndarray) -> float:
    """The chance that an incident outranks an ordinary video."""
    return float((np.sign(incidents[:, None] - ordinary[None, :]).mean() + 1) / 2)


def interval(incidents: np.ndarray, ordinary: np.ndarray) -> tuple[float, float]:
    """95%, by resampling videos."""
    rng = np.random.default_rng(0)
    draws = [
        auc(rng.choice(incidents, len(incidents)), rng.choice(ordinary, len(ordinary)))
        for _ in range(2000)
    ]
    return float(np.quantile(draws, 0.025)), float(np.quantile(draws, 0.975))


def disguise(folder: Path, archive: Path) -> dict[str, str]:
    """Copy each video to a camera of its own with a meaningless name; return their classes."""
    videos = sorted(path for path in folder.glob("*/*") if path.is_file())
    random.Random(0).shuffle(videos)
    classes = {}
    for number, video in enumerate(videos):
        camera = "".join(chr(ord("a") + int(digit)) for digit in f"{number:04}")
        copy = archive / camera / f"clip{video.suffix}"
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(video, copy)
        classes[camera] = video.parent.name
    return classes


def rank_videos(folder: Path, work: Path) -> None:
    classes = pd.Series(disguise(folder, work / "archive"))
    vad.scan(work / "archive", work / "store", rescore=True)
    sql = "SELECT camera, max(score) AS peak, max(end_s) AS seconds FROM timelines GROUP BY camera"
    videos = vad.query(work / "store", sql).set_index("camera").loc[classes.index]
    is_ordinary = classes == "Normal"
    peaks = videos.peak[~is_ordinary].to_numpy(), videos.peak[is_ordinary].to_numpy()
    lengths = videos.seconds[~is_ordinary].to_numpy(), videos.seconds[is_ordinary].to_numpy()
    # Every other video of each kind was kept out of sight while the settings were chosen.
    held_out = videos.peak[classes.groupby(is_ordinary).cumcount() % 2 == 1]
    unseen = held_out[~is_ordinary].to_numpy(), held_out[is_ordinary].to_numpy()
    events = vad.events(work / "store")
    top_label = events.groupby("camera").label.first().reindex(classes.index)
    flagged = top_label.notna()
    false_events = events.camera.map(is_ordinary).sum()
    low, high = interval(*peaks)
    print(
        f"{folder.name}: AUC {auc(*peaks):.3f} (95% {low:.2f} to {high:.2f}); "
        f"second half alone {auc(*unseen):.3f}; by length alone {auc(*lengths):.3f}\n"
        f"  events in {flagged[~is_ordinary].sum()} of {len(peaks[0])} incidents, "
        f"{(top_label == classes).sum()} with the right class on top\n"
        f"  events in {flagged[is_ordinary].sum()} of {len(peaks[1])} ordinary videos: "
        f"{false_events} in {lengths[1].sum() / 60:.1f} min"
    )


def find_the_fire(folder: Path, work: Path) -> None:
    vad.scan(folder, work / "store", rescore=True)
    events = vad.events(work / "store")
    is_fire = len(events) > 0 and events.path[0] in FLAME_FILES
    print(f"{folder.name}: the top event is {'the' if is_fire else 'NOT the'} fire")
    for event in events.itertuples():
        print(
            f"  {event.score:.2f} {event.label}: {event.duration_s:.0f} s over "
            f"{len(event.spans)} file(s), peak in {event.path} at {event.peak_s:.0f} s"
        )


def main() -> None:
    untrained = {"mixed": rank_videos, "fights": rank_videos, "deck-fire": find_the_fire}
    published = {
        "ped2": [("ped2", methods.on_ped2)],
        "ped2-speed": [("ped2", methods.ped2_speed)],
        "ucf-crime": [("ucf-crime", methods.on_ucf_crime)],
        "fights-trained": [("fights", methods.on_fights)],
        "copies": [("fights", methods.copy_size), ("deck-fire", methods.copy_size)],
    }
    names = [*untrained, *published]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("footage", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--sets", nargs="+", choices=names, default=names)
    arguments = parser.parse_args()
    rows = []
    for name in arguments.sets:
        if name in untrained:
            untrained[name](arguments.footage / name, arguments.work / name)
        for folder, run in published.get(name, []):
            rows += run(arguments.footage / folder, arguments.work / name / folder)
    if rows:
        print(methods.as_table(rows))


if __name__ == "__main__":
    main()
