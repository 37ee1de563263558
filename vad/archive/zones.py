"""The areas and lines that the user has marked on a camera. Each parser raises ValueError."""

import difflib
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from vad.archive.typed_times import parse_length
from vad.archive.weekly_hours import Hours

MOST_ZONES, MOST_CORNERS = 100, 500
POLYGON_EXAMPLE = "as in [[0.1, 0.5], [0.9, 0.5], [0.5, 1]]"
LINE_EXAMPLE = "as in [[0.5, 0.1], [0.5, 0.9]]"
SHORTEST_LINE = 0.01
# For each label of an object, the other words that people type for it. Any may take an `s`.
OBJECT_WORDS = {
    "person": "people human pedestrian",
    "vehicle": "car truck lorry lorries van bus buses bicycle bike motorcycle motorbike",
    "animal": "dog cat bird",
    "item": "bag luggage backpack suitcase",
    "unknown": "unnamed",
}
LABEL_OF_WORD = {
    word: label for label, words in OBJECT_WORDS.items() for word in (label, *words.split())
}

Point = tuple[float, float]  # (x, y) from the top left, as fractions of the frame.
Polygon = tuple[Point, ...]
Line = tuple[Point, Point]
Use = Literal["watch", "ignore"]
WHOLE_PICTURE: Polygon = ((0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0))


@dataclass(frozen=True)
class Zone:
    """An area or a line, with its rule. A line has no `polygon`."""

    name: str
    polygon: Polygon
    use: Use | None = None
    alert: tuple[Hours, ...] = ()  # The hours in which it gives events.
    # These stay out of the repr, which stores have digested: see `Place.zones_key`.
    objects: tuple[str, ...] = field(default=(), repr=False)  # Labels. With none, any counts.
    dwell_s: float = field(default=0.0, repr=False)
    line: Line | None = field(default=None, repr=False)

    @property
    def needs_objects(self) -> bool:
        """Whether its rule is about tracks, and so cannot be applied to motion alone."""
        return bool(self.objects or self.dwell_s or self.line)

    def describe_object_rule(self) -> str:
        """Its keys that need objects, in words such as `person, dwell 60 s`."""
        words = ["line"] if self.line else []
        words += self.objects
        if self.dwell_s:
            words.append(f"dwell {self.dwell_s:g} s")
        return ", ".join(words)


def parse_use(text: str) -> Use:
    uses: dict[str, Use] = {"watch": "watch", "ignore": "ignore"}
    if (word := text.strip().lower()) not in uses:
        raise ValueError(f"should be watch or ignore, not {text!r}")
    return uses[word]


def parse_objects(texts: Iterable[str]) -> tuple[str, ...]:
    """Return the labels that texts such as `People` or `person, cars` name, in a fixed order."""
    labels = set()
    for text in texts:
        words = [w for w in re.findall(r"[^\s,;/&+]+", text.lower()) if w not in ("and", "or")]
        for word in words or [text]:
            if not (label := LABEL_OF_WORD.get(word) or LABEL_OF_WORD.get(word.removesuffix("s"))):
                hint = f"the objects are {', '.join(OBJECT_WORDS)}"
                if close := difflib.get_close_matches(word, LABEL_OF_WORD, n=1, cutoff=0.7):
                    hint = f"did you mean {close[0]!r}?"
                raise ValueError(f"no object named {word!r}; {hint}")
            labels.add(label)
    return tuple(label for label in OBJECT_WORDS if label in labels)


def parse_dwell(text: str) -> float:
    """Return a length of stay in seconds. A bare number is in seconds."""
    is_bare = re.fullmatch(r"\d{1,9}(\.\d+)?", text.strip())
    try:
        seconds = parse_length(f"{text}s" if is_bare else text).total_seconds()
    except ValueError as error:
        raise ValueError(f"should be a length of time, as in 60s or 2 min, not {text!r}") from error
    if seconds <= 0:
        raise ValueError(f"should be longer than 0 s, not {text!r}")
    return seconds


def parse_polygon(given: Any) -> Polygon:
    """Parse corners, in any brackets or none. Two corners stand for a rectangle."""
    numbers = _coordinates(given, "corners", POLYGON_EXAMPLE)
    if len(numbers) % 2 or not 4 <= len(numbers) <= 2 * MOST_CORNERS:
        raise ValueError(f"needs 2 to {MOST_CORNERS} corners, each x then y, {POLYGON_EXAMPLE}")
    corners = list(zip(numbers[::2], numbers[1::2], strict=True))
    if len(corners) == 2:
        (left, top), (right, bottom) = corners
        corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
    sides = zip(corners, corners[1:] + corners[:1], strict=True)
    if abs(sum(x * next_y - next_x * y for (x, y), (next_x, next_y) in sides)) < 1e-6:
        raise ValueError("encloses nothing; list its corners in order around its edge")
    return tuple(corners)


def parse_line(given: Any) -> Line:
    """Parse a line's two ends, in any brackets or none."""
    numbers = _coordinates(given, "points", LINE_EXAMPLE)
    if len(numbers) != 4:
        raise ValueError(f"needs exactly 2 points, each x then y, {LINE_EXAMPLE}")
    line = (numbers[0], numbers[1]), (numbers[2], numbers[3])
    if math.dist(*line) < SHORTEST_LINE:
        raise ValueError(f"has both ends in one place; set them apart, {LINE_EXAMPLE}")
    return line


def _coordinates(given: Any, noun: str, example: str) -> list[float]:
    """Return the numbers in a list of points, as fractions. `noun` names the points in errors."""
    is_flat = isinstance(given, str) or all(isinstance(point, str) for point in given)
    if isinstance(given, dict) or not (is_flat or all(_is_pair(point) for point in given)):
        raise ValueError(f"should be a list of {noun}, each x then y, {example}")
    words = re.findall(r"[^\s,;()\[\]']+", str(given).replace(" %", "%"))
    if not all(re.fullmatch(r"-?(\d+\.?\d*|\.\d+)%?", word) for word in words):
        raise ValueError(f"should hold only numbers, {example}")
    numbers = [float(word.rstrip("%")) / (100 if "%" in word else 1) for word in words]
    if not all(0 <= number <= 1 for number in numbers):
        raise ValueError(
            f"{noun} are shares of the picture's width and height, from 0 to 1 with a decimal "
            f"point or as in 60%, and not pixels, {example}"
        )
    return numbers


def _is_pair(point: Any) -> bool:
    return isinstance(point, list) and len(point) == 2 and all(isinstance(n, str) for n in point)
