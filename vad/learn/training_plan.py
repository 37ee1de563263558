"""Settles and checks everything about a training run before it starts."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from vad import wording
from vad.detectors.fitting.dataset import Segment
from vad.detectors.fitting.options import Training
from vad.detectors.learnt import Trainable
from vad.encoders.weights import RANDOM
from vad.errors import InputError
from vad.labels.records import LabelledVideo, Labels
from vad.learn.frame_index import FrameIndex
from vad.learn.label_request import LabelRequest
from vad.learn.trained import check_model_name
from vad.options import digest
from vad.recipe import Recipe
from vad.stages.graph import features_key, make_job
from vad.stages.job import Job
from vad.store.ledger import Ledger
from vad.store.store import Store
from vad.store.tables import TIMELINES
from vad.threads import map_in_threads
from vad.training.splits import split, split_normal


@dataclass(frozen=True)
class TrainingPlan:
    job: Job  # Its recipe has the model's name and classes.
    detector: Trainable  # The one in the job's recipe.
    options: Training
    fine_tunes: bool  # If not, the encoder stays frozen and only the detector learns.
    labels: Labels  # Every video has its split.
    frame_index: FrameIndex
    run: str  # A digest of the data and the settings.
    # The segments of the stored frames. Only fine-tuning needs them.
    train: list[Segment] = field(default_factory=list)
    validation: list[Segment] = field(default_factory=list)

    @property
    def videos(self) -> list[LabelledVideo]:
        """The training and validation videos."""
        return _outside_test(self.labels)

    def find_segments(self, find: Callable[[LabelledVideo], list[Segment]]) -> list[list[Segment]]:
        """The segments of each of `videos`. Raise InputError if they are too few to train on."""
        found = list(map_in_threads(find, self.videos))
        spans = sum(len(video.incident_spans) for video in self.videos)
        empty_spans = spans - sum(segment.label > 0 for own in found for segment in own)
        if empty_spans:
            count = wording.count(empty_spans, "span")
            self.labels.notes.append(f"Left out: {count} with no stored frame.")
        if self.detector.needs_incidents:
            _check_frames(self.labels, *_by_split(self.videos, found))
        return found


def trainable_detector(recipe: Recipe) -> Trainable:
    if not isinstance(recipe.detector, Trainable):
        raise InputError(
            f"--recipe {recipe.name}: needs no training; try probe, resnet50 or vit-b16"
        )
    return recipe.detector


def plan_training(store: Store, recipe: Recipe, name: str, request: LabelRequest) -> TrainingPlan:
    detector = trainable_detector(recipe)
    check_model_name(store, name)
    options, ledger = recipe.training or Training(), Ledger(store)
    fine_tunes = recipe.sum_of == 1 and detector.fine_tunes(recipe.sampler, recipe.encoder)
    if detector.needs_incidents:
        encoders = [] if fine_tunes else [features_key(recipe)]
        labels = split(request.read(store, ledger, encoders), options)
    else:
        labels = split_normal(request.read_normal(store, ledger), options.seed)
    if dict(recipe.encoder).get("weights") == RANDOM:
        labels.notes.append("The network started from random weights.")
    classes = labels.classes
    detector = detector.model_copy(update={"classes": tuple(classes), "weights": None})
    recipe = recipe.model_copy(update={"name": name, "detector": detector, "training": options})
    job = make_job(store, recipe)
    frame_index = FrameIndex.of(job, ledger, _outside_test(labels))
    data = [
        (v.video.path, v.video.content, v.label, v.group, v.split, [vars(s) for s in v.spans])
        for v in labels.videos
    ]
    settings = options.model_dump(exclude={"checkpoint_steps"})
    run = digest(job.key(TIMELINES), settings, data, frame_index.chunk_ends)
    plan = TrainingPlan(job, detector, options, fine_tunes, labels, frame_index, run)
    if not fine_tunes:  # Its segments are those of the vectors, which may not exist yet.
        return plan
    segments = plan.find_segments(lambda video: frame_index.segments(video, classes))
    train, validation = _by_split(plan.videos, segments)
    return replace(plan, train=train, validation=validation)


def _outside_test(labels: Labels) -> list[LabelledVideo]:
    return [video for video in labels.videos if video.split != "test"]


def _by_split(
    videos: list[LabelledVideo], segments: list[list[Segment]]
) -> tuple[list[Segment], list[Segment]]:
    """The training segments and the validation segments, from those of each video."""
    splits: dict[str | None, list[Segment]] = {"train": [], "validation": []}
    for video, own in zip(videos, segments, strict=True):
        splits[video.split] += own
    return splits["train"], splits["validation"]


def _check_frames(labels: Labels, train: list[Segment], validation: list[Segment]) -> None:
    advice = "label more of it, or extract with a shorter sampler.window_s and .still_every_s"
    trained = {segment.label for segment in train}
    for number, name in enumerate(labels.classes):
        if number not in trained:
            raise InputError(f"{labels.origin}: no training frame shows {name!r}; {advice}")
    kinds = {segment.label > 0 for segment in validation}
    if len(kinds) < 2:
        lacking = "normal footage" if True in kinds else "an incident"
        raise InputError(f"{labels.origin}: no validation frame shows {lacking}; {advice}")
