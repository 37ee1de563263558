"""Gathers from the store what a detector is shown of one video."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from vad.detectors.base import Evidence, Pictures, StepScores
from vad.detectors.novelty import Rarity
from vad.samplers.motion_grid import Box
from vad.stages.history import Footage, History
from vad.stages.job import Job
from vad.store import paths, rows, schemas


def new_history(job: Job) -> History | None:
    novelty = job.recipe.detector.history()
    return History(novelty, job.recipe.step_s) if novelty else None


def remember(job: Job, footage: Footage, history: History) -> None:
    """Add a video to its camera's past, without judging it."""
    history.begin(footage)
    for motion, watched_s, _ in footage.motion_by_chunk(job):
        history.learn(motion, watched_s)


def gather(
    job: Job, footage: Footage, sentences: Mapping[str, np.ndarray], history: History | None
) -> tuple[Evidence, dict[int, Box]]:
    """With the box around each step's motion. The video then joins the history."""
    if history:
        history.begin(footage)
    rarities: list[Rarity] = []
    all_boxes: dict[int, Box] = {}
    summaries, first = [], 0
    for motion, watched_s, boxes in footage.motion_by_chunk(job):
        if history:
            rarities += [replace(r, step=r.step + first) for r in history.judge(motion, watched_s)]
            history.learn(motion, watched_s)
        summaries.append(motion.between(0, len(watched_s)).summary(len(watched_s)))
        all_boxes |= boxes
        first += len(watched_s)
    opinions = {name: _opinion(job, footage, name) for name in job.recipe.detector.consults()}
    summary = np.concatenate(summaries)
    evidence = Evidence(first, _pictures(job, footage), summary, sentences, rarities, opinions)
    return evidence, all_boxes


def _pictures(job: Job, footage: Footage) -> Pictures:
    tables = [
        job.store.read_table(paths.chunk("features", job.keys.encoder, footage.video_id, index))
        for index, vector_count in sorted(footage.extraction.encoded[job.keys.encoder].items())
        if vector_count
    ]
    table = pa.concat_tables(tables) if tables else schemas.FEATURES.empty_table()
    return rows.pictures_from(table, job.recipe.step_s)


def _opinion(job: Job, footage: Footage, name: str) -> StepScores:
    table = job.store.read_table(paths.timeline(name, footage.place, footage.video_id))
    return StepScores(*(table[column].to_numpy() for column in ("score", "label", "reason")))
