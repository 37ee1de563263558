"""The generated night: planted events and nuisances on the backgrounds of ordinary videos."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

import av
import numpy as np
import pandas as pd

from vad.synthetic.night import CAMERAS, EVENTS, FILES, NUISANCES, SIZE, Camera

# What changes for good is found only if its start is.
LONGEST_EVENT_S = 60


def backgrounds(folder: Path) -> list[np.ndarray]:
    """Each video's median picture, which few of its passers-by are in."""
    medians = []
    for path in sorted(folder.iterdir()):
        with av.open(str(path)) as container:
            frames = islice(container.decode(video=0), 0, 400, 15)
            pictures = [f.to_ndarray(width=SIZE[0], height=SIZE[1], format="bgr24") for f in frames]
        medians.append(np.median(pictures, axis=0).astype(np.uint8))
    return medians


def render(pictures: list[np.ndarray], archive: Path, seed: int, length_s: int) -> list[Camera]:
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(_render, pictures, archive, seed, length_s), range(CAMERAS)))
    return [Camera(number, pictures, seed, length_s) for number in range(CAMERAS)]


def _render(
    pictures: list[np.ndarray], archive: Path, seed: int, length_s: int, number: int
) -> None:
    Camera(number, pictures, seed, length_s).render(archive)


def causes(events: pd.DataFrame, cameras: list[Camera]) -> list[str]:
    """What was planted at each event's peak."""
    found = []
    for event in events.itertuples():
        (camera,) = (camera for camera in cameras if camera.name == event.camera)
        part = [camera.file_name(part) for part in range(FILES)].index(Path(event.path).name)
        peak_s = part * camera.file_s + event.peak_s
        names = {
            planted.name
            for planted in camera.planted
            if planted.start_s - 1 <= peak_s <= planted.end_s + 1
            if planted.name not in EVENTS or peak_s <= planted.start_s + LONGEST_EVENT_S + 1
        }
        found.append(next((n for n in [*EVENTS, "passer-by", *NUISANCES] if n in names), "nothing"))
    return found
