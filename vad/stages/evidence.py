"""Gathers from the store what a detector is shown of one video."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from vad.detectors.base import Evidence, StepScores
from vad.detectors.findings import Rarity
from vad.events.zoning import Zoning
from vad.samplers.figures import Figures
from vad.samplers.motion_grid import Box
from vad.stages.footage import Footage
from vad.stages.history import History
from vad.stages.job import Job
from vad.store import paths


@dataclass
class Activity:
    """By step."""

    boxes: dict[int, Box] = field(default_factory=dict)  # Around the motion.
    ignored: set[int] = field(default_factory=set)  # All that moves is outside the zones.
    alerts: dict[int, str] = field(default_factory=dict)  # The rule that is broken.


def gather(
    job: Job, footage: Footage, sentences: Mapping[str, np.ndarray], history: History
) -> tuple[Evidence, Activity]:
    """The video then joins the history."""
    rarities: list[Rarity] = []
    activity, summaries = Activity(), []
    zoning, figures = Zoning(footage.place.zones), Figures(job.recipe.step_s)
    # Motion is measured between two frames, which may be several short steps apart.
    spanned = max(1, round(job.recipe.sampler.motion_every_s / job.recipe.step_s))
    for stretch, its_rarities in history.judge(footage):
        first, motion = stretch.first_step, stretch.motion
        rarities += its_rarities
        within = replace(motion, cover=motion.cover * stretch.heeded)
        summaries.append(within.summary(len(stretch.watched_s)))
        heeded = set(motion.step[stretch.heeded.any(axis=(1, 2))].tolist())
        for end, box in stretch.boxes.items():
            steps = range(first + end - spanned + 1, first + end + 1)
            activity.boxes |= {step: box for step in steps if step not in activity.boxes}
            activity.ignored.update(() if end in heeded else steps)
        for row, step in enumerate(motion.step.tolist() if zoning.has_alerts else ()):
            local_s = None if stretch.local_s is None else stretch.local_s[step]
            cells = figures.follow(motion, row, first + step, stretch.heeded[row]).activity
            if reason := zoning.alert(cells, stretch.boxes[step], local_s):
                activity.alerts[first + step] = reason
    opinions = {name: _opinion(job, footage, name) for name in job.recipe.detector.consults()}
    summary = np.concatenate(summaries)
    evidence = Evidence(len(summary), footage.pictures(job), summary, sentences, rarities, opinions)
    return evidence, activity


def _opinion(job: Job, footage: Footage, name: str) -> StepScores:
    table = job.store.read_table(paths.timeline(name, footage.place, footage.video_id))
    return StepScores(*(table[column].to_numpy() for column in ("score", "label", "reason")))
