"""Each published method on a set that suits it. accuracy.py runs these, and prints their rows."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from pathlib import Path

import av
import numpy as np

import vad

FOLDS, SEEDS = 5, 3
SPEED_LOOPS = 6
LOSSLESS = {"sampler.scale": 1, "sampler.crf": 0}


@dataclass(frozen=True)
class Row:
    method: str
    footage: str
    measured: str
    paper: str
    differences: str


def as_table(rows: list[Row]) -> str:
    lines = [
        ("Method", "Set", "Measured", "Paper", "What differs"),
        ("---",) * 5,
        *map(astuple, rows),
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _measure(store: Path, name: str, train: dict, evaluate: dict) -> dict[str, float]:
    trained = vad.train(store, name=name, overwrite=True, **train)
    metrics = vad.evaluate(store, model=name, **evaluate).results[0].metrics
    figures = {metric: figure.value for metric, figure in metrics.items()}
    if "validation" in trained.metrics:
        figures["validation_auc"] = trained.metrics["validation"]["auc"]
    print(
        f"  {name}: {', '.join(f'{key} {value:.3f}' for key, value in figures.items())}", flush=True
    )
    return figures


def _mean(runs: list[dict[str, float]], metric: str) -> str:
    values = [run[metric] for run in runs]
    return f"{np.mean(values):.3f} ({min(values):.3f} to {max(values):.3f})"


def on_ped2(folder: Path, work: Path) -> Iterator[Row]:
    store, labels = work / "store", {"labels": folder / "labels.csv"}
    vad.extract(folder, store, recipe="novelty", settings={"step_s": 0.1})
    differences = {
        "flow": "optical flow, which the paper does not use",
        "gradients": "the paper's descriptor as we recall it; sizes and radii are ours",
    }
    for encoder, difference in differences.items():
        train = labels | {"recipe": "novelty", "settings": {"step_s": 0.1, "encoder.name": encoder}}
        got = _measure(store, encoder, train, labels | {"masks": folder / "masks.npz"})
        measured = (
            f"frame AUC {got['frame_auc']:.3f}, EER {got['frame_eer']:.3f}; pixel AUC "
            f"{got['pixel_auc']:.3f}, EER {got['pixel_eer']:.3f}; box mAP {got['box_map']:.3f}"
        )
        yield Row(
            f"`novelty`, {encoder}", "ped2", measured, "no figure in the excerpts", difference
        )


def ped2_speed(folder: Path, work: Path) -> Iterator[Row]:
    """A whole scan on one core, less a scan of one second, which is its start-up."""
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    clips = sorted((folder / "test").resolve().glob("*.mp4")) * SPEED_LOOPS
    (work / "clips.txt").write_text("".join(f"file '{clip}'\n" for clip in clips))
    for name, limit in (("long", []), ("short", ["-t", "1"])):
        join = ["ffmpeg", "-v", "error", "-f", "concat", "-safe", "0", "-i", work / "clips.txt"]
        subprocess.run([*join, *limit, "-c", "copy", work / f"{name}.mp4"], check=True)
    vad.extract(folder / "train", work / "normal", recipe="novelty")
    models = {
        encoder: vad.train(
            work / "normal",
            recipe="novelty",
            name=encoder,
            normal="train",
            settings={"encoder.name": encoder},
        ).folder
        for encoder in ("flow", "gradients")
    }
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        started = time.monotonic()
        with av.open(work / "long.mp4") as video:
            frames = sum(1 for _ in video.decode(video=0))
        decoding = frames / (time.monotonic() - started)
        for encoder, model in models.items():
            short_s, long_s = (
                vad.scan(work / f"{n}.mp4", work / f"{n}-{encoder}", model=model, cpus=1).elapsed_s
                for n in ("short", "long")
            )
            rate = frames / (long_s - short_s)
            measured = (
                f"{rate:.0f} frames a second on one core, {rate / decoding:.3f} of decoding alone "
                f"({decoding:,.0f})"
            )
            difference = f"the whole scan, less {short_s:.0f} s of start-up"
            yield Row(f"`novelty`, {encoder}", "ped2", measured, "real time", difference)
    finally:
        os.sched_setaffinity(0, cores)


def on_ucf_crime(folder: Path, work: Path) -> Iterator[Row]:
    vad.import_features(folder / "i3d.npz", store := work / "store")
    test = [folder / "Anomaly_Test.txt", folder / "Temporal_Anomaly_Annotation.txt"]
    # With the test list, training leaves out its copies of test videos.
    lists = [folder / "Anomaly_Train.txt", test[0]]
    papers = {
        "bilstm": ("AUC 0.902, probably by video", "I3D features of 32 segments, not ResNet50's"),
        "translownet": (
            "frame AUC 0.800; 14 classes 0.545",
            "I3D features of 32 segments, not X3D-S's; video labels, not pseudo-labels; the "
            "threshold is from validation, not from the test",
        ),
    }
    for recipe, paper in papers.items():
        runs = []
        for seed in range(SEEDS):
            settings = {"encoder.name": "imported", "step_s": 0.1, "training.seed": seed}
            train = {"recipe": recipe, "labels": lists, "settings": settings}
            runs.append(_measure(store, f"{recipe}-{seed}", train, {"labels": test}))
        titles = {
            "frame AUC": "frame_auc",
            "AP": "frame_ap",
            "anomaly-only AUC": "anomaly_only_auc",
            "video AUC": "video_auc",
            "14 classes": "accuracy",
            "validation AUC": "validation_auc",
        }
        measured = "; ".join(f"{title} {_mean(runs, metric)}" for title, metric in titles.items())
        yield Row(f"`{recipe}`", "ucf-crime", measured, *paper)


def on_fights(folder: Path, work: Path) -> Iterator[Row]:
    store, labels = work / "store", {"labels": folder / "labels.csv"}
    contenders = [
        ("bilstm", {}, "`bilstm`", "none on this set", "the paper's encoder and re-encode"),
        ("bilstm", LOSSLESS, "`bilstm`, lossless", "", "full size, with no loss from coding"),
        ("violence-svm", {}, "`violence-svm`", "accuracy 0.997 on RLVS", "it split by frame"),
        ("translownet", {"encoder.name": "xclip"}, "`translownet`", "none on this set", "X-CLIP"),
    ]
    for number, (recipe, settings, title, *paper) in enumerate(contenders):
        vad.extract(folder, store, recipe=recipe, settings=settings)
        runs = []
        for fold in range(FOLDS):
            train = labels | {"recipe": recipe, "settings": settings | {"training.test_fold": fold}}
            runs.append(_measure(store, f"{recipe}-{number}-{fold}", train, labels))
        yield Row(title, "fights", f"video AUC {_mean(runs, 'video_auc')}", *paper)


def copy_size(folder: Path, work: Path) -> Iterator[Row]:
    vad.extract(folder, work / "store", recipe="bilstm")
    shutil.rmtree(work / "copies", ignore_errors=True)
    copies = vad.copies(work / "store", work / "copies")
    small, source = sum(c.copy_bytes for c in copies), sum(c.source_bytes for c in copies)
    measured = f"the copies are {small / source:.2f} of the sources' {source / 1e6:.0f} MB"
    yield Row("`bilstm`", folder.name, measured, "smaller", "no B-frames or look-ahead")
