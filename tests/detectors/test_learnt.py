import numpy as np
import pytest

from vad.detectors.base import Embeddings, Evidence, StepScores
from vad.detectors.ensemble import Ensemble, Member
from vad.detectors.learnt import Learnt


class VectorsAsLogits(Learnt):
    def _arrays(self):
        return {}

    def logits(self, arrays, inputs):
        return inputs


def evidence(steps, probabilities, count=8, **more):
    steps = np.array(steps, int)
    first = steps // 2 * 2
    pictures = Embeddings(steps, first, first + 2, steps < 0, np.log(probabilities))
    return Evidence(count, pictures, np.zeros((count, 5)), **more)


def test_a_picture_speaks_until_the_next_and_the_worst_of_a_window_counts():
    pictures = [[0.8, 0.1, 0.1], [0.1, 0.2, 0.7], [0.6, 0.3, 0.1]]
    detector = VectorsAsLogits(name="given", classes=("normal", "Arson", "Theft"))
    scores = detector.score(evidence([1, 4, 5], pictures))
    assert scores.score == pytest.approx([0.2] * 4 + [0.9] * 2 + [0.4] * 2, abs=1e-3)
    assert scores.score.argmax() == 4
    assert scores.label[4:].tolist() == ["Theft", "Theft", "Arson", "Arson"]


def test_an_ensemble_takes_the_mean_and_the_label_of_its_surest_member():
    def opinion(label, *scores):
        return StepScores(np.array(scores), np.full(2, label), np.full(2, "why"))

    members = {n: Member(key=n, threshold=t, classes=(n,)) for n, t in (("a", 0.2), ("b", 0.8))}
    member_scores = {"a": opinion("a", 0.6, 0.1), "b": opinion("b", 0.7, 1.0)}
    scores = Ensemble(members=members).score(evidence([], [], 2, member_scores=member_scores))
    assert (scores.score.tolist(), scores.label.tolist()) == (
        pytest.approx([0.65, 0.55]),
        ["a", "b"],
    )
