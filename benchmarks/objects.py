"""How well vad finds, follows and counts people and vehicles, and applies zones' rules to them.

    python benchmarks/objects.py FOOTAGE WORK [--parts visitors reports pets09 ...]

docs/benchmarks.md says what FOOTAGE must hold. WORK keeps the stores, and links to the videos
under meaningless names, so a rerun scans only what is missing.
"""

import argparse
import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

import vad
from vad.objects.boxes import iou

TIMEZONE = "Europe/Berlin"
RECIPES = "default", "thorough"
PERSON_ALERT = {"all": {"alert": "always", "objects": ["person"]}}
WATCHED = {"all": {"polygon": [[0, 0], [1, 1]], "use": "watch"}}

# The times and the bag's box are model-labelled, from a frame of each second.
VISITS_S = [(6, 20), (23, 45), (51, 70), (75, 87), (93, 120), (124, 136)]
BAG = 0.63, 0.76, 0.69, 0.86
NUISANCES = ["moths", "snow", "headlights", "infrared_flicker", "cat"]
# When the walker is in each scene's last file, found by comparing its frames with the first.
WALKS_S = {
    "control_walker": (300, 308),
    "control_night_walker": (300, 308),
    "slow_night_walker": (300, 320),
    "moths_hide_walker": (1, 7),
    "frame_every_3s": (300, 312),
}

PETS_WIDTH, PETS_FPS = 768, 7
PETS_PARTS = {"all": (1, 795), "first half": (1, 397), "second half": (398, 795)}
# Upright lines across the road, chosen from the true tracks alone. Each is a share of the width.
PETS_LINES = {"left": 0.4, "middle": 0.6, "right": 0.8}
DEVELOPMENT_CLIPS = 2  # Of TfL's, in order of name. The others are held out.


def scan(
    videos: Sequence[Path],
    work: Path,
    zones: dict[str, Any] | None = None,
    recipe: str = "default",
    keeps_names: bool = False,
) -> Path:
    """Scan the videos and return the store.

    Each is a camera of its own, unless it `keeps_names`, which then hold one camera's times.
    """
    folder = work / _disguise(videos[0].parent.name + videos[0].name)
    for video in videos:
        name = _disguise(video.stem)
        link = folder / "archive" / (f"a/{video.name}" if keeps_names else f"{name}/{name}.mp4")
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.exists():
            link.symlink_to(video.resolve())
    cameras = folder / "cameras.yaml"
    cameras.write_text(yaml.safe_dump({"cameras": {"*": {"zones": zones}} if zones else {}}))
    store = folder / "store"
    vad.scan(folder / "archive", store, recipe=recipe, cameras_file=cameras, timezone=TIMEZONE)
    return store


def _disguise(name: str) -> str:
    """Eight letters that say nothing of the video, and cannot be read as a time."""
    return "".join(chr(ord("a") + byte % 26) for byte in hashlib.sha256(name.encode()).digest()[:8])


def visitors(footage: Path, work: Path) -> None:
    store = scan([footage / "mixed/Normal/one-by-one-person-detection.mp4"], work, PERSON_ALERT)
    events = _events(store)
    # An event belongs to the visit that its middle is in, since padding may reach the next one.
    middles_s = (events.start_s + events.end_s) / 2
    counts = [int(middles_s.between(*visit_s).sum()) for visit_s in VISITS_S]
    is_met = set(counts) == {1} and len(events) == len(VISITS_S) and _are_people(events)
    _report(f"{len(events)} events; for each of {len(VISITS_S)} visitors, {counts}", is_met, events)


def reports(footage: Path, work: Path) -> None:
    for scene in [*NUISANCES, *WALKS_S]:
        videos = sorted((footage / "reports" / scene).glob("*.mp4"))
        events = _events(scan(videos, work, PERSON_ALERT, keeps_names=True))
        if scene in NUISANCES:
            _report(f"{scene}: no event", events.empty, events)
            continue
        start_s, end_s = WALKS_S[scene]
        is_walk = (
            (events.file == videos[-1].name) & (events.start_s < end_s) & (events.end_s > start_s)
        )
        is_met = is_walk.tolist() == [True] and _are_people(events)
        _report(f"{scene}: the person, and only the person", is_met, events)
    flicker = footage / "reports/infrared_flicker"
    own_zones = yaml.safe_load((flicker / "cameras.yaml").read_text())["cameras"]["*"]["zones"]
    videos = sorted(flicker.glob("*.mp4"))
    events = _events(scan(videos, work / "own-zones", own_zones, keeps_names=True))
    _report("infrared_flicker, with its own cameras.yaml: no event", events.empty, events)


def pets09(footage: Path, work: Path) -> None:
    truth, rows = _disguised_tracks([footage / "tracks/pets09.txt"], work), []
    for recipe in RECIPES:
        store = _scan_pets09(footage, work, recipe)
        for part, (first, last) in PETS_PARTS.items():
            evaluation = vad.evaluate(store, tracks=truth, recipe=recipe, frames=f"{first}-{last}")
            rows.append({"recipe": recipe, "part": part, **vars(evaluation.results[0].metrics)})
    table = pd.DataFrame(rows).set_index(["recipe", "part"])
    print(table.to_string(float_format="{:.3f}".format))
    for part in PETS_PARTS:
        _report(f"{part}: default tracks 90%", table.tracked_share["default", part] >= 0.9)
        _report(f"{part}: thorough has an IDF1 of 0.70", table.idf1["thorough", part] >= 0.7)


def crossings(footage: Path, work: Path) -> None:
    sql = "FROM crossings WHERE recipe = 'thorough' AND label = 'person'"
    found = vad.query(_scan_pets09(footage, work, "thorough"), sql)
    found["frame"] = (found.time_s * PETS_FPS).round() + 1
    true = _true_crossings(footage / "tracks/pets09.txt")
    for part, frames in PETS_PARTS.items():
        counts = {
            name: rows[rows.frame.between(*frames)].groupby(["zone", "direction"]).size()
            for name, rows in {"true": true, "found": found}.items()
        }
        table = pd.DataFrame(counts).fillna(0).astype(int)
        table["error"] = (table.found - table.true) / table.true
        print(table.to_string(float_format="{:+.0%}".format))
        _report(f"{part}: each line, each way, within 10%", (table.error.abs() <= 0.1).all())


def _scan_pets09(footage: Path, work: Path, recipe: str) -> Path:
    lines = {name: {"line": [[x, 0.0], [x, 1.0]]} for name, x in PETS_LINES.items()}
    return scan([footage / "tracks/pets09.mp4"], work, lines, recipe)


def _true_crossings(file: Path) -> pd.DataFrame:
    """A row for each time that the middle of a true box changes sides of a line."""
    boxes = pd.read_csv(file, usecols=range(5), names=["frame", "id", "x", "y", "w"])
    rows = []
    for _, track in boxes.sort_values("frame").groupby("id"):
        for zone, line_x in PETS_LINES.items():
            is_right = ((track.x + track.w / 2) / PETS_WIDTH > line_x).to_numpy()
            for after in np.flatnonzero(np.diff(is_right)) + 1:
                rows.append((zone, "right" if is_right[after] else "left", track.frame.iloc[after]))
    return pd.DataFrame(rows, columns=["zone", "direction", "frame"])


def tfl(footage: Path, work: Path) -> None:
    files, rows = sorted(footage.glob("tracks/tfl_*.xml")), []
    parts = {"development": files[:DEVELOPMENT_CLIPS], "held out": files[DEVELOPMENT_CLIPS:]}
    for part, own in parts.items():
        videos = [footage / "mixed/Normal" / f"{file.stem}.mp4" for file in own]
        for recipe in RECIPES:
            store, truth = scan(videos, work, recipe=recipe), _disguised_tracks(own, work)
            rows += [
                {"part": part, "recipe": recipe, "truth": result.truth, **vars(result.metrics)}
                for result in vad.evaluate(store, tracks=truth, recipe=recipe).results
                if result.video is None
            ]
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.3f}".format))


def bag(footage: Path, work: Path) -> None:
    video = footage / "incidents/AbandonedObject/aboda4.mp4"
    events = _events(scan([video], work, WATCHED))
    boxes = [np.array(list(box.values()) if box else [0] * 4) for box in events.box]
    overlaps = [round(float(iou(box, np.array(BAG))), 2) for box in boxes]
    # The bag is 32 pixels wide, so a few pixels or its shadow lower the overlap a good deal.
    is_met = len(overlaps) == 1 and overlaps[0] >= 0.3
    _report(f"one event, on the bag; the IoU of each is {overlaps}", is_met, events)


def _disguised_tracks(files: Sequence[Path], work: Path) -> list[Path]:
    """Copies of the files, under the names that `scan` gives their videos."""
    (folder := work / "tracks").mkdir(parents=True, exist_ok=True)
    return [
        shutil.copyfile(file, folder / file.with_stem(_disguise(file.stem)).name) for file in files
    ]


def _events(store: Path) -> pd.DataFrame:
    """The events of every kind, in order of time."""
    events = vad.events(store, recipe="default")
    events["file"] = [Path(path).name for path in events.path]
    return events.sort_values(["file", "start_s"])


def _are_people(events: pd.DataFrame) -> bool:
    return all(objects is not None and list(objects) == ["person"] for objects in events.objects)


def _report(aim: str, is_met: bool, events: pd.DataFrame | None = None) -> None:
    print(f"{'met   ' if is_met else 'MISSED'} {aim}", flush=True)
    if events is not None and not events.empty:
        columns = ["file", "start_s", "end_s", "score", "kind", "objects", "reason"]
        print(events[columns].to_string(index=False, float_format="{:.2f}".format), flush=True)


PARTS = {part.__name__: part for part in (visitors, reports, pets09, crossings, tfl, bag)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("footage", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    for name in arguments.parts:
        print(f"\n{name}", flush=True)
        PARTS[name](arguments.footage, arguments.work)


if __name__ == "__main__":
    main()
