"""Stored vectors and motion to the `timelines` table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from vad.detectors.fused import NORMAL, Pictures
from vad.detectors.novelty import Rarity
from vad.errors import VadError
from vad.samplers.motion_grid import Box
from vad.stages.encode import read_sentences
from vad.stages.history import Footage, History
from vad.stages.job import Job, Setback
from vad.stages.restamp import times_digest, with_times
from vad.store import paths, rows, schemas
from vad.store.records import Scoring


@dataclass(frozen=True)
class ScoreWork:
    """Videos of one camera, in order. Those with no timeline path serve only as history."""

    videos: list[Footage]
    timelines: dict[str, str]
    sentences: str


@dataclass(frozen=True)
class Scored:
    video_id: str
    scoring: Scoring


def score_videos(job: Job, work: ScoreWork) -> list[Scored | Setback]:
    scored: list[Scored | Setback] = []
    try:
        sentences, history = read_sentences(job, work.sentences), History(job)
        for footage in work.videos:
            path = work.timelines.get(footage.video_id)
            rarities, boxes = _review_motion(job, footage, history, judge=path is not None)
            if path:
                timeline = _timeline(job, footage, sentences, rarities, boxes)
                job.store.write_table(path, _as_table(job, footage, timeline))
                bursts = job.recipe.events.bursts(timeline, footage.extraction.clock_jumps_at_s)
                scoring = Scoring(path, job.keys.scores, bursts, times_digest(footage.place))
                scored.append(Scored(footage.video_id, scoring))
    except (VadError, FileNotFoundError) as error:
        cause = f"a file of the store is gone: {error}" if isinstance(error, OSError) else error
        done = {result.video_id for result in scored}
        scored += [Setback(other, str(cause)) for other in work.timelines if other not in done]
    return scored


def _review_motion(
    job: Job, footage: Footage, history: History, judge: bool
) -> tuple[list[Rarity], dict[int, Box]]:
    history.begin(footage)
    rarities: list[Rarity] = []
    all_boxes: dict[int, Box] = {}
    first = 0
    for motion, watched_s, boxes in footage.motion_by_chunk(job):
        if judge:
            rarities += [replace(r, step=r.step + first) for r in history.judge(motion, watched_s)]
        history.learn(motion, watched_s)
        all_boxes |= boxes
        first += len(watched_s)
    return rarities, all_boxes


def _pictures(job: Job, footage: Footage) -> Pictures:
    tables = [
        job.store.read_table(paths.chunk("features", job.keys.encoder, footage.video_id, index))
        for index, vector_count in sorted(footage.extraction.encoded[job.keys.encoder].items())
        if vector_count
    ]
    table = pa.concat_tables(tables) if tables else schemas.FEATURES.empty_table()
    return rows.pictures_from(table, job.recipe.step_s)


def _timeline(
    job: Job,
    footage: Footage,
    sentences: Mapping[str, np.ndarray],
    rarities: list[Rarity],
    boxes: dict[int, Box],
) -> dict[str, Any]:
    recipe = job.recipe
    edges = footage.step_edges(recipe.step_s)
    count = len(edges) - 1
    scores = recipe.detector.score(count, _pictures(job, footage), sentences, rarities)
    is_active = np.isin(np.arange(count), list(boxes))
    is_missing = (footage.watched_s(recipe.step_s) <= np.diff(edges) / 2) & ~is_active

    def where_seen(values: np.ndarray) -> np.ndarray:
        return np.where(is_missing, np.nan, values).astype(np.float32)

    score = where_seen(scores.score)
    is_high = score >= recipe.events.threshold
    return {
        "start_s": edges[:-1],
        "end_s": edges[1:],
        "state": np.select([is_missing, is_active], ["missing", "active"], "still"),
        "score": score,
        "label": np.where(is_missing, None, np.where(is_high, scores.label, NORMAL)),  # type: ignore[call-overload]
        "picture_score": where_seen(scores.picture),
        "motion_score": where_seen(scores.motion),
        "reason": [why if high else None for why, high in zip(scores.reason, is_high, strict=True)],
        "box": [scores.box.get(step, boxes.get(step)) for step in range(count)],
    }


def _as_table(job: Job, footage: Footage, timeline: dict[str, Any]) -> pa.Table:
    constants = {"video_id": footage.video_id, "recipe": job.recipe.name, "starts_at": None}
    columns = timeline | {name: [v] * len(timeline["score"]) for name, v in constants.items()}
    arrays = [pa.array(columns[f.name], f.type, from_pandas=True) for f in schemas.TIMELINES]
    return with_times(pa.table(arrays, schema=schemas.TIMELINES), footage.place)
