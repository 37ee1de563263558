"""Trains a reranker on the store's verdicts, from stored vectors and in the calling process."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import safetensors.numpy

from vad import wording
from vad.detectors.base import NORMAL
from vad.detectors.fitting.dataset import RowSubset
from vad.detectors.fitting.verdict_fit import MarkedEvent, fit_shift
from vad.detectors.reranked import Reranked, inputs_of, latest_pictures, log_odds
from vad.errors import InputError
from vad.labels.records import LabelledVideo, Labels
from vad.learn.label_request import video_of
from vad.learn.trained import Trained, check_model_name, finished_model
from vad.options import digest
from vad.recipe import Recipe
from vad.registry.models import save_model
from vad.registry.recipes import mark_retrained, stored_recipe
from vad.stages.graph import features_key, make_job
from vad.stages.job import Job
from vad.stages.stored_video import StoredVideo
from vad.stages.towers import prompt_embeddings
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.store import Store
from vad.store.tables import FEATURES, TIMELINES
from vad.store.verdicts import Verdict
from vad.threads import map_in_threads

REAL = "real"
EVENT_PICTURES = 4  # How many of an event's frames stand for it.
SAMPLED_VIDEOS, TYPICAL_PICTURES, QUIET_PICTURES = 300, 10, 4
QUIET_BEYOND_S = 60.0  # A frame counts as quiet if it is this far from every event.


@dataclass(frozen=True)
class _ScoredFrames:
    """A video's frames, each with the default detector's highest score until the next frame."""

    footage: StoredVideo
    times_s: np.ndarray
    ends_s: np.ndarray
    scores: np.ndarray

    @classmethod
    def read(cls, job: Job, record: VideoRecord, results: str) -> Self:
        footage, step_s = StoredVideo.of(job, record), job.recipe.step_s
        pictures = footage.embeddings(job)
        timeline = job.store.read_table(record.scorings[results].path)
        kinds = [
            timeline[name].fill_null(0).to_numpy() for name in ("picture_score", "motion_score")
        ]
        scores = np.zeros(len(pictures.step))
        if len(scores):
            np.maximum.at(
                scores, latest_pictures(pictures.first_step, len(timeline)), np.max(kinds, 0)
            )
        starts_s = pictures.first_step * step_s
        return cls(footage, starts_s, np.append(starts_s[1:], np.inf)[: len(starts_s)], scores)


class _ScoredVideos:
    """The videos that the default detector has scored, under any name."""

    def __init__(self, job: Job, reranker: Reranked, ledger: Ledger, names: list[str]) -> None:
        self._job, self._ledger, self._prompts = job, ledger, reranker.prompts
        self._sentences: Mapping[str, np.ndarray] = prompt_embeddings(job)
        # By video id, the first of `names` that has scored the video.
        self.results = {
            record.video_id: name
            for name in reversed(names)
            for record in ledger
            if name in record.scorings and record.scorings[name].settings
            if record.has_finished(job.key(FEATURES))
        }

    def _scored(self, video_id: str) -> _ScoredFrames:
        return _ScoredFrames.read(self._job, self._ledger[video_id], self.results[video_id])

    def _inputs(self, video: _ScoredFrames, rows: np.ndarray) -> list[np.ndarray]:
        if not len(rows):
            return []
        vectors = RowSubset(video.footage.vectors(self._job), np.sort(rows))[:]
        return list(inputs_of(vectors, self._prompts, self._sentences))

    def marked(self, verdict: Verdict) -> MarkedEvent | None:
        """The highest-scoring frames of a verdict's event, or None if it has no frames."""
        found: list[tuple[float, np.ndarray]] = []
        for span in (span for span in verdict.spans if span.video_id in self.results):
            video = self._scored(span.video_id)
            rows = np.flatnonzero((video.times_s < span.end_s) & (video.ends_s > span.start_s))
            rows = np.sort(rows[np.argsort(-video.scores[rows], kind="stable")][:EVENT_PICTURES])
            found += zip(video.scores[rows], self._inputs(video, rows), strict=True)
        if not found:
            return None
        found = sorted(found, key=lambda pair: -pair[0])[:EVENT_PICTURES]
        # Frames under the threshold belong to the event's padding.
        least = min(found[0][0], self._job.recipe.rules.threshold)
        scores, inputs = zip(*(pair for pair in found if pair[0] >= least), strict=True)
        return MarkedEvent(np.array(inputs), log_odds(np.array(scores)), verdict.decision == REAL)

    def sample(self, video_id: str) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The inputs of some random frames, and of some that are far from every event."""
        video, rng = self._scored(video_id), np.random.default_rng(int(video_id, 16))
        is_quiet = np.ones(len(video.scores), bool)
        for burst in self._ledger[video_id].scorings[self.results[video_id]].bursts:
            is_quiet &= (video.times_s > burst.end_s + QUIET_BEYOND_S) | (
                video.times_s < burst.start_s - QUIET_BEYOND_S
            )
        typical = rng.permutation(len(is_quiet))[:TYPICAL_PICTURES]
        quiet = rng.permutation(np.flatnonzero(is_quiet))[:QUIET_PICTURES]
        return self._inputs(video, typical), self._inputs(video, quiet)


def train_on_verdicts(
    store: Store, ledger: Ledger, verdicts: list[Verdict], probe: Recipe, name: str, overwrite: bool
) -> Trained:
    check_model_name(store, name)
    job, reranker, names = _job_for(store, probe, name)
    scored_videos = _ScoredVideos(job, reranker, ledger, names)
    used = [v for v in verdicts if any(span.video_id in scored_videos.results for span in v.spans)]
    labels = _labels(used, len(verdicts) - len(used), ledger, job)
    run = digest(job.key(TIMELINES), [(v.verdict_id, v.decision) for v in used])
    if model := finished_model(job, run, overwrite):
        return Trained.of(model, labels, was_trained_before=True)
    confirmed = {span.video_id for v in used if v.decision == REAL for span in v.spans}
    sampled = sorted(scored_videos.results)[:SAMPLED_VIDEOS]  # Ids are digests, so it is random.
    events = [event for event in map_in_threads(scored_videos.marked, used) if event]
    samples = dict(zip(sampled, map_in_threads(scored_videos.sample, sampled), strict=True))
    if not events:
        raise InputError(
            f"{store.root}: none of its verdicts is on footage that has vectors and scores of "
            f"{names[0]}; mark more events, or run `vad score`"
        )
    width = events[0].inputs.shape[1]
    typical, quiet = [], []
    for video_id, (typical_rows, quiet_rows) in samples.items():
        typical += typical_rows
        if video_id not in confirmed:
            quiet += quiet_rows
    arrays = fit_shift(
        events,
        quiet=np.reshape(quiet, (-1, width)),
        typical=np.reshape(typical, (-1, width)),
        vector_width=width - len(reranker.prompts.anomalous),
    )
    counts = Counter(event.is_real for event in events)
    metrics = {"verdicts": {"real": counts[True], "false": counts[False]}, "reranks": names[0]}
    weights = {"detector": safetensors.numpy.save(arrays)}
    model = save_model(job, run, labels, weights, job.recipe.events.threshold, metrics)
    mark_retrained(store, name)
    return Trained.of(model, labels)


def _job_for(store: Store, probe: Recipe, name: str) -> tuple[Job, Reranked, list[str]]:
    """The new model's job, its detector, and the names of the results that it can learn from.

    It takes its settings from the store's own results of the default detector.
    """
    candidates = []
    for stored in (stored_recipe(store, known) for known in store.recipe_names()):
        if reranker := Reranked.on_top_of(stored.detector, stored.name, stored.rules.threshold):
            candidates.append((stored, reranker))
    if not candidates:
        raise InputError(
            f"{store.root}: verdicts rerank the default recipe's events, and it has none; run "
            "`vad score`, or train on labels with --labels or --no-verdicts"
        )

    def preference(candidate: tuple[Recipe, Reranked]) -> tuple[bool, bool, bool]:
        stored, reranker = candidate
        is_reranked = reranker.base != stored.name
        return features_key(stored) != features_key(probe), is_reranked, stored.name != "default"

    candidates.sort(key=preference)
    base, reranker = candidates[0]
    recipe = base.model_copy(update={"name": name, "detector": reranker, "training": None})
    names = [other.name for other, _ in candidates if features_key(other) == features_key(recipe)]
    return make_job(store, recipe), reranker, names


def _labels(used: list[Verdict], unused: int, ledger: Ledger, job: Job) -> Labels:
    """The marked videos as training labels, so that `evaluate` leaves them out."""
    real_last = sorted(used, key=lambda verdict: verdict.decision == REAL)
    kinds = {span.video_id: v.decision for v in real_last for span in v.spans}
    videos = [
        LabelledVideo(
            video_of(ledger[video_id], [job.key(FEATURES)]),
            REAL if kind == REAL else NORMAL,
            split="train",
        )
        for video_id, kind in sorted(kinds.items())
    ]
    notes = [
        f"Left out: {wording.count(unused, 'verdict')} on footage that is pruned or not scored."
    ]
    return Labels("the verdicts", videos, notes if unused else [])
