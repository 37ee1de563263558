"""Reads a CSV of labels, in any of the common delimiters, column names and time formats."""

import csv
import difflib
import io
import re
from collections.abc import Iterator
from itertools import islice

from vad.errors import InputError
from vad.labels.records import Interval, LabelRow, Split
from vad.labels.spelling import SPLITS, canonical

DELIMITERS = ",;\t|"
MOST_TITLE_ROWS = 50
HEADINGS = {
    "video": "(video|file|clip)(name|path|file)?|path",
    "label": "(label|class|category)(name)?",
    "start_s": "(start|begin|from)(time)?(s|secs?|seconds)?",
    "end_s": "(end|stop|to)(time)?(s|secs?|seconds)?",
    "start_frame": "(start|first)frame",
    "end_frame": "(end|last)frame",
    "group": "group(id|name)?",
    "split": "split|subset|set|partition",
}
# A column that may have been meant as one of the above must not be passed over as a remark.
LIKE_A_TIME = re.compile(r"start|begin|end(?!ors)|stop|duration|length|time(?!zone)|o(n|ff)set")
LIKE_A_GROUP = re.compile(r"group|(cam(era)?|source|scene|site|location|subject)(id|name)?$")
NUMBER = r"\d+(?:[.,]\d*)?|[.,]\d+"
SECONDS = re.compile(rf"((?:{NUMBER})(?:e[-+]?\d\d?)?) ?(?:s|secs?|seconds?)?", re.I | re.A)
CLOCK = re.compile(
    r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]\d(?:[.,]\d+)?)(?: ?([ap])m)?", re.I | re.A
)
EMPTY = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}

Row = tuple[str, list[str]]  # Where it is, and its cells.


def read_sheet(text: str, origin: str, notes: list[str]) -> list[LabelRow] | None:
    """The table's rows, or None if it has no header row. Remarks are added to `notes`."""
    for delimiter in DELIMITERS:
        rows = split_rows(text, delimiter, origin)
        for where, cells in islice(rows, MOST_TITLE_ROWS):
            if {"video", "label"} <= set(map(column_of, cells)):
                columns = _columns(cells, where)
                body = [row for row in rows if row[1] != cells]
                if unused := _unused(cells, columns, body, where):
                    notes.append(f"Columns of {origin} not used: {', '.join(unused)}.")
                entries = _entries(body, columns, len(cells))
                if delimiter == ";":
                    _refuse_thousands(
                        body, [columns[c] for c in ("start_s", "end_s") if c in columns]
                    )
                return entries
    return None


def split_rows(text: str, delimiter: str, origin: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for number, cells in enumerate(reader, 1):
            if any(cells := [cell.strip() for cell in cells]) and not _is_comment(cells):
                yield f"{origin}, row {number}", cells
    except csv.Error as error:
        raise InputError(f"{origin}, line {reader.line_num}: {error}") from error


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("# ") and column_of(cells[0]) is None


def column_of(heading: str) -> str | None:
    name = canonical(re.sub(r"^#|[(\[]h*:?m+:s+[)\]]|[:*]$", "", heading, flags=re.I))
    return next((column for column, forms in HEADINGS.items() if re.fullmatch(forms, name)), None)


def _columns(headings: list[str], where: str) -> dict[str, int]:
    columns: dict[str, int] = {}
    for index, heading in enumerate(headings):
        if (column := column_of(heading)) in columns:
            other = headings[columns[column]]
            raise InputError(f"{where}: {other!r} and {heading!r} are both the {column} column")
        if column:
            columns[column] = index
    times = {column for column in columns if column.startswith(("start", "end"))}
    if times not in (set(), {"start_s", "end_s"}, {"start_frame", "end_frame"}):
        raise InputError(f"{where}: times need start_s and end_s, or start_frame and end_frame")
    return columns


def _unused(headings: list[str], columns: dict[str, int], rows: list[Row], where: str) -> list[str]:
    """The headings of the ignored columns. Refuse one that looks like a misnamed known one."""
    unused = {n: heading for n, heading in enumerate(headings) if n not in columns.values()}
    has_times = any(column.startswith("start") for column in columns)
    for index, heading in unused.items():
        name, values = (
            canonical(heading),
            {canonical("".join(row[index : index + 1])) for _, row in rows},
        )
        suspicions = {
            "split": name != "note" and bool(values - {""}) and values <= {"", *SPLITS},
            "group": LIKE_A_GROUP.match(name),
        } | ({} if has_times else dict.fromkeys(["start_s", "end_s"], LIKE_A_TIME.match(name)))
        meant = [
            column
            for column, is_likely in suspicions.items()
            if column not in columns
            and (is_likely or difflib.get_close_matches(name, [column], cutoff=0.8))
        ]
        if meant:
            raise InputError(
                f"{where}: the column {heading!r} is not understood; call it {' or '.join(meant)} "
                "if that is what it holds, or `note` to have it ignored"
            )
    return list(filter(None, unused.values()))


def _entries(rows: list[Row], columns: dict[str, int], width: int) -> list[LabelRow]:
    unit = "frame" if "start_frame" in columns else "s"
    entries, marks = [], set()
    for where, cells in rows:
        if any(cells[width:]):
            raise InputError(
                f"{where}: has more cells than the header; quote a value that holds the separator"
            )
        if any("\n" in cells[index] for index in columns.values() if index < len(cells)):
            raise InputError(f"{where}: a value runs over several lines; is a quote left open?")
        cell = {name: "".join(cells[index : index + 1]) for name, index in columns.items()}
        for column in ("video", "label"):
            if not cell[column]:
                raise InputError(f"{where}: has no {column}; fill it in or remove the row")
        typed = [cell.get(f"{edge}_{unit}", "") for edge in ("start", "end")]
        marks |= set(re.findall("[.,]", "".join(typed)))
        if len(marks) > 1:
            raise InputError(f"{where}: times use both , and . so one may mark thousands; use one")
        group = cell.get("group", "")
        entries.append(
            LabelRow(
                where,
                name=cell["video"],
                label=re.sub(r"^(\d+)\.0$", r"\1", cell["label"]),  # As pandas writes it.
                times=_times(typed, unit, where),
                in_frames=unit == "frame",
                group=None if group.lower() in EMPTY else group,
                split=_split(cell.get("split", ""), where),
            )
        )
    return entries


def _refuse_thousands(rows: list[Row], columns: list[int]) -> None:
    """Refuse a time like 1.200 among whole numbers, since in such a file it may mean 1200."""
    typed = [(at, cell) for at, cells in rows for n, cell in enumerate(cells) if n in columns]
    dotted = [(where, text) for where, text in typed if "." in text]
    are_grouped = dotted and all(re.fullmatch(r"[1-9]\d?\.\d{3}", text) for _, text in dotted)
    if are_grouped and any(text.isdecimal() for _, text in typed):
        raise _two_readings(*dotted[0])


def _two_readings(where: str, text: str) -> InputError:
    whole, part = re.split("[.,]", text)
    return InputError(
        f"{where}: {text!r} could be {whole}{part} seconds or just over {whole}; "
        f"write {whole}{part} or {whole}.{part}0"
    )


def _times(typed: list[str], unit: str, where: str) -> Interval | None:
    if all(text.lower() in EMPTY or re.fullmatch(r"-1(\.0+)?", text) for text in typed):
        return None
    if not all(typed):
        raise InputError(f"{where}: give both a start and an end, or neither")
    start, end = ((frame_number if unit == "frame" else seconds)(text, where) for text in typed)
    return start, end


def frame_number(text: str, where: str) -> float:
    if not re.fullmatch(r"\d{1,12}(\.0)?", text, re.A):
        raise InputError(f"{where}: {text!r} is not a frame number")
    return float(text)


def seconds(text: str, where: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise _two_readings(where, text)
    if match := SECONDS.fullmatch(text):
        return float(match[1].replace(",", "."))
    if (match := CLOCK.fullmatch(text)) and (match[1] or not match[4]):
        hours = float(match[1] or 0)
        if match[4]:  # A spreadsheet shows 00:01:30 as 12:01:30 AM.
            hours %= 12
            if match[4].lower() == "p":
                hours += 12
        return hours * 3600 + float(match[2]) * 60 + float(match[3].replace(",", "."))
    raise InputError(
        f"{where}: {text!r} is not a time; write seconds or HH:MM:SS from the start of the video"
    )


def _split(text: str, where: str) -> Split | None:
    if text.lower() in EMPTY:
        return None
    if canonical(text) not in SPLITS:
        raise InputError(f"{where}: split should be train, validation or test, not {text!r}")
    return SPLITS[canonical(text)]
