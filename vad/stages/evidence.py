"""Gathers from the store what a detector is shown of one video."""

from collections.abc import Mapping

import numpy as np

from vad.detectors.base import Evidence, StepScores
from vad.detectors.novelty.watch import Rarity
from vad.samplers.motion_grid import Box
from vad.stages.footage import Footage
from vad.stages.history import History
from vad.stages.job import Job
from vad.store import paths


def gather(
    job: Job, footage: Footage, sentences: Mapping[str, np.ndarray], history: History
) -> tuple[Evidence, dict[int, Box]]:
    """With the box around each step's motion. The video then joins the history."""
    rarities: list[Rarity] = []
    boxes: dict[int, Box] = {}
    summaries = []
    for stretch, its_rarities in history.judge(footage):
        count = len(stretch.watched_s)
        rarities += its_rarities
        summaries.append(stretch.motion.between(0, count).summary(count))
        boxes |= stretch.boxes
    # Motion is measured between two frames, which may be several short steps apart.
    spanned = round(job.recipe.sampler.motion_every_s / job.recipe.step_s)
    boxes = {s: box for end, box in boxes.items() for s in range(end - spanned + 1, end)} | boxes
    opinions = {name: _opinion(job, footage, name) for name in job.recipe.detector.consults()}
    summary = np.concatenate(summaries)
    evidence = Evidence(len(summary), footage.pictures(job), summary, sentences, rarities, opinions)
    return evidence, boxes


def _opinion(job: Job, footage: Footage, name: str) -> StepScores:
    table = job.store.read_table(paths.timeline(name, footage.place, footage.video_id))
    return StepScores(*(table[column].to_numpy() for column in ("score", "label", "reason")))
