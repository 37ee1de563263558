import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from tests.support.labels import labelled
from vad.detectors.fitting.roc import RankedScores
from vad.evaluation.metrics import measure
from vad.evaluation.predictions import Predictions, ScoredSteps, baselines
from vad.events.bursts import EventRules

CLASSES = ["normal", "Arson", "Theft"]


def timeline(score, label="Theft"):
    count = len(score)
    return ScoredSteps(
        np.arange(count + 1.0), np.array(score), np.full(count, label), np.ones(count, bool)
    )


def high_at(*steps, **more):
    return timeline(np.isin(np.arange(100), steps) * 0.9, **more)


def figures(videos, timelines):
    result = measure("x", Predictions(videos, timelines, EventRules(), CLASSES))
    return {name: figure.value for name, figure in result.metrics.items()}


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans(), st.integers(1, 5)), max_size=30))
def test_auc_and_ap_agree_with_scikit_learn_through_ties_and_weights(rows):
    scores, truth, weights = np.array([(3, True, 1), (3, False, 1), *rows]).T
    curve = RankedScores.of(scores, truth, 1 - truth, np.arange(len(scores))).curve(weights)
    assert curve.auc == pytest.approx(reference.roc_auc_score(truth, scores, sample_weight=weights))
    expected = reference.average_precision_score(truth, scores, sample_weight=weights)
    assert curve.average_precision == pytest.approx(expected)


def test_frame_figures_are_those_of_counting_every_frame():
    rng = np.random.default_rng(0)
    spans = [[(10.2, 30.5), (25.0, 41.1)], [(90.0, 100.0)], []]
    videos = [labelled(str(n), "Theft" if its else "normal", its) for n, its in enumerate(spans)]
    times = np.arange(1000) / 10 + 0.05
    truth = np.array([[any(a < t < b for a, b in its) for t in times] for its in spans])
    scores = rng.random((3, 100)) * 0.7 + 0.3 * truth[:, ::10]
    untimed = labelled("untimed", "Theft"), high_at(5)
    found = figures([*videos, untimed[0]], [*map(timeline, scores), untimed[1]])
    truth, frames = truth.ravel(), scores.repeat(10)
    assert found["frame_auc"] == pytest.approx(reference.roc_auc_score(truth, frames))
    assert found["frame_ap"] == pytest.approx(reference.average_precision_score(truth, frames))
    only = reference.roc_auc_score(truth[:2000], frames[:2000])
    assert found["anomaly_only_auc"] == pytest.approx(only)
    false_rate, recall, _ = reference.roc_curve(truth, frames)
    nearest = np.abs(false_rate + recall - 1).argmin()
    assert found["frame_eer"] == pytest.approx(false_rate[nearest], abs=0.02)


def test_an_event_counts_as_found_or_false_by_where_it_falls():
    videos = [labelled("a", "Theft", [(10, 20), (80, 90)]), labelled("b", "normal")]
    videos.append(labelled("c", "normal", [(0, 20)]))
    found = figures(videos, [high_at(12, 50), high_at(5, 6, 60), high_at(70)])
    assert found["event_recall"] == 0.5
    assert found["false_events_per_hour"] == pytest.approx(3 / 200 * 3600)
    assert found["normal_time_flagged"] == pytest.approx(4 / 200)


def test_class_figures_agree_with_scikit_learn():
    truth = ["normal"] * 4 + ["Arson"] * 3 + ["Theft"] * 2
    said = ["normal", "normal", "Theft", "unusual", "Arson", "normal", "Theft", "Theft", "Theft"]
    videos = [labelled(str(number), label) for number, label in enumerate(truth)]
    found = figures(videos, [high_at() if s == "normal" else high_at(9, label=s) for s in said])
    expected = reference.precision_recall_fscore_support(
        truth, said, labels=CLASSES, average="macro"
    )
    assert [found[name] for name in ("precision", "recall", "macro_f1")] == pytest.approx(
        expected[:3]
    )
    assert found["accuracy"] == pytest.approx(5 / 9)
    assert "frame_auc" not in found


def test_clips_of_one_source_do_not_narrow_the_interval():
    def width(group_of):
        peaks = np.random.default_rng(0).random(12) * 0.7 + np.arange(12) % 2 * 0.3
        videos = [labelled(str(n), CLASSES[n % 2], group=group_of(n)) for n in range(120)]
        predictions = Predictions(
            videos, [timeline([peaks[n % 12]] * 100) for n in range(120)], EventRules(), CLASSES
        )
        auc = measure("x", predictions).metrics["video_auc"]
        assert auc.low < auc.value < auc.high
        return auc.high - auc.low

    assert width(lambda n: f"source{n % 12}") > 2 * width(lambda n: None)


def test_knowing_only_which_videos_hold_incidents_looks_good_but_locates_nothing():
    videos = [labelled("a", "Theft", [(0, 50)]), labelled("b", "normal")]
    predictions = baselines(videos, [high_at(), high_at()], CLASSES)["true video label"]
    assert predictions.by_frame().curve().auc == pytest.approx(5 / 6)
    assert predictions.by_frame(with_normal_videos=False).curve().auc == 0.5


def test_a_clean_sweep_of_little_footage_is_not_reported_as_certain():
    videos = [labelled("a", "Theft"), labelled("b", "normal")]
    found = measure(
        "x", Predictions(videos, [high_at(5), high_at()], EventRules(), CLASSES)
    ).metrics
    assert found["event_recall"].low < 0.3 and found["event_recall"].value == 1
    assert found["false_events_per_hour"].high > 100 > found["false_events_per_hour"].value
