"""Joins every source of labels into one label for each video."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from vad import wording
from vad.detectors.base import NORMAL
from vad.errors import InputError, first_line
from vad.fs import storage_for
from vad.labels.folders import read_folders
from vad.labels.records import LabelledSpan, LabelledVideo, LabelRow, Labels, VideoRef
from vad.labels.sheet import read_sheet
from vad.labels.spelling import canonical, is_normal
from vad.labels.ucf_crime import read_ucf_crime
from vad.labels.video_names import VideoNames

MAX_BYTES = 100 * 2**20
MOST_CLASSES = 1000
END_SLACK_S = 1.0  # People round up, and UCF-Crime's own spans overrun by a frame or two.


def read_text(location: str, of: str) -> str:
    storage = storage_for(location)
    if not (file := storage.stat(storage.resolve(location))):
        raise InputError(f"{location}: no such file of {of}")
    if file.size > MAX_BYTES:
        raise InputError(f"{location}: over 100 MiB, which is too large for a file of {of}")
    try:
        return storage.read(file.uri).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{location}: not UTF-8 text ({first_line(error)}); save it as CSV UTF-8"
        ) from error


def read_entries(location: str, notes: list[str]) -> list[LabelRow]:
    text = read_text(location, "labels")
    if not (entries := read_sheet(text, location, notes) or read_ucf_crime(text, location)):
        raise InputError(
            f"{location}: holds no labels; it needs a header row with the columns `video` and "
            "`label`, and rows under it, in UTF-8"
        )
    return entries


def read_labels(
    files: Sequence[str],
    videos: Sequence[VideoRef],
    normal: Collection[str] = (),
    skip_unknown: bool = False,
) -> Labels:
    """Read the labels of these videos from the files, or with no files from the class folders."""
    origin, notes = ", ".join(files) or "the class folders", list[str]()
    if files:
        entries = [entry for file in files for entry in read_entries(file, notes)]
        pairs = _match(entries, VideoNames(videos), skip_unknown, notes)
    else:
        pairs = read_folders(videos, normal)
    classes = _classes([entry.label for entry, _ in pairs], normal, origin)
    groups: dict[str, str] = {}
    by_video: dict[VideoRef, list[LabelRow]] = defaultdict(list)
    for entry, video in pairs:
        group = entry.group and groups.setdefault(canonical(entry.group), entry.group)
        by_video[video].append(replace(entry, label=classes[entry.label], group=group))
    if unlabelled := len(videos) - len(by_video):
        notes.append(f"Left out: {wording.count(unlabelled, 'video')} with no label.")
    notes += [f"Left out: {video.path}: {video.problem}" for video in by_video if video.problem]
    usable = sorted((video for video in by_video if not video.problem), key=lambda v: v.path)
    return Labels(origin, [_join(video, by_video[video]) for video in usable], notes)


def _match(
    entries: list[LabelRow], names: VideoNames, skip_unknown: bool, notes: list[str]
) -> list[tuple[LabelRow, VideoRef]]:
    matches = [(entry, names.matches(entry)) for entry in entries]
    unknown = list({entry.name: entry for entry, found in matches if not found}.values())
    if unknown and (not skip_unknown or not any(found for _, found in matches)):
        raise names.unknown(unknown[0], len(unknown) - 1)
    if unknown:
        notes.append(f"Left out: labels of {wording.count(len(unknown), 'unknown video')}.")
    listed = {found[0].video_id for _, found in matches if len(found) == 1}
    return [(entry, names.choose(entry, found, listed)) for entry, found in matches if found]


def _classes(typed: list[str], normal: Collection[str], origin: str) -> dict[str, str]:
    """The class of each spelling of a label. A class is named by its commonest spelling."""
    names: dict[str, str] = {}
    classes = {}
    for label, _ in Counter(typed).most_common():
        means_normal = canonical(label) == NORMAL or is_normal(label, normal)
        classes[label] = NORMAL if means_normal else names.setdefault(canonical(label), label)
    if len(names) > MOST_CLASSES:
        raise InputError(f"{origin}: has {len(names):,} classes, and the limit is {MOST_CLASSES:,}")
    if "0" in classes and not normal and set(names) - {"1"}:
        raise InputError(f"{origin}: class 0 may not be the normal one; name that with --normal")
    for name in normal:
        if not any(is_normal(label, [name]) for label in classes):
            raise InputError(f"--normal {name}: no such class; there are {_listed(classes)}")
    others = [name for name in names if not name.startswith(("a", "non", "not", "un"))]
    if typos := difflib.get_close_matches(NORMAL, others, cutoff=0.8):
        raise InputError(
            f"{origin}: the label {names[typos[0]]!r} would be an incident; if it means "
            "normal, correct it or name it with --normal"
        )
    return classes


def check_both_kinds(labels: Labels) -> None:
    classes = labels.classes[1:]
    if not classes:
        raise InputError(
            f"{labels.origin}: has one class only, the normal one; label incidents too"
        )
    if not any(video.normal_intervals for video in labels.videos):
        what = "has one class only," if len(classes) == 1 else "has no normal class among"
        raise InputError(
            f"{labels.origin}: {what} {_listed(classes)}; label ordinary videos too, "
            "or name their class with --normal"
        )


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(repr, sorted(names)[:20]))


def _join(video: VideoRef, entries: list[LabelRow]) -> LabelledVideo:
    """Merge all the rows about one video, and refuse those that contradict each other."""
    group, split = (_agreed(video, entries, column) for column in ("group", "split"))
    whole = _agreed(video, [entry for entry in entries if not entry.times], "label")
    timed = {_span(entry, video): entry for entry in entries if entry.times}
    incidents = sorted(span for span in timed if span.label != NORMAL)
    normal_spans = sorted(span for span in timed if span.label == NORMAL)
    if incidents and whole == NORMAL:
        raise InputError(f"{timed[incidents[0]].where}: {video.path} is also labelled normal")
    for span in normal_spans:
        if any(span.start_s < other.end_s and other.start_s < span.end_s for other in incidents):
            raise InputError(f"{timed[span].where}: this normal span overlaps an incident's")
    if whole and whole != NORMAL and incidents and whole not in {s.label for s in incidents}:
        where = timed[incidents[0]].where
        raise InputError(f"{where}: {video.path} is also labelled {whole!r}, with no times")
    longest = max(incidents, key=lambda span: span.end_s - span.start_s, default=None)
    label = whole or (longest.label if longest else NORMAL)
    spans = incidents if incidents or whole else normal_spans
    return LabelledVideo(video, label, tuple(spans), group, split)  # type: ignore[arg-type]


def _agreed(video: VideoRef, entries: list[LabelRow], column: str) -> str | None:
    """The one value that the rows give in this column, if any."""
    values = {value: entry for entry in entries if (value := vars(entry)[column])}
    if len(values) > 1:
        (one, first), (other, second), *_ = values.items()
        raise InputError(
            f"{second.where}: {video.path} has the {column} {other!r}, but {one!r} at {first.where}"
        )
    return next(iter(values), None)


def _span(entry: LabelRow, video: VideoRef) -> LabelledSpan:
    assert entry.times
    start_s, end_s = entry.times
    if end_s < start_s or start_s < 0:
        raise InputError(f"{entry.where}: the span from {start_s:g} to {end_s:g} runs backwards")
    if entry.in_frames:
        start_s, end_s = max(0, start_s - 1) / video.fps, max(1, end_s) / video.fps
    elif end_s == start_s:  # A single moment stands for one second.
        end_s += END_SLACK_S
    if start_s >= video.duration_s or end_s > video.duration_s + END_SLACK_S:
        raise InputError(
            f"{entry.where}: the span from {start_s:g} to {end_s:g} s runs past the end of "
            f"{video.path}, which lasts {video.duration_s:g} s"
        )
    return LabelledSpan(start_s, min(end_s, video.duration_s), entry.label)
