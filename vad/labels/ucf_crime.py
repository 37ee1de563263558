"""UCF-Crime's own files: lists of `Class/video`, and annotations in frame numbers."""

import re
from dataclasses import replace
from pathlib import PurePath

from vad.errors import InputError
from vad.labels.records import Entry, Side

LISTED = re.compile(r"(?:[^,;\t]*[/\\])?([^,;\t/\\]+)[/\\][^,;\t/\\]+\.\w{2,4}")
ANNOTATED = re.compile(r"(\S+)\s+(\S+)((?:\s+(?:-1|\d{1,12})\s+(?:-1|\d{1,12}))+)", re.A)


def read_ucf_crime(text: str, origin: str) -> list[Entry] | None:
    """None if it is neither kind of file."""
    lines = [(n, line.strip()) for n, line in enumerate(text.splitlines(), 1) if line.strip()]
    form = next((f for f in (ANNOTATED, LISTED) if lines and f.fullmatch(lines[0][1])), None)
    if not form:
        return None
    side = _side_in(PurePath(origin).name)
    entries = []
    for number, line in lines:
        where = f"{origin}, line {number}"
        if not (match := form.fullmatch(line)):
            shape = "`Class/video.mp4`" if form is LISTED else "`video class start end start end`"
            raise InputError(f"{where}: should be {shape}, as the first line is")
        if form is LISTED:
            entries.append(Entry(where, line, match[1], split=side, is_loosely_named=True))
            continue
        frames = [float(frame) for frame in match[3].split()]
        spans = [span for span in zip(frames[::2], frames[1::2], strict=True) if span != (-1, -1)]
        whole = Entry(where, match[1], match[2], in_frames=True, split=side, is_loosely_named=True)
        entries += [replace(whole, times=span) for span in spans] or [whole]
    return entries


def _side_in(name: str) -> Side | None:
    """As in Anomaly_Train.txt. The official annotations are those of the test videos."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    if {"train", "training"} & set(words):
        return "train"
    if {"val", "validation"} & set(words):
        return "validation"
    is_official = words[:3] == ["temporal", "anomaly", "annotation"]
    return "test" if is_official or {"test", "testing"} & set(words) else None
