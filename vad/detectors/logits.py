"""Arithmetic on logits of shape (rows, classes), in which class 0 is the normal one."""

import numpy as np


def log_probabilities(logits: np.ndarray) -> np.ndarray:
    return logits - np.logaddexp.reduce(logits.astype(np.float64), axis=1, keepdims=True)


def anomaly_score(logits: np.ndarray) -> np.ndarray:
    """Each row's probability of any class but the normal one."""
    return -np.expm1(log_probabilities(logits)[:, 0])


def most_anomalous(logits: np.ndarray, count: int) -> np.ndarray:
    """The indices of the `count` rows with the highest anomaly scores, highest first."""
    return np.argsort(log_probabilities(logits)[:, 0], kind="stable")[:count]


def with_classes(anomaly_logits: np.ndarray, class_logits: np.ndarray) -> np.ndarray:
    """Logits of every class, from each row's logit of an incident and its logits of which kind."""
    incidents = anomaly_logits[:, None] + log_probabilities(class_logits)
    return np.column_stack([np.zeros(len(anomaly_logits)), incidents])
