import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from vad.detectors.fitting.dataset import RowSubset, Segment, TrainingSet, part_means
from vad.detectors.fitting.options import Training
from vad.detectors.logits import anomaly_score
from vad.detectors.neural import BiLstm, ClassHead, MultipleInstance
from vad.detectors.svm import Svm, decisions

CLASSES = ("normal", "Arson", "Theft")


def video(label, rng, length=12, incident=slice(4, 7), strength=4):
    rows = rng.normal(50, 1, (length, 6)).astype(np.float32)
    rows[incident, label] += strength * bool(label)
    return rows


def dataset(**scene):
    rng = np.random.default_rng(0)
    labels = {str(number): max(0, number % 4 - 1) for number in range(160)}
    rows = {name: video(label, rng, 8 + int(name) % 5, **scene) for name, label in labels.items()}
    segments = [
        Segment(n, label, np.arange(len(rows[n])), bool(label)) for n, label in labels.items()
    ]
    units = {name: int(name) // 4 for name in labels}
    return TrainingSet(
        segments[:120], segments[120:], units, 6, lambda ss: (rows[s.video_id] for s in ss)
    )


@pytest.mark.parametrize(
    "detector",
    [
        MultipleInstance(classes=CLASSES, hidden=(64, 16)),
        MultipleInstance(classes=CLASSES, hidden=(64, 16), loss="top-k"),
        BiLstm(classes=CLASSES, hidden=16, context=12),
        ClassHead(classes=CLASSES, hidden=32),
    ],
    ids=["ranking", "top-k", "bilstm", "head"],
)
def test_video_labels_teach_when_and_what(detector):
    options = Training(epochs=12, patience=12, batch_size=40, head_learning_rate=0.005)
    arrays = detector.fit(dataset(), options).arrays
    logits = detector.logits(arrays, video(2, np.random.default_rng(1), 100, slice(70, 73)))
    scores = anomaly_score(logits)
    assert roc_auc_score(np.isin(np.arange(100), [70, 71, 72]), scores) > 0.95
    assert logits[scores.argmax(), 1:].argmax() == 1


def test_the_seed_alone_decides_the_weights():
    detector = MultipleInstance(classes=CLASSES, hidden=(8, 4))
    one, same, other = (
        detector.fit(dataset(), Training(epochs=1, seed=seed)).arrays["hidden.weight"]
        for seed in (0, 0, 1)
    )
    assert np.array_equal(one, same) and not np.array_equal(one, other)


@pytest.mark.parametrize("kind", [BiLstm, MultipleInstance])
def test_a_long_video_is_read_in_bounded_slices(kind):
    class Endless:
        longest = 0

        def __len__(self):
            return 20_000

        def __getitem__(self, rows):
            count = len(range(len(self))[rows])
            self.longest = max(self.longest, count)
            return np.ones((count, 6), np.float32)

    detector = kind(classes=CLASSES)
    arrays = {name: array.numpy() for name, array in detector.network(6).state_dict().items()}
    assert detector.logits(arrays, rows := Endless()).shape == (20_000, 3)
    assert rows.longest <= 2048


def test_slices_and_means_of_picked_rows_match_the_whole_array():
    rows = np.random.default_rng(0).random((9000, 3), np.float32)
    picked = RowSubset(rows, places := np.arange(5, 9000, 2)[:4480])
    assert np.array_equal(picked[1000:3000], rows[places][1000:3000])
    assert part_means(picked, 32) == pytest.approx(
        rows[places].reshape(32, -1, 3).mean(1), abs=1e-4
    )


def test_the_svms_arrays_give_scikit_learns_margins_and_calibrated_scores():
    given, svm = dataset(incident=slice(None), strength=2), Svm(classes=CLASSES)
    fitted = svm.fit(given, Training())
    arrays = fitted.arrays
    (train, labels), (unseen, truth) = (
        (
            np.concatenate(list(given.read(side))),
            np.concatenate([[s.label] * len(s.frames) for s in side]),
        )
        for side in (given.train, given.validation)
    )
    machine = SVC(C=fitted.metrics["cost"], gamma=1 / 6, class_weight="balanced")
    machine.fit((train - arrays["mean"]) / arrays["spread"], labels > 0)
    margins = machine.decision_function((unseen - arrays["mean"]) / arrays["spread"])
    assert decisions(arrays, unseen)[:, 0] == pytest.approx(margins, abs=0.01)
    logits = svm.logits(arrays, unseen)
    scores = anomaly_score(logits)
    for low, high in ((0, 0.25), (0.25, 0.75), (0.75, 1)):
        band = (low <= scores) & (scores <= high)
        assert (truth[band] > 0).mean() == pytest.approx(scores[band].mean(), abs=0.1)
    assert (logits[truth > 0, 1:].argmax(axis=1) + 1 == truth[truth > 0]).mean() > 0.85
