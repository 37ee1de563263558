"""Gathers from the store what a detector is shown of one video."""

from dataclasses import dataclass, field, replace

import numpy as np

from vad.detectors.base import Evidence, StepScores
from vad.detectors.findings import Rarity
from vad.events.zone_masks import ZoneMasks
from vad.motion.grid import Box
from vad.motion.tracker import Tracker
from vad.stages.history import History
from vad.stages.job import Job
from vad.stages.stored_video import StoredVideo
from vad.store import paths


@dataclass
class Activity:
    """By step."""

    boxes: dict[int, Box] = field(default_factory=dict)  # Around the motion.
    ignored: set[int] = field(default_factory=set)  # All that moves is outside the zones.
    alerts: dict[int, str] = field(default_factory=dict)  # The rule that is broken.


def gather(job: Job, footage: StoredVideo, history: History) -> tuple[Evidence, Activity]:
    """The video then joins the history."""
    rarities: list[Rarity] = []
    activity, summaries = Activity(), []
    zone_masks, figures = ZoneMasks(footage.place.zones), Tracker(job.recipe.step_s)
    # Motion is measured between two frames, which may be several short steps apart.
    spanned = max(1, round(job.recipe.sampler.differencing.stride_s / job.recipe.step_s))
    for stretch, its_rarities in history.judge(footage):
        first, motion = stretch.first_step, stretch.motion
        rarities += its_rarities
        within = replace(motion, cover=motion.cover * stretch.region_mask)
        summaries.append(within.summary(len(stretch.watched_s)))
        region_mask = set(motion.step[stretch.region_mask.any(axis=(1, 2))].tolist())
        for end, box in stretch.boxes.items():
            steps = range(first + end - spanned + 1, first + end + 1)
            activity.boxes |= {step: box for step in steps if step not in activity.boxes}
            activity.ignored.update(() if end in region_mask else steps)
        for row, step in enumerate(motion.step.tolist() if zone_masks.has_alerts else ()):
            local_s = None if stretch.local_s is None else stretch.local_s[step]
            cells = figures.follow(motion, row, first + step, stretch.region_mask[row]).activity
            if reason := zone_masks.alert(cells, stretch.boxes[step], local_s):
                activity.alerts[first + step] = reason
    opinions = {name: _opinion(job, footage, name) for name in job.recipe.detector.consults()}
    summary = np.concatenate(summaries)
    evidence = Evidence(
        len(summary), footage.pictures(job), summary, history.sentences, rarities, opinions
    )
    return evidence, activity


def _opinion(job: Job, footage: StoredVideo, name: str) -> StepScores:
    table = job.store.read_table(paths.timeline(name, footage.place, footage.video_id))
    return StepScores(*(table[column].to_numpy() for column in ("score", "label", "reason")))
