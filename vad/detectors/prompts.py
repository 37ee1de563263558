"""Prompts: sentences that describe incidents and normal scenes, for zero-shot scoring of frames."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field, StringConstraints

from vad.options import Options

# Only the nearest normal sentences count: a road should be compared with traffic, not with a cafe.
NEAREST_NORMAL_SENTENCES = 3


def _has_a_slot(template: str) -> str:
    if "{}" not in template:
        raise ValueError("should hold {} where the sentence goes")
    return template


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Sentences = Annotated[list[Text], Field(min_length=1, max_length=1000)]
Template = Annotated[str, AfterValidator(_has_a_slot)]


@dataclass(frozen=True)
class Resemblance:
    """How much one frame resembles each class of incident. Both fields are by class."""

    margins: np.ndarray  # The class's cosine similarity, less that of the normal sentences.
    sentences: list[str]  # The class's nearest sentence.


class Prompts(Options):
    """The sentences for each class of incident, and those for normal scenes."""

    anomalous_template: Template = "{}"
    normal_template: Template = "{}"
    anomalous: Annotated[dict[Text, Sentences], Field(min_length=1, max_length=100)]
    normal: Sentences
    # The motion without which a class cannot be happening. Any other class needs none.
    needs: dict[Text, Literal["activity", "change", "impact", "speed"]] = Field(
        default_factory=dict
    )

    def texts(self) -> list[str]:
        """Every distinct sentence, in its template."""
        anomalous = [text for label in self.anomalous for text in self._class_texts(label)]
        return list(dict.fromkeys(anomalous + self._normal_texts()))

    def margins(self, vectors: np.ndarray, sentences: Mapping[str, np.ndarray]) -> np.ndarray:
        """The margins that `compare` gives, shaped (frames, classes)."""
        return np.array([resemblance.margins for resemblance in self.compare(vectors, sentences)])

    def compare(
        self, vectors: np.ndarray, sentences: Mapping[str, np.ndarray]
    ) -> list[Resemblance]:
        """The resemblance of each frame's embedding, given the embeddings of `texts()`."""
        by_class = [_similarities(vectors, sentences, self._class_texts(c)) for c in self.anomalous]
        # A class's best sentence alone is noisy, and its worst ones drag the mean of all down.
        class_scores = np.stack([_top_mean(s, (s.shape[1] + 1) // 2) for s in by_class], axis=1)
        to_normal = _similarities(vectors, sentences, self._normal_texts())
        all_margins = class_scores - _top_mean(to_normal, NEAREST_NORMAL_SENTENCES)[:, None]
        nearest = np.stack([s.argmax(axis=1) for s in by_class], axis=1).tolist()
        texts = list(self.anomalous.values())
        return [
            Resemblance(margins, [own[n] for own, n in zip(texts, numbers, strict=True)])
            for margins, numbers in zip(all_margins, nearest, strict=True)
        ]

    def _class_texts(self, label: str) -> list[str]:
        return [self.anomalous_template.replace("{}", text) for text in self.anomalous[label]]

    def _normal_texts(self) -> list[str]:
        return [self.normal_template.replace("{}", text) for text in self.normal]


def _similarities(
    vectors: np.ndarray, sentences: Mapping[str, np.ndarray], texts: list[str]
) -> np.ndarray:
    """Cosine similarities of unit vectors, shaped (frames, texts)."""
    return vectors @ np.stack([sentences[text] for text in texts]).T


def _top_mean(similarities: np.ndarray, count: int) -> np.ndarray:
    """The mean of the `count` highest values in each row."""
    return np.sort(similarities, axis=1)[:, -count:].mean(axis=1)
