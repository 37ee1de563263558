from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.labels import labelled
from vad.detectors.fitting.dataset import Segment
from vad.detectors.fitting.options import Training
from vad.training import segments as sorting
from vad.training.batches import epoch_batches


def segments_of(sizes):
    return [Segment(str(n), n % 3, np.arange(size), n % 3 > 0) for n, size in enumerate(sizes)]


def samples_of(batches):
    return [sample for batch in batches for sample in batch if sample.weight]


@given(st.lists(st.integers(1, 50), min_size=3, max_size=9), st.integers(1, 20))
def test_with_frame_labels_an_epoch_has_each_frame_once_in_whole_batches(sizes, batch_size):
    options = Training(pooling="frames", batch_size=batch_size)
    batches = epoch_batches(segments_of(sizes), options, epoch=0)
    assert {len(batch) for batch in batches} == {batch_size}
    samples = samples_of(batches)
    assert sorted((int(s.video_id), *s.frames) for s in samples) == [
        (number, frame) for number, size in enumerate(sizes) for frame in range(size)
    ]
    weights = [sum(s.weight for s in samples if s.label == label) for label in range(3)]
    assert weights == pytest.approx(np.array([0.5, 0.25, 0.25]) * len(samples))


def test_an_incident_video_is_one_bag_that_covers_it_and_changes_by_epoch():
    segments, options = segments_of([1000, 1000]), Training(bag_frames=10)
    first, again, second = (samples_of(epoch_batches(segments, options, n)) for n in (0, 0, 1))
    assert first == again != second
    assert Counter(sample.label for sample in first) == {0: 25, 1: 1}
    (bag,) = [sample for sample in first if sample.label]
    assert [frame // 100 for frame in bag.frames] == list(range(10))


def test_spans_label_their_own_frames_and_the_rest_is_normal():
    video = labelled("a", "Theft", spans=[(2, 6), (8.1, 8.4)], duration_s=12)
    times_s = np.array([1.0, 3, 5, 7, 9, 11])
    columns = {"time_s": times_s, "start_s": times_s - 1, "end_s": times_s + 1}
    segments = sorting.segments_of(video, ["normal", "Theft"], 6, columns.get)
    assert [(s.label, s.frames.tolist()) for s in segments] == [
        (0, [0, 3, 5]),
        (1, [1, 2]),
        (1, [4]),
    ]
