"""A support vector machine with a Gaussian kernel, as plain arrays."""

from typing import Literal

import numpy as np

from vad.detectors.base import Rows, in_blocks
from vad.detectors.fitting.dataset import Arrays, FitResult, TrainingSet
from vad.detectors.fitting.options import Training
from vad.detectors.learnt import Learnt
from vad.detectors.logits import with_classes


class Svm(Learnt):
    """One machine tells incidents from normal pictures, and one for each class names them."""

    name: Literal["svm"] = "svm"

    def fit(self, dataset: TrainingSet, options: Training) -> FitResult:
        from vad.detectors.fitting.svm_fit import fit_svm

        return fit_svm(kernel, len(self.classes), dataset, options)

    def logits(self, arrays: Arrays, inputs: Rows) -> np.ndarray:
        margins = np.concatenate([decisions(arrays, block) for block in in_blocks(inputs)])
        slope, intercept = arrays["calibration"]
        return with_classes(slope * margins[:, 0] + intercept, margins[:, 1:])


def decisions(arrays: Arrays, vectors: np.ndarray) -> np.ndarray:
    """Each vector's margin in each machine, of shape (vectors, machines)."""
    points = (vectors - arrays["mean"]) / arrays["spread"]
    return kernel(points, arrays["support"]) @ arrays["dual"] + arrays["bias"]


def kernel(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The Gaussian kernel of each pair, with a width that suits values of unit variance."""
    squares = np.square(points).sum(1)[:, None] + np.square(others).sum(1) - 2 * points @ others.T
    return np.exp(-np.maximum(squares, 0) / points.shape[1])
