"""Chooses the test set: the labelled videos that no model under evaluation has learnt from."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from vad import wording
from vad.errors import InputError
from vad.labels.groups import linked_groups
from vad.labels.records import LabelledVideo, Labels
from vad.labels.regions import Regions
from vad.labels.spelling import canonical, is_normal
from vad.learn.label_request import LabelRequest
from vad.registry.models import Model, open_model
from vad.stages.job import Job
from vad.store.ledger import Ledger
from vad.store.tables import FEATURES


@dataclass(frozen=True)
class TestSet:
    """The videos that every recipe and model is measured on."""

    labels: Labels
    left_out_as_trained_on: int
    models: list[Model]
    # The ids of videos whose camera is really a class folder. Its history would give labels away.
    in_class_folders: set[str]
    regions: Regions


def choose_test_set(jobs: Sequence[Job], ledger: Ledger, request: LabelRequest) -> TestSet:
    regions = request.regions(jobs[0].store, ledger)
    labels = request.read(jobs[0].store, ledger, [job.key(FEATURES) for job in jobs])
    references = dict.fromkeys(reference for job in jobs for reference in job.models)
    models = [open_model(jobs[0].store, reference) for reference in references]
    seen = _seen(models, ledger, labels.videos)
    videos = [video for video in labels.videos if video.video.video_id not in seen]
    notes = list(labels.notes)
    if seen:
        notes.append(
            f"Left out: {wording.count(len(seen), 'video')} that a model trained or validated on, "
            "or that share a group or a file with those."
        )
    tests = [video for video in videos if video.split == "test"]
    if tests and len(tests) < len(videos):
        count = wording.count(len(videos) - len(tests), "video")
        notes.append(f"Left out: {count} that the labels do not put in the test split.")
    videos = tests or videos
    has_incidents = any(video.is_incident for video in videos)
    if not has_incidents or not any(video.normal_intervals for video in videos):
        advice = "give labels of other videos"
        if len(models) > 1:
            names = ", ".join(model.name for model in models)
            advice += f", or take one of {names} at a time with --model"
        raise InputError(
            f"{labels.origin}: no {'normal footage' if has_incidents else 'incident'} is left to "
            f"measure on; {advice}. {' '.join(notes)}"
        )
    in_class_folders = _in_class_folders(ledger, labels.videos)
    if origin := request.boxes or request.masks:
        has_regions = [video.video.video_id in regions for video in videos if video.is_incident]
        if not any(has_regions):
            raise InputError(f"{origin}: marks none of the incident videos that are measured")
        if lacking := has_regions.count(False):
            count = wording.count(lacking, "incident video")
            notes.append(f"No box or pixel metrics for the incidents of {count} not in {origin}.")
    return TestSet(
        Labels(labels.origin, videos, notes), len(seen), models, in_class_folders, regions
    )


def _seen(models: Sequence[Model], ledger: Ledger, videos: Sequence[LabelledVideo]) -> set[str]:
    """The ids of the videos that a model trained or validated on, and of all in their groups."""
    entries = [entry for model in models for entry in model.card.split if entry.side != "test"]
    contents, stored = {entry.content for entry in entries}, {record.content for record in ledger}
    # Another dataset may use the same names for its groups, but will not be in this store.
    groups = {
        canonical(entry.group) for entry in entries if entry.group and entry.content in stored
    }
    return {
        video.video.video_id
        for linked in linked_groups(videos)
        if any(
            v.video.content in contents or (v.group and canonical(v.group) in groups)
            for v in linked
        )
        for video in linked
    }


def _in_class_folders(ledger: Ledger, videos: Sequence[LabelledVideo]) -> set[str]:
    """The ids of the videos whose camera is a class folder.

    Such a folder is named for a class, or holds undated videos that all have the same label.
    """
    cameras = defaultdict(list)
    for video in videos:
        cameras[ledger[video.video.video_id].place.camera].append(video)
    classes, in_class_folders = {canonical(video.label) for video in videos}, set()
    for camera_videos in cameras.values():
        records = [ledger[video.video.video_id] for video in camera_videos]
        folders = {folder for record in records for folder in record.place.found_as.split("/")}
        is_named = any(canonical(folder) in classes or is_normal(folder) for folder in folders)
        is_dated = any(r.place.time_source not in (None, "container") for r in records)
        is_uniform = len({video.label for video in camera_videos}) == 1 and len(cameras) > 1
        if is_named or (is_uniform and not is_dated):
            in_class_folders |= {record.video_id for record in records}
    return in_class_folders
