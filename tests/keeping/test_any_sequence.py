"""No sequence of ordinary commands and changes loses a result or a verdict."""

import random
import shutil
from datetime import UTC, datetime, timedelta

import pytest

import vad
from tests.support.archive import Archive, footage

NOW = datetime.now(UTC)
NAMES = [
    "gate/20200101_100000.ts",
    f"gate/{NOW - timedelta(hours=30):%Y%m%d_%H%M%S}.ts",
    f"gate/{NOW - timedelta(hours=3):%Y%m%d_%H%M%S}.ts",
    "yard/1.ts",
    "yard/2.ts",
]
STEPS = 25


class Story:
    """Each method that starts with `do_` is a step."""

    def __init__(self, site, seed):
        self.site, self.random, self.told = site, random.Random(seed), []
        self.serial, self.rests, self.pruned = 0, {}, set()
        self.events, self.verdicts = [], {}
        for name in NAMES:
            self.record(name)

    def record(self, name):
        """Footage like no other, of which the last part is yet to be written."""
        self.serial += 1
        whole = footage(12, ((1, 4), (8, 11)), "mpegts", seed=self.serial)
        cut = len(whole) // 188 * 2 // 3 * 188
        self.rests[self.site.write(name, whole[:cut]).stat().st_ino] = whole[cut:]

    def any_file(self):
        return self.random.choice(sorted(self.site.source.rglob("*.ts")))

    def do_scan(self):
        assert not self.site.scan().unfinished

    def do_ranged_scan(self):
        assert not self.site.scan(
            **self.random.choice([{"since": "24h"}, {"until": "24h"}])
        ).unfinished

    def do_touch(self):
        self.site.touch()

    def do_move(self):
        self.serial += 1
        self.site.source = shutil.move(self.site.source, self.site.folder / f"drive{self.serial}x")

    def do_overwrite(self):
        self.record(str(self.any_file().relative_to(self.site.source)))

    def do_grow(self):
        with (path := self.any_file()).open("ab") as file:
            file.write(self.rests.pop(path.stat().st_ino, b""))

    def do_rename_file(self):
        self.serial += 1
        self.any_file().rename(self.site.source / f"yard/{100 + self.serial}.ts")

    def do_rename_camera(self):
        name = self.random.choice(["front", "gate", "yard"])
        self.site.cameras = (
            f"cameras: {{'*': {{zones: {{all: {{alert: always}}}}}}, '*gate': {name}}}"
        )

    def do_mark(self):
        if self.events:
            event, verdict = self.random.choice(self.events), self.random.choice(["real", "false"])
            vad.mark(self.site.store, event.event_id, verdict)
            self.verdicts[event.video_id, event.start_s] = verdict

    def do_prune(self):
        everything = self.random.random() < 0.7
        videos = self.site.query("FROM videos")
        plan = vad.prune(
            self.site.store, older_than="30d", everything=everything, trust_clocks=True, yes=True
        )
        confirmed = {video_id for (video_id, _), its in self.verdicts.items() if its == "real"}
        for camera in plan.cameras if everything else ():
            is_named = (videos.camera == camera.camera) & videos.path.str.contains("20200101")
            self.pruned |= set(videos[is_named].video_id) - confirmed

    def take_step(self, name):
        self.told.append(name)
        getattr(self, name)()
        before, self.events = self.events, list(self.site.events().itertuples())
        timelines = set(self.site.query("SELECT DISTINCT video_id FROM timelines").video_id)
        now = {(e.video_id, e.start_s): e for e in self.events}
        for event in (event for event in before if event.video_id not in self.pruned):
            assert event.video_id in timelines, self.told
            assert now[event.video_id, event.start_s].end_s >= event.end_s, self.told
        marks = self.site.query("FROM verdicts WHERE path IS NOT NULL").itertuples()
        assert self.verdicts.items() <= {((v.video_id, v.start_s), v.verdict) for v in marks}, (
            self.told
        )
        for key, event in now.items():
            assert self.verdicts.get(key) != "real" or event.verdict == "real", self.told


def tell(site, seed):
    story = Story(site, seed)
    steps = [name for name in dir(story) if name.startswith("do_")] + ["do_scan", "do_mark"]
    for name in ["do_scan", *story.random.choices(steps, k=STEPS), "do_scan"]:
        story.take_step(name)
    assert site.scan().decoded_hours == 0 and story.events


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 60))]
)
def test_no_result_or_verdict_vanishes_but_by_a_prune_that_names_it(site, seed):
    tell(site, seed)


@pytest.mark.slow
def test_nor_does_one_on_ray(shared_ray, tmp_path):
    tell(Archive(tmp_path), 0)
