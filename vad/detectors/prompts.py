"""Scores a picture by how much nearer it is to an incident's sentences than to calm ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field, StringConstraints

from vad.options import Options

# Only the nearest calm sentences count: a road should answer to traffic, not to a restaurant.
CALM_SENTENCES = 3


def _has_a_slot(template: str) -> str:
    if "{}" not in template:
        raise ValueError("should hold {} where the sentence goes")
    return template


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Sentences = Annotated[list[Text], Field(min_length=1, max_length=1000)]
Template = Annotated[str, AfterValidator(_has_a_slot)]


@dataclass(frozen=True)
class Resemblance:
    """Of one picture to each class."""

    margins: np.ndarray  # In cosine similarity, over the normal sentences.
    sentences: list[str]  # The nearest.


class Prompts(Options):
    anomalous_template: Template = "{}"
    normal_template: Template = "{}"
    anomalous: Annotated[dict[Text, Sentences], Field(min_length=1, max_length=100)]
    normal: Sentences
    # The motion without which a class cannot be happening. Any other class needs none.
    needs: dict[Text, Literal["activity", "change", "impact", "speed"]] = Field(
        default_factory=dict
    )

    def texts(self) -> list[str]:
        """Every distinct sentence, as the model reads it."""
        anomalous = [text for label in self.anomalous for text in self._class_texts(label)]
        return list(dict.fromkeys(anomalous + self._normal_texts()))

    def margins(self, pictures: np.ndarray, vectors: Mapping[str, np.ndarray]) -> np.ndarray:
        """For each picture and class, its lead over the normal sentences."""
        return np.array([resemblance.margins for resemblance in self.compare(pictures, vectors)])

    def compare(self, pictures: np.ndarray, vectors: Mapping[str, np.ndarray]) -> list[Resemblance]:
        by_class = [_similarities(pictures, vectors, self._class_texts(c)) for c in self.anomalous]
        class_scores = np.stack([_top_mean(s, (s.shape[1] + 1) // 2) for s in by_class], axis=1)
        calm = _top_mean(_similarities(pictures, vectors, self._normal_texts()), CALM_SENTENCES)
        nearest = np.stack([s.argmax(axis=1) for s in by_class], axis=1).tolist()
        texts = list(self.anomalous.values())
        return [
            Resemblance(margins, [own[n] for own, n in zip(texts, numbers, strict=True)])
            for margins, numbers in zip(class_scores - calm[:, None], nearest, strict=True)
        ]

    def _class_texts(self, label: str) -> list[str]:
        return [self.anomalous_template.replace("{}", text) for text in self.anomalous[label]]

    def _normal_texts(self) -> list[str]:
        return [self.normal_template.replace("{}", text) for text in self.normal]


def _similarities(
    pictures: np.ndarray, vectors: Mapping[str, np.ndarray], texts: list[str]
) -> np.ndarray:
    return pictures @ np.stack([vectors[text] for text in texts]).T


def _top_mean(similarities: np.ndarray, count: int) -> np.ndarray:
    """The best sentence alone is noisy, and the mean of all is dragged down by misfits."""
    return np.sort(similarities, axis=1)[:, -count:].mean(axis=1)
