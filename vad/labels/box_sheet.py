"""Reads a CSV of boxes, in any of the common delimiters and column names."""

import re
from dataclasses import dataclass
from itertools import islice

from vad.errors import InputError
from vad.labels import sheet
from vad.labels.spelling import canonical
from vad.motion.grid import Box

CORNERS = ["x0 y0 x1 y1", "x1 y1 x2 y2", "xmin ymin xmax ymax", "left top right bottom"]
CORNER_AND_SIZE = ["x y w h", "x y width height", "left top width height"]
FRAME, TIME = "frame(number|no)?", "time(s|secs?|seconds)?"
EXPECTED = "the columns video, frame or time_s, and x0, y0, x1, y1"


@dataclass(frozen=True)
class BoxRow:
    where: str  # The file and row, for messages.
    video: str
    at: float  # Seconds, or a frame number counted from 1.
    in_frames: bool
    box: Box  # In pixels, or in shares of the picture.


def read_box_sheet(text: str, origin: str) -> list[BoxRow]:
    for delimiter in sheet.DELIMITERS:
        rows = sheet.split_rows(text, delimiter, origin)
        for where, header in islice(rows, sheet.MOST_TITLE_ROWS):
            names = [sheet.column_of(cell) or canonical(cell) for cell in header]
            moment = next((n for f in (FRAME, TIME) for n in names if re.fullmatch(f, n)), None)
            edges = next((e for e in CORNERS + CORNER_AND_SIZE if set(e.split()) <= set(names)), "")
            if "video" in names and moment and edges:
                wanted = ["video", moment, *edges.split()]
                if twice := next((name for name in wanted if names.count(name) > 1), None):
                    raise InputError(f"{where}: has two {twice} columns")
                places = list(map(names.index, wanted))
                form = moment.startswith("frame"), edges in CORNER_AND_SIZE
                found = [_row(*row, places, len(header), *form) for row in rows if row[1] != header]
                if found:
                    return found
    raise InputError(f"{origin}: holds no boxes; it needs a header row with {EXPECTED}")


def _row(
    where: str, cells: list[str], places: list[int], width: int, in_frames: bool, has_size: bool
) -> BoxRow:
    if any(cells[width:]):
        raise InputError(f"{where}: has more cells than the header")
    video, moment, *typed = ("".join(cells[place : place + 1]) for place in places)
    at = (sheet.frame_number if in_frames else sheet.seconds)(moment, where)
    if in_frames and not at:
        raise InputError(f"{where}: frames count from 1; if yours count from 0, add 1 to each")
    left, top, right, bottom = (number(text, where) for text in typed)
    if has_size:
        right, bottom = left + right, top + bottom
    if right <= max(left, 0) or bottom <= max(top, 0):
        raise InputError(f"{where}: the box has no area; if it gives a size, call that x, y, w, h")
    return BoxRow(where, video, at, in_frames, (left, top, right, bottom))


def number(text: str, where: str) -> float:
    """A cell's number, which may be negative and may have a decimal comma."""
    if not re.fullmatch(rf"-?(?:{sheet.NUMBER})(e[-+]?\d\d?)?", text, re.I | re.A):
        raise InputError(f"{where}: {text!r} is not a number")
    if re.fullmatch(r"[1-9],\d{3}", text):
        raise InputError(f"{where}: the comma in {text!r} may mark thousands; leave it out")
    return float(text.replace(",", "."))
