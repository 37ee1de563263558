"""What each trainable recipe scores on unseen sources, and what a split by frame would claim.

    python benchmarks/training.py FOOTAGE WORK [--recipes probe resnet50 vit-b16] [--epochs 4]

Needs the `ffmpeg` command. docs/benchmarks.md says what FOOTAGE must hold. WORK keeps the stores
and the models, so a rerun trains only what is missing.
"""

import argparse
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd

import vad
from vad.cli.progress import ConsoleProgress

FOLDS = 5


def cut_into_seconds(fights: Path, folder: Path) -> Path:
    """Each second gives one key frame. As videos with no group, they are split as the paper's
    frames are: at random."""
    if not (labels := folder / "labels.csv").exists():
        rows = []
        for clip in pd.read_csv(fights / "labels.csv").itertuples():
            for second in (0, 1):
                name = f"{clip.video.removesuffix('.mp4')}-{'ab'[second]}.mp4"
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                cut = f"-ss {second} -t 1 -an -preset ultrafast -crf 15".split()
                ffmpeg = ["ffmpeg", "-v", "error", "-nostdin", "-y", "-i", fights / clip.video]
                subprocess.run([*ffmpeg, *cut, folder / name], check=True)
                rows.append({"video": name, "label": clip.label})
        pd.DataFrame(rows).to_csv(labels, index=False)
    return labels


def measure(store: Path, labels: Path, recipe: str, fold: int, epochs: int) -> float:
    settings, is_probe = {"training.test_fold": fold}, recipe == "probe"
    name, started = f"{recipe}-{fold}", time.monotonic()
    with ConsoleProgress() as progress:
        trained = vad.train(
            store,
            recipe=recipe,
            name=name,
            labels=labels,
            settings=settings if is_probe else settings | {"training.epochs": epochs},
            workers=None if is_probe else 2,
            progress=progress,
        )
    seconds = time.monotonic() - started
    evaluation = vad.evaluate(store, labels=labels, model=name)
    metrics = evaluation.results[0].metrics
    auc = metrics["video_auc"]
    print(
        f"  {name}: AUC {auc.value:.3f} (95% {auc.low:.2f} to {auc.high:.2f}), accuracy "
        f"{metrics['accuracy'].value:.3f}, on {evaluation.videos} videos; validation AUC "
        f"{trained.metrics['validation']['auc']:.3f}; trained in {seconds:.0f} s",
        flush=True,
    )
    return auc.value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("footage", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--recipes", nargs="+", default=["probe", "resnet50", "vit-b16"])
    parser.add_argument(
        "--splits", nargs="+", choices=["group", "frame"], default=["group", "frame"]
    )
    parser.add_argument("--epochs", type=int, default=4)
    arguments = parser.parse_args()
    fights, work = arguments.footage / "fights", arguments.work
    for split in arguments.splits:
        is_honest = split == "group"
        labels = fights / "labels.csv" if is_honest else cut_into_seconds(fights, work / "seconds")
        vad.extract(labels.parent, work / split)
        print(f"Split by {split}")
        for recipe in arguments.recipes:
            folds = range(FOLDS if recipe == "probe" else 1)
            aucs = [measure(work / split, labels, recipe, fold, arguments.epochs) for fold in folds]
            if len(aucs) > 1:
                print(f"  {recipe}: mean AUC {np.mean(aucs):.3f}", flush=True)


if __name__ == "__main__":
    main()
