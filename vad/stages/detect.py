"""Stored vectors and motion to the `timelines` table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from vad.detectors.base import NORMAL, UNUSUAL, StepScores
from vad.encoders.imported import Imported
from vad.errors import VadError
from vad.recipe import Recipe
from vad.stages.encode import read_sentences
from vad.stages.evidence import Activity, gather
from vad.stages.footage import Footage
from vad.stages.history import History
from vad.stages.job import Job, Setback
from vad.stages.restamp import times_digest, with_times
from vad.store import schemas
from vad.store.records import Scoring

ALERT_SCORE = 0.9


@dataclass(frozen=True)
class ScoreWork:
    """Videos of one camera, in order. Those with no timeline path serve only as history."""

    videos: list[Footage]
    timelines: dict[str, str]
    sentences: str | None


@dataclass(frozen=True)
class Scored:
    video_id: str
    scoring: Scoring


def score_videos(job: Job, work: ScoreWork) -> list[Scored | Setback]:
    scored: list[Scored | Setback] = []
    try:
        sentences = read_sentences(job, work.sentences)
        history = History(job, sentences)
        for footage in work.videos:
            if path := work.timelines.get(footage.video_id):
                scored.append(score_video(job, footage, path, sentences, history))
            else:
                history.remember(footage)
    except (VadError, FileNotFoundError) as error:
        cause = f"a file of the store is gone: {error}" if isinstance(error, OSError) else error
        done = {result.video_id for result in scored}
        scored += [Setback(other, str(cause)) for other in work.timelines if other not in done]
    return scored


def score_video(
    job: Job, footage: Footage, path: str, sentences: Mapping[str, np.ndarray], history: History
) -> Scored:
    timeline = make_timeline(job, footage, sentences, history)
    job.store.write_table(path, _as_table(job, footage, timeline))
    bursts = job.recipe.rules.bursts(timeline, footage.extraction.clock_jumps_at_s)
    times, zones = times_digest(footage.place), footage.place.zones_key
    scoring = Scoring(path, job.keys.scores, bursts, times, zones=zones, sampler=job.keys.sampler)
    return Scored(footage.video_id, scoring)


def make_timeline(
    job: Job, footage: Footage, sentences: Mapping[str, np.ndarray], history: History
) -> dict[str, Any]:
    recipe = job.recipe
    edges = footage.step_edges(recipe.step_s)
    count = len(edges) - 1
    evidence, activity = gather(job, footage, sentences, history)
    scores, boxes = recipe.detector.score(evidence), activity.boxes
    if not np.isfinite(scores.score).all():  # It would read as a quiet video.
        raise VadError(f"{recipe.name} gave a score that is not a number")
    _apply_zones(scores, activity, recipe)
    # Imported features tell nothing of motion, so no step of theirs is called still.
    is_active = np.isin(np.arange(count), list(boxes)) | isinstance(recipe.encoder, Imported)
    is_missing = (footage.watched_s(recipe.step_s) <= np.diff(edges) / 2) & ~is_active
    is_skipped = footage.decoded_s(recipe.step_s) <= np.diff(edges) / 2

    def where_seen(values: np.ndarray | None) -> np.ndarray:
        return np.where(is_missing, np.nan, np.nan if values is None else values).astype(np.float32)

    score = where_seen(scores.score)
    is_high = score >= recipe.rules.threshold
    return {
        "start_s": edges[:-1],
        "end_s": edges[1:],
        "state": np.select(
            [is_missing, is_active, is_skipped], ["missing", "active", "skipped"], "still"
        ),
        "score": score,
        "label": np.where(is_missing, None, np.where(is_high, scores.label, NORMAL)),  # type: ignore[call-overload]
        "picture_score": where_seen(scores.picture),
        "motion_score": where_seen(scores.motion),
        "reason": [why if high else None for why, high in zip(scores.reason, is_high, strict=True)],
        "box": [scores.box.get(step) or boxes.get(step) for step in range(count)],
        "heat": [scores.heat.get(step) for step in range(count)],
    }


def _apply_zones(scores: StepScores, activity: Activity, recipe: Recipe) -> None:
    steps, threshold = range(len(scores.score)), recipe.rules.threshold
    if not recipe.detector.heeds_zones:
        scores.score = np.where(np.isin(steps, list(activity.ignored)), 0.0, scores.score)
    least = max(ALERT_SCORE, threshold + 1e-6)  # An alert is an event at any sensitivity.
    for step, reason in activity.alerts.items():
        score = scores.score[step]
        if recipe.detector.consults():  # The timelines that it reads hold the alert already.
            scores.score[step] = min(1.0, max(least, score))
            continue
        if score >= threshold:
            scores.reason[step] = f"{reason}; {scores.reason[step]}"
        else:
            scores.label[step], scores.reason[step] = UNUSUAL, reason
            scores.box[step] = scores.heat[step] = None
        # What is odd besides ranks higher.
        scores.score[step] = min(1.0, least + (1 - least) * score)


def _as_table(job: Job, footage: Footage, timeline: dict[str, Any]) -> pa.Table:
    constants = {"video_id": footage.video_id, "recipe": job.recipe.name, "starts_at": None}
    columns = timeline | {name: [v] * len(timeline["score"]) for name, v in constants.items()}
    columns["heat"] = (None if heat is None else list(heat) for heat in timeline["heat"])
    arrays = [pa.array(columns[f.name], f.type, from_pandas=True) for f in schemas.TIMELINES]
    return with_times(pa.table(arrays, schema=schemas.TIMELINES), footage.place)
