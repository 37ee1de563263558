"""Films a rendered yard, and shows it to the default detector without a store or a model."""

from dataclasses import replace
from functools import cache
from io import BytesIO

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from tests.support.scenes import encode
from vad.detectors.base import ChunkFeatures, Embeddings, StepScores, VideoFeatures
from vad.detectors.prompts import Prompts
from vad.detectors.routine.lookout import RoutineLookout
from vad.motion.frame_stats import FrameStatsCollector
from vad.motion.grid import MotionGrid
from vad.samplers.dfpicker import DFPicker
from vad.store import rows
from vad.synthetic import incidents, night
from vad.synthetic.drawing import texture
from vad.video.frame import Frame

PROMPTS = Prompts(
    anomalous={"Fire": ["flames"], "Theft": ["a thief"], "Fight": ["a brawl"]},
    normal=["calm"],
    needs={"Theft": "activity", "Fight": "activity"},
)
SENTENCES = dict(zip(["flames", "a thief", "a brawl", "calm"], np.eye(4), strict=True))
NO_PICTURES = Embeddings(*np.zeros((3, 0), int), np.zeros(0, bool), np.zeros((0, 4)))
MAKERS = {name: make for name, (make, _) in (night.NUISANCES | night.EVENTS).items()}
MAKERS["passer-by"] = incidents.passer_by


@cache
def yard(place):
    rng, (width, height) = np.random.default_rng(place), night.SIZE
    picture = np.dstack([120 + 20 * texture(width, height, 60, rng) for _ in range(3)])
    for x, y, wide, tall, *colour in rng.integers(
        10, (width, height, 70, 50, 220, 220, 220), (25, 7)
    ).tolist():
        cv2.rectangle(picture, (x - 10, y - 10), (x + wide, y + tall), colour, -1)
    return (picture + 5 * texture(width, height, 3, rng)[..., None]).clip(0, 255).astype(np.uint8)


@cache
def filmed(*planted, seconds=20, place=0):
    """Each of `planted` is a name from the generated night, with when it starts and ends."""
    rng = np.random.default_rng(len(str(planted)))
    layers = [night.Planted(*plant, MAKERS[plant[0]](yard(place), rng)) for plant in planted]
    data = encode(night.film(yard(place), layers, 0, seconds, rng), fps=night.FPS)
    grid, frame_stats, reformatter = (
        MotionGrid(1, 60),
        FrameStatsCollector(1, 60),
        VideoReformatter(),
    )
    with av.open(BytesIO(data)) as container:
        frames = (Frame(picture.time, picture, reformatter) for picture in container.decode())
        for pair in DFPicker().differencing.scored_pairs(frames):
            grid.add(pair)
            frame_stats.add(pair)
    motion, boxes = rows.motion_from(rows.motion_table(grid.steps()), 1)
    return ChunkFeatures(
        0,
        np.ones(seconds),
        None,
        motion,
        motion.cover >= 0,
        boxes,
        NO_PICTURES,
        frame_stats.steps(),
    )


def pictured(stretch, *margins, is_unchanged=False):
    """With a picture every two seconds that has those margins for fire, theft and a fight. The
    last of them is repeated."""
    starts = np.arange(0, len(stretch.watched_s), 2)
    vectors = np.array([[*margins[min(n, len(margins) - 1)], 0] for n in range(len(starts))])
    unchanged = np.full(len(starts), is_unchanged)
    return replace(
        stretch, embeddings=Embeddings(starts + 1, starts, starts + 2, unchanged, vectors)
    )


def dated(stretch, hours):
    return replace(stretch, local_s=hours * 3600 + np.arange(len(stretch.watched_s)))


def watch(*files):
    """The scores of each file of one camera."""
    lookout, scores = RoutineLookout(PROMPTS, SENTENCES, 1.0), []
    for stretch in files:
        count = len(stretch.watched_s)
        lookout.begin(VideoFeatures(count, [], stretch.local_s is not None))
        scores.append(StepScores.from_spans(lookout.judge(stretch), count))
    return scores


def reasons(*files):
    """Of the last file's steps that are events, the strongest first."""
    scores = watch(*files)[-1]
    return [scores.reason[step] for step in np.argsort(-scores.score) if scores.score[step] >= 0.5]
