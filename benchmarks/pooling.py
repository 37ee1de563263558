"""Top-k pooling beside plain frame labels, on long videos that have only video labels.

    python benchmarks/pooling.py FOOTAGE

It fits the probe to UCF-Crime's I3D features, and reads the official training videos alone.
"""

import argparse
from pathlib import Path

import numpy as np

from vad.training.labels.reading import read_labels
from vad.training.labels.records import Video
from vad.training.options import Training
from vad.training.probe_fit import choose_head, fit_heads
from vad.training.segments import whole_video
from vad.training.splits import split


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("footage", type=Path)
    folder = parser.parse_args().footage / "ucf-crime"
    stored = np.load(folder / "i3d.npz")
    names = [name.removesuffix(".mp4") + ".mp4" for name in stored["video"].tolist()]
    features = dict(zip(names, (stored["codes"] * stored["scale"]).astype(np.float32), strict=True))
    count, width = features[names[0]].shape
    videos = [Video(name, name, name, name, duration_s=count) for name in names]
    for seed in range(3):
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
        *_, aucs = choose_head(heads, [s.label for s in validation], held_out, options.top_k)
        figures = ", ".join(f"{pooling} {auc:.3f}" for pooling, auc in sorted(aucs.items()))
        print(
            f"seed {seed}: video AUC on {len(validation)} validation videos: {figures}", flush=True
        )


if __name__ == "__main__":
    main()
