"""Measures search, learning from verdicts, the page on a large store, and `watch`.

    python benchmarks/review.py FOOTAGE WORK [--parts search verdicts scale watch]

If WORK is the folder that accuracy.py used, its scans are reused.
"""

import argparse
import shutil
from pathlib import Path

import large_store
import night
import numpy as np
import pandas as pd
import untrained
from sklearn.metrics import roc_auc_score

import vad
from vad.pipeline.ray_session import ray_session
from vad.synthetic.night import EVENTS

SENTENCES = ["fire and smoke", "a shop counter", "cars on a highway"]
MARKED, DRAWS, FIRST_SEED = 20, 5, 100


def search(footage: Path, work: Path) -> None:
    videos = untrained.each_its_own_camera(footage / "mixed", work / "mixed")
    names = videos.set_index("video_id").name
    for sentence in SENTENCES:
        hits = vad.search(work / "mixed/store", sentence).drop_duplicates("video_id").head(5)
        print(f"  {sentence}: {', '.join(hits.video_id.map(names))}")


def _fresh_copy(store: Path) -> Path:
    shutil.rmtree(copy := store.with_name("marked"), ignore_errors=True)
    return shutil.copytree(store, copy)


def _gain(store: Path, videos: pd.DataFrame, marked: pd.DataFrame) -> tuple[str, float]:
    """Train on the marked events, and return a description and the gain in AUC on the others.

    An event is marked real if its video holds an incident.
    """
    store, is_incident = _fresh_copy(store), videos.set_index("video_id").is_incident
    for event in marked.itertuples():
        vad.mark(store, event.event_id, "real" if is_incident[event.video_id] else "false")
    counts = vad.train(store, recipe="probe").metrics["verdicts"]
    vad.score(store, model="probe")
    peaks = vad.query(
        store, "SELECT video_id, recipe, max(score) AS peak FROM timelines GROUP BY ALL"
    )
    rest = peaks.pivot(index="video_id", columns="recipe", values="peak").drop(marked.video_id)
    truth, scores = is_incident[rest.index].to_numpy(), rest[["default", "probe"]].to_numpy()
    draws = np.random.default_rng(0).integers(len(rest), size=(untrained.RESAMPLES, len(rest)))
    aucs = np.array(
        [
            [roc_auc_score(truth[rows], column) for column in scores[rows].T]
            for rows in [np.arange(len(rest)), *draws]
            if 0 < truth[rows].mean() < 1
        ]
    )
    (before, after), (low, high) = aucs[0], np.quantile(np.diff(aucs[1:]), [0.025, 0.975])
    text = f"{counts}; {len(rest)} other videos, AUC {before:.3f} to {after:.3f}"
    return f"{text}: {after - before:+.3f} [{low:+.3f}, {high:+.3f}]", after - before


def verdicts(footage: Path, work: Path) -> None:
    for name in ("mixed", "fights"):
        videos = untrained.each_its_own_camera(footage / name, work / name)
        events = vad.events(store := work / name / "store", recipe="default")
        print(
            f"  {name}, the top {MARKED}: {_gain(store, videos, events.head(MARKED))[0]}",
            flush=True,
        )
        gains = [_gain(store, videos, events.sample(MARKED, random_state=n)) for n in range(DRAWS)]
        for text, _ in gains:
            print(f"  {name}, any {MARKED}: {text}")
        print(
            f"  {name}, any {MARKED}: mean gain {np.mean([gain for _, gain in gains]):+.3f}",
            flush=True,
        )
    _next_night(footage / "mixed", work / "night")


def _next_night(folder: Path, work: Path) -> None:
    """Mark all the events of one generated night, and print how another is ranked."""

    def scanned(seed: int) -> tuple[Path, list]:
        own = work / f"seed-{seed}"
        cameras = night.render(
            night.backgrounds(folder / "Normal"), own / "archive", seed, untrained.NIGHT_S
        )
        vad.scan(own / "archive", own / "store", timezone="UTC")
        return _fresh_copy(own / "store"), cameras

    (first, its_cameras), (second, cameras) = scanned(FIRST_SEED), scanned(untrained.UNSEEN_SEED)
    events = vad.events(first)
    for event_id, cause in zip(events.event_id, night.causes(events, its_cameras), strict=True):
        vad.mark(first, event_id, "real" if cause in EVENTS else "false")
    trained = vad.train(first, recipe="probe")
    vad.score(second, model=trained.folder)
    for name in ("default", "probe"):
        causes = night.causes(vad.events(second, recipe=name), cameras)
        order = "".join("R" if cause in EVENTS else "f" for cause in causes)
        print(f"  the next night after {trained.metrics['verdicts']}, by {name}: {order}")


def _listed(events: pd.DataFrame, starts_s: pd.Series, ends_s: pd.Series) -> list[str]:
    return list(map("{:.0f}-{:.0f} s, {:.2f}".format, starts_s, ends_s, events.score))


def watch(footage: Path, work: Path) -> None:
    """Print each file's events as `watch` finds them in a replay, and as a scan does."""
    files = ["deck-fire/part07.mp4", "mixed/Explosion/Explosion001_x264.mp4"]
    files += ["mixed/Fighting/Fighting023_x264.mp4", "mixed/Vandalism/Vandalism005_x264.mp4"]
    files += ["mixed/Normal/vtest.avi", "mixed/Normal/cdnet_highway.mp4"]
    for file in files:
        shutil.rmtree(folder := work / "watch", ignore_errors=True)
        delays = [
            (pd.Timestamp.now("UTC") - line["starts_at"]).total_seconds()
            for line in vad.watch(footage / file, folder / "live", camera="replay")
            if line["state"] == "new"
        ]
        start = vad.query(folder / "live", "FROM videos").starts_at.min()
        found = vad.events(folder / "live")
        live = _listed(
            found, *((found[c] - start).dt.total_seconds() for c in ("starts_at", "ends_at"))
        )
        vad.scan(footage / file, folder / "scan")
        found = vad.events(folder / "scan")
        scan = _listed(found, found.start_s, found.end_s)
        print(
            f"  {file}: watch {live}, told after {np.round(delays).tolist()} s; scan {scan}",
            flush=True,
        )


def main() -> None:
    parts = {"search": search, "verdicts": verdicts, "scale": large_store.measure, "watch": watch}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("footage", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    arguments = parser.parse_args()
    with ray_session(None, use_gpus=False):
        for name in arguments.parts:
            print(name, flush=True)
            parts[name](arguments.footage, arguments.work)


if __name__ == "__main__":
    main()
