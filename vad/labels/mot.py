"""Reads true tracks in the text format of the MOT Challenge."""

import re
from collections.abc import Sequence
from itertools import chain, islice

from vad.errors import InputError
from vad.labels import sheet
from vad.labels.box_sheet import number
from vad.labels.records import TrackAnnotations, TrackRow
from vad.labels.spelling import canonical

HEADINGS = {
    "frame": "frame(id|number|no)?",
    "id": "(track|object|target)?id|identity|track",
    "x": "(bb|bbox)?(x|left|x0|x1|xmin)",
    "y": "(bb|bbox)?(y|top|y0|y1|ymin)",
    "w": "(bb|bbox)?(w|width)",
    "h": "(bb|bbox)?(h|height)",
    "flag": "flag|conf(idence)?|notignored|consider(ed)?|active",
    "class": "(class|category|label)(id|name)?",
    "visibility": "vis(ibility)?",
}
NEEDED = list(HEADINGS)[:6]
MOT15_WIDTH = 10  # Its last three columns are a place in the world, and not a class.
# The classes of MOT16 and later. Those from 9 to 11 only hide other objects.
CLASSES = {1: "person", 3: "car", 4: "bicycle", 5: "motorcycle", 6: "vehicle"}
LIKE_A_PERSON = {2, 7, 8, 12, 13}  # A rider, a static person, a distractor, a reflection, a crowd.
OCCLUDERS = {9, 10, 11}
NO_CLASS = {"", "-1", "0", "1"}  # What tools write in every row, if they have only one class.

Cells = dict[str, str]  # By the names in HEADINGS.


def read_mot(text: str, origin: str, class_names: Sequence[str] = ()) -> TrackAnnotations:
    """Read a MOT file. `class_names` are those of a labels.txt, whose first line is class 1."""
    table = _table(text, origin)
    classes = {cells.get("class", "") for _, cells in table}
    has_classes = bool(class_names) or len(classes) > 1 or not classes <= NO_CLASS
    rows = []
    for where, cells in table:
        name, is_distractor = None, False
        if has_classes:
            name, is_distractor = _class_of(cells.get("class", ""), class_names, where)
            if name is None:
                continue
        left, top, width, height = (number(cells[edge], where) for edge in "xywh")
        is_hidden = any(number(cells.get(c) or "1", where) == 0 for c in ("flag", "visibility"))
        frame, track_id = _frame(cells["frame"], where), _track_id(cells["id"], where)
        box = left, top, left + width, top + height
        rows.append(TrackRow(where, frame, track_id, box, name, is_hidden or is_distractor))
    return TrackAnnotations(rows, tuple(class_names))


def _table(text: str, origin: str) -> list[tuple[str, Cells]]:
    """The rows from the header on, or with no header from the first row of numbers."""
    # A semicolon comes before a comma, which may then be a decimal mark.
    for delimiter in ";\t|, ":
        rows = sheet.split_rows(text, delimiter, origin)
        for where, cells in islice(rows, sheet.MOST_TITLE_ROWS):
            headings = [_heading(cell) for cell in cells]
            if set(NEEDED) <= set(headings):
                body = (row for row in rows if row[1] != cells)
                if table := [(at, _named(row, headings, at)) for at, row in body]:
                    return table
            elif len(cells) >= len(NEEDED) and _is_number(cells[0]):
                width = max(n for n, cell in enumerate(cells, 1) if cell)
                headings = list(HEADINGS)[: 7 if width >= MOT15_WIDTH else None]
                headings += [""] * (width - len(headings))
                return [
                    (at, _named(row, headings, at)) for at, row in chain([(where, cells)], rows)
                ]
            elif _is_number(cells[0]) and len(cells) > 1:
                raise _too_short(where)
            elif {"frame", "id"} <= set(headings):
                raise InputError(f"{where}: the header needs the columns {', '.join(NEEDED)}")
    raise InputError(f"{origin}: holds no tracks; each row needs {', '.join(NEEDED)}")


def _heading(cell: str) -> str:
    name = canonical(cell).strip("#<>")
    return next((column for column, forms in HEADINGS.items() if re.fullmatch(forms, name)), "")


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[\d.]+(e\+?\d+)?", cell, re.I))


def _named(cells: list[str], headings: list[str], where: str) -> Cells:
    if any(cells[len(headings) :]):
        raise InputError(f"{where}: has more cells than the first row")
    # MOT15 has a second x and y, so the first column of a name counts.
    named = dict(reversed(list(zip(headings, cells, strict=False))))
    if not all(named.get(column) for column in NEEDED):
        raise _too_short(where)
    return named


def _too_short(where: str) -> InputError:
    return InputError(f"{where}: needs a value for each of {', '.join(NEEDED)}")


def _frame(text: str, where: str) -> int:
    frame = number(text, where)
    if frame == 0:
        raise InputError(f"{where}: frames count from 1; if yours count from 0, add 1 to each")
    if frame < 0 or not frame.is_integer():
        raise InputError(f"{where}: {text!r} is not a frame number")
    return int(frame) - 1


def _track_id(text: str, where: str) -> str:
    if (track_id := number(text, where)) == -1:
        raise InputError(f"{where}: an id of -1 marks a detection; give true tracks, as in gt.txt")
    return f"{track_id:.15g}"


def _class_of(text: str, class_names: Sequence[str], where: str) -> tuple[str | None, bool]:
    """The class's name, or None for an occluder, and whether its boxes are ignored."""
    if text[:1].isalpha():
        return text, False
    code = number(text or "1", where)
    known = dict(enumerate(class_names, 1)) or CLASSES
    if code in known:
        return known[int(code)], False
    if not class_names and code in LIKE_A_PERSON:
        return "person", True
    if not class_names and code in OCCLUDERS:
        return None, True
    raise InputError(
        f"{where}: class {text} is not known; name the classes in a labels.txt beside the file, "
        "one on each line, with class 1 first"
    )
