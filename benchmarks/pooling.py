"""Top-k pooling beside plain frame labels, on long videos that have only video labels.

    python benchmarks/pooling.py FOOTAGE WORK

It fits the probe under each pooling, and reads validation videos alone, never a test split.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import vad
from vad.detectors.fitting.options import Training
from vad.detectors.fitting.probe_fit import choose_head, fit_heads
from vad.labels.reading import read_labels
from vad.labels.records import VideoRef
from vad.training.segments import whole_video
from vad.training.splits import split

SEEDS = 5


def on_ucf_crime_features(folder: Path) -> Iterator[dict[str, float]]:
    stored = np.load(folder / "i3d.npz")
    names = [name.removesuffix(".mp4") + ".mp4" for name in stored["video"].tolist()]
    features = dict(zip(names, (stored["codes"] * stored["scale"]).astype(np.float32), strict=True))
    count, width = features[names[0]].shape
    videos = [VideoRef(name, name, name, name, duration_s=count) for name in names]
    for seed in range(SEEDS):
        options = Training(seed=seed)
        labels = split(read_labels([str(folder / "Anomaly_Train.txt")], videos), options)
        classes = labels.classes
        train, validation = (
            [
                whole_video(video, classes, count)[0]
                for video in labels.videos
                if video.split == side
            ]
            for side in ("train", "validation")
        )
        inputs = [features[segment.video_id] for segment in train]
        heads = list(fit_heads(train, inputs, width, len(classes), options))
        held_out = (features[segment.video_id] for segment in validation)
        yield choose_head(heads, [s.label for s in validation], held_out, options.top_k)[-1]


def on_mixed(folder: Path, work: Path) -> Iterator[dict[str, float]]:
    """Its classes are too small to split, so they become one."""
    vad.extract(folder, work / "store")
    paths = vad.query(work / "store", "FROM videos").path
    labels = paths.str.startswith("Normal/").map({True: "normal", False: "incident"})
    pd.DataFrame({"video": paths, "label": labels}).to_csv(work / "labels.csv", index=False)
    for seed in range(4 * SEEDS):
        trained = vad.train(
            work / "store",
            recipe="probe",
            labels=work / "labels.csv",
            settings={"training.seed": seed},
            overwrite=True,
        )
        yield trained.metrics["validation_auc_by_pooling"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("footage", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    sets = {
        "mixed": on_mixed(arguments.footage / "mixed", arguments.work),
        "ucf-crime": on_ucf_crime_features(arguments.footage / "ucf-crime"),
    }
    for name, runs in sets.items():
        aucs = pd.DataFrame(runs)
        lead = aucs["top-k"] - aucs["frames"]
        print(
            f"{name}, validation AUC over {len(aucs)} seeds: top-k {aucs['top-k'].mean():.3f}, "
            f"frames {aucs['frames'].mean():.3f}; the difference varies by {lead.std():.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
