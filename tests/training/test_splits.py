from collections import Counter, defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.labels import labelled
from vad.detectors.fitting.options import Training
from vad.errors import InputError
from vad.labels.records import Labels
from vad.training.splits import split


def sides(videos, **options):
    return {v.video.path: v.split for v in split(Labels("x", videos), Training(**options)).videos}


def some(label, count, **more):
    return [labelled(f"{label}/{number}", label, **more) for number in range(count)]


@given(
    st.lists(st.tuples(st.booleans(), st.integers(0, 15), st.integers(0, 60)), max_size=40),
    st.integers(0, 99),
)
def test_no_group_and_no_copy_is_ever_on_two_sides(rows, seed):
    videos = some("normal", 5) + some("Theft", 5)
    for number, (is_theft, group, content) in enumerate(rows):
        label = "Theft" if is_theft else "normal"
        videos.append(labelled(str(number), label, group=f"g{group}", content=f"c{content}"))
    found, seen = sides(videos, seed=seed), defaultdict(set)
    for video in videos:
        for key in filter(None, (video.group, video.video.content)):
            seen[key].add(found[video.video.path])
    assert {len(its) for its in seen.values()} == {1}
    assert len({(video.label, found[video.video.path]) for video in videos}) == 6


def test_a_split_is_stratified_and_follows_its_seed():
    videos = some("normal", 100) + some("Theft", 25) + some("Arson", 3)
    found = sides(videos)
    counts = Counter((path.split("/")[0], side) for path, side in found.items())
    order = ("train", "validation", "test")
    assert [[counts[label, side] for side in order] for label in ("normal", "Theft", "Arson")] == [
        [64, 16, 20],
        [16, 4, 5],
        [2, 0, 1],
    ]
    assert found == sides(videos) != sides(videos, seed=1)


def test_the_folds_test_each_video_once():
    videos = some("normal", 23) + some("Theft", 11)
    folds = [sides(videos, test_fold=fold) for fold in range(5)]
    assert {sum(fold[v.video.path] == "test" for fold in folds) for v in videos} == {1}


def test_given_sides_are_kept_but_a_test_videos_copy_is_not_trained_on():
    videos = some("normal", 5, split="train") + some("Theft", 5, split="train")
    videos.append(labelled("held", "Theft", split="test", content="Theft/0"))
    found = sides(videos)
    assert "Theft/0" not in found
    assert Counter(found.values()) == {"train": 7, "validation": 2, "test": 1}


@pytest.mark.parametrize(
    ("videos", "message"),
    [
        (some("Theft", 2), "'Theft' is too small to split: it has 2 distinct videos"),
        (some("Theft", 9, group="shop"), "'Theft' is too small to split: it has 1 group"),
        (some("Theft", 9, content="same"), "too small"),
        (
            [labelled(side, "Theft", group="shop", split=side) for side in ("train", "test")],
            "'shop' is on two sides",
        ),
    ],
)
def test_what_cannot_be_split_is_refused(videos, message):
    with pytest.raises(InputError, match=message):
        sides(some("normal", 9) + videos)
