"""Times the page and search on a store of 10,000 events and a million frames, for review.py.

The store repeats the demo's fire video, with random vectors. Every video's files are links to the
same ones, so the disk's own speed is left out. It needs Chromium and Playwright.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from playwright.sync_api import sync_playwright

import vad
from vad.options import digest
from vad.results.publish import publish
from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.outputs import all_outputs
from vad.store.store import Store
from vad.store.tables import FEATURES

CAMERAS, VIDEOS, FRAMES = 50, 10_000, 100


def build(work: Path) -> Path:
    vad.demo(work / "demo")
    if (root := work / "large").exists():
        return root
    store = Store.open(str(shutil.copytree(work / "demo/store", root)))
    ledger, rng = Ledger(store), np.random.default_rng(0)
    fire = ledger[vad.events(root).video_id[0]]
    features = next(root / path for path in all_outputs(fire) if path.startswith("features"))
    one, times = pq.read_table(features).to_pylist()[0], np.arange(FRAMES) * 60 / FRAMES
    vectors = rng.normal(size=(FRAMES, len(one["vector"]))) / np.sqrt(len(one["vector"]))
    rows = [
        one | {"time_s": t, "start_s": t, "end_s": t + 0.6, "vector": v}
        for t, v in zip(times, vectors, strict=True)
    ]
    pq.write_table(pa.Table.from_pylist(rows, FEATURES.schema), features, compression="zstd")
    for number in range(VIDEOS):
        turn, camera = divmod(number, CAMERAS)
        name, video_id, scoring = f"camera-{camera:02}", digest(number), fire.scorings["default"]
        place = replace(
            fire.place, camera=name, found_as=name, anchors=[(0.0, fire.place.start + 120 * turn)]
        )
        bursts = [replace(burst, score=rng.uniform(0.5, 1)) for burst in scoring.bursts]
        scoring = replace(scoring, path=paths.timeline("default", place, video_id), bursts=bursts)
        copy = replace(fire, video_id=video_id, place=place, scorings={"default": scoring})
        for old, new in zip(all_outputs(fire), all_outputs(copy), strict=True):
            (root / new).parent.mkdir(parents=True, exist_ok=True)
            (root / new).hardlink_to(root / old)
        ledger.put(copy)
    ledger.compact()
    publish(store, ledger)
    return root


def _timed(what: str, act: Callable[[], object]) -> None:
    started = time.monotonic()
    act()
    print(f"  {what}: {time.monotonic() - started:.2f} s", flush=True)


def measure(_footage: Path, work: Path) -> None:
    store = build(work)

    def search() -> None:
        command = [sys.executable, "-m", "vad", "search", store, "a white van"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            peak_kb = os.wait4(process.pid, 0)[2].ru_maxrss
            print(f"  {process.stdout.readlines()[-1].strip()} Peak memory {peak_kb / 1e6:.2f} GB.")

    _timed("vad search", search)
    _timed("vad report", lambda: vad.report(store, work / "large.html"))
    with vad.review(store) as review, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})

        def until(act: Callable[[], object], selector: str) -> Callable[[], object]:
            return lambda: (act(), page.wait_for_selector(selector, state="attached"))

        is_playing = "#screen-note:empty"
        _timed("the page opens", until(lambda: page.goto(review.url), ".card"))
        page.wait_for_selector(is_playing, state="attached")
        print(f"  it lists {page.inner_text('#count')}")
        page.wait_for_timeout(2000)
        _timed("the next event plays", until(lambda: page.keyboard.press("j"), is_playing))
        _timed("a verdict is saved", until(lambda: page.keyboard.press("f"), ".badge"))
        one_camera = "#count:text-is('200 events')"
        _timed(
            "one camera is shown",
            until(lambda: page.select_option("[name=camera]", "camera-07"), one_camera),
        )
        page.keyboard.press("u")
