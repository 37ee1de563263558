import numpy as np
import pytest

from vad.detectors.fitting.dataset import Segment
from vad.detectors.fitting.options import Training
from vad.detectors.fitting.probe_fit import fit_heads
from vad.detectors.fitting.validation import validate
from vad.detectors.logits import anomaly_score


def test_top_k_pooling_learns_the_incident_and_frame_labels_learn_its_place():
    """Input 0 marks the 3 frames of an incident; input 1 the place of most incidents."""
    rng = np.random.default_rng(0)
    segments, inputs = [], []
    for number in range(60):
        label, rows = number % 2, rng.normal(0, 0.1, (40, 2)).astype(np.float32)
        rows[:3, 0] += label
        rows[:, 1] += label if number > 12 else 1 - label
        segments.append(Segment(str(number), label, np.arange(40), bool(label)))
        inputs.append(rows)
    heads = {head.pooling: head for head in fit_heads(segments, inputs, 0, 2, Training())}
    calm_at_that_place, incident_elsewhere = rows = np.array([[0, 1], [1, 0]], np.float32)
    assert anomaly_score(heads["top-k"].logits(rows)).round().tolist() == [0, 1]
    assert anomaly_score(heads["frames"].logits(calm_at_that_place[None])) > 0.5
    assert anomaly_score(heads["top-k"].logits(incident_elsewhere[None])) > 0.9


def test_the_threshold_lies_between_the_classes_and_prefers_a_false_alarm_to_a_miss():
    def threshold(labels, logits):
        return validate(labels, [np.array([[0.0, x]]) for x in logits], len(labels)).threshold

    assert threshold([0, 0, 1, 1], [-5, -3, 1, 4]) == pytest.approx(1 / (1 + np.e))
    assert threshold([0, 1], [0, 12]) == pytest.approx(0.75, abs=1e-4)
    assert threshold([0, 1, 0, 1], [-3, -1, 1, 4]) == pytest.approx(1 / (1 + np.e**2))
