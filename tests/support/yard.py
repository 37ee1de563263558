"""Films a rendered yard, and shows it to the default detector without a store or a model."""

from dataclasses import replace
from functools import cache, partial
from io import BytesIO

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from tests.support.scenes import encode
from vad.detectors.base import ChunkFeatures, Embeddings, Evidence, VideoFeatures
from vad.detectors.fused import Fused
from vad.detectors.prompts import Prompts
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
NO_EMBEDDINGS = Embeddings(*np.zeros((3, 0), int), np.zeros(0, bool), np.zeros((0, 4)))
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
    """A one-chunk video of the yard. Each of `planted` is (name, start, end) of something in it."""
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
        NO_EMBEDDINGS,
        frame_stats.steps(),
    )


def with_margins(chunk, *margins, is_unchanged=False):
    """The chunk with an embedding every two seconds, each with the next of `margins`.

    Those are the margins for fire, theft and a fight. The last of them is repeated.
    """
    starts = np.arange(0, len(chunk.watched_s), 2)
    vectors = np.array([[*margins[min(n, len(margins) - 1)], 0] for n in range(len(starts))])
    unchanged = np.full(len(starts), is_unchanged)
    return replace(chunk, embeddings=Embeddings(starts + 1, starts, starts + 2, unchanged, vectors))


def dated(chunk, hours):
    return replace(chunk, local_s=hours * 3600 + np.arange(len(chunk.watched_s)))


def as_video(chunk):
    return VideoFeatures(
        len(chunk.watched_s), [], chunk.local_s is not None, partial(iter, [chunk])
    )


def score_files(*files, history=()):
    """The scores of each of one camera's one-chunk files, after it has learnt `history`."""
    detector, scores = Fused(prompts=PROMPTS), []
    baseline = detector.new_baseline(None, 1.0, SENTENCES)
    for chunk in history:
        detector.learn(as_video(chunk), baseline)
    for chunk in files:
        count, video = len(chunk.watched_s), as_video(chunk)
        evidence = Evidence(count, chunk.embeddings, np.zeros(0), video=video, baseline=baseline)
        scores.append(detector.score(evidence))
    return scores


def reasons(*files):
    """The reasons for the last file's steps that are events, the strongest first."""
    scores = score_files(*files)[-1]
    return [scores.reason[step] for step in np.argsort(-scores.score) if scores.score[step] >= 0.5]
