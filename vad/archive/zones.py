"""Areas of a camera's frame that the user has marked. Each parser raises ValueError."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from vad.archive.weekly_hours import Hours

MOST_ZONES, MOST_CORNERS = 100, 500
EXAMPLE = "as in [[0.1, 0.5], [0.9, 0.5], [0.5, 1]]"

Polygon = tuple[tuple[float, float], ...]  # (x, y) from the top left, as fractions of the frame.
Use = Literal["watch", "ignore"]
WHOLE_PICTURE: Polygon = ((0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0))


@dataclass(frozen=True)
class Zone:
    name: str
    polygon: Polygon
    use: Use | None = None
    alert: tuple[Hours, ...] = ()  # The hours in which any activity in it is an event.


def parse_use(text: str) -> Use:
    uses: dict[str, Use] = {"watch": "watch", "ignore": "ignore"}
    if (word := text.strip().lower()) not in uses:
        raise ValueError(f"should be watch or ignore, not {text!r}")
    return uses[word]


def parse_polygon(given: Any) -> Polygon:
    """Parse corners, in any brackets or none. Two corners stand for a rectangle."""
    is_flat = isinstance(given, str) or all(isinstance(corner, str) for corner in given)
    if isinstance(given, dict) or not (is_flat or all(_is_pair(corner) for corner in given)):
        raise ValueError(f"should be a list of corners, each x then y, {EXAMPLE}")
    words = re.findall(r"[^\s,;()\[\]']+", str(given).replace(" %", "%"))
    if not all(re.fullmatch(r"-?(\d+\.?\d*|\.\d+)%?", word) for word in words):
        raise ValueError(f"should hold only numbers, {EXAMPLE}")
    numbers = [float(word.rstrip("%")) / (100 if "%" in word else 1) for word in words]
    if not all(0 <= number <= 1 for number in numbers):
        raise ValueError(
            "corners are shares of the picture's width and height, from 0 to 1 with a decimal "
            f"point or as in 60%, and not pixels, {EXAMPLE}"
        )
    if len(numbers) % 2 or not 4 <= len(numbers) <= 2 * MOST_CORNERS:
        raise ValueError(f"needs 2 to {MOST_CORNERS} corners, each x then y, {EXAMPLE}")
    corners = list(zip(numbers[::2], numbers[1::2], strict=True))
    if len(corners) == 2:
        (left, top), (right, bottom) = corners
        corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
    sides = zip(corners, corners[1:] + corners[:1], strict=True)
    if abs(sum(x * next_y - next_x * y for (x, y), (next_x, next_y) in sides)) < 1e-6:
        raise ValueError("encloses nothing; list its corners in order around its edge")
    return tuple(corners)


def _is_pair(corner: Any) -> bool:
    return isinstance(corner, list) and len(corner) == 2 and all(isinstance(n, str) for n in corner)
