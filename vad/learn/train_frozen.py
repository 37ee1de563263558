"""Trains a detector on stored vectors, in the calling process."""

from collections.abc import Callable, Sequence

import numpy as np
import safetensors.numpy

from vad.detectors.base import Evidence, Rows
from vad.detectors.fitting.dataset import Segment, TrainingVideo
from vad.labels.groups import group_numbers
from vad.labels.records import LabelledVideo
from vad.learn.training_plan import TrainingPlan
from vad.registry.models import Model, save_model
from vad.stages.evidence import gather
from vad.stages.history import History
from vad.stages.stored_video import StoredVideo
from vad.stages.towers import prompt_embeddings
from vad.store.ledger import Ledger
from vad.training.segments import segments_of


def train_frozen(plan: TrainingPlan, say: Callable[[str], None]) -> Model:
    """Let the detector train itself on the plan's videos, and save the model."""
    result = plan.detector.train(_StoredFootage(plan, say), plan.options)
    plan.labels.notes.extend(result.notes)
    arrays = {name: np.ascontiguousarray(array) for name, array in result.arrays.items()}
    weights = {"detector": safetensors.numpy.save(arrays)}
    threshold = plan.job.recipe.events.threshold if result.threshold is None else result.threshold
    return save_model(plan.job, plan.run, plan.labels, weights, threshold, result.metrics)


class _StoredFootage:
    """The `TrainingFootage` of a plan, read from its store."""

    def __init__(self, plan: TrainingPlan, say: Callable[[str], None]) -> None:
        self._job, self._ledger = plan.job, Ledger(plan.job.store)
        self._classes, self._sentences = plan.labels.classes, prompt_embeddings(plan.job)
        self.origin, self.encoder, self.say = plan.labels.origin, plan.job.recipe.encoder, say
        groups = group_numbers(plan.labels.videos)
        self.videos = [
            TrainingVideo(
                labelled.video.video_id,
                labelled.video.path,
                is_validation=labelled.split == "validation",
                group=groups[labelled.video.video_id],
                segments=own,
            )
            for labelled, own in zip(plan.videos, plan.find_segments(self._segments), strict=True)
        ]

    def vectors(self, video_id: str) -> Rows:
        return self._stored(video_id).vectors(self._job)

    def evidence(self, video_id: str) -> Evidence:
        return gather(self._job, self._stored(video_id), History(self._job, self._sentences))[0]

    def views(self, video_id: str) -> Sequence[str]:
        return self._stored(video_id).views

    def _stored(self, video_id: str) -> StoredVideo:
        return StoredVideo.of(self._job, self._ledger[video_id])

    def _segments(self, video: LabelledVideo) -> list[Segment]:
        times = self._stored(video.video.video_id).vectors(self._job).times
        return segments_of(video, self._classes, len(times), lambda name: times[name].to_numpy())
