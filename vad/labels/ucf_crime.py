"""UCF-Crime's own files: lists of `Class/video`, and annotations in frame numbers."""

import re
from dataclasses import replace
from pathlib import PurePath

from vad.errors import InputError
from vad.labels.records import LabelRow, Split
from vad.labels.spelling import words_in

LISTED = re.compile(r"(?:[^,;\t]*[/\\])?([^,;\t/\\]+)[/\\][^,;\t/\\]+\.\w{2,4}")
ANNOTATED = re.compile(r"(\S+)\s+(\S+)((?:\s+(?:-1|\d{1,12})\s+(?:-1|\d{1,12}))+)", re.A)


def read_ucf_crime(text: str, origin: str) -> list[LabelRow] | None:
    """The file's rows, or None if it is neither a list nor annotations."""
    lines = [(n, line.strip()) for n, line in enumerate(text.splitlines(), 1) if line.strip()]
    form = next((f for f in (ANNOTATED, LISTED) if lines and f.fullmatch(lines[0][1])), None)
    if not form:
        return None
    split = _split_in(PurePath(origin).name)
    entries = []
    for number, line in lines:
        where = f"{origin}, line {number}"
        if not (match := form.fullmatch(line)):
            shape = "`Class/video.mp4`" if form is LISTED else "`video class start end start end`"
            raise InputError(f"{where}: should be {shape}, as the first line is")
        if form is LISTED:
            entries.append(LabelRow(where, line, match[1], split=split, is_loosely_named=True))
            continue
        frames = [float(frame) for frame in match[3].split()]
        spans = [span for span in zip(frames[::2], frames[1::2], strict=True) if span != (-1, -1)]
        whole = LabelRow(
            where, match[1], match[2], in_frames=True, split=split, is_loosely_named=True
        )
        entries += [replace(whole, times=span) for span in spans] or [whole]
    return entries


def _split_in(name: str) -> Split | None:
    """The split that a file's name gives, as in Anomaly_Train.txt."""
    words = words_in(name)
    if {"train", "training"} & set(words):
        return "train"
    if {"val", "validation"} & set(words):
        return "validation"
    # The official annotations cover the test videos only.
    is_official = words[:3] == ["temporal", "anomaly", "annotation"]
    return "test" if is_official or {"test", "testing"} & set(words) else None
