"""What is wrong with a file, or why it was left out, in words for the user."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from vad import wording
from vad.archive.formats import is_packed
from vad.catalog.catalog import by_camera
from vad.fs.base import ARCHIVED, FORBIDDEN
from vad.store.extraction import Extraction
from vad.store.records import SHORTEST_GAP_S, VideoRecord

ProblemKind = Literal[
    "unreadable",
    "partial",
    "not finished",
    "forbidden",
    "archived",
    "warning",
    "left out",
    "not video",
]
OUT_OF_REACH: dict[str, ProblemKind] = {ARCHIVED: "archived", FORBIDDEN: "forbidden"}


@dataclass(frozen=True)
class Problem:
    """One line of a summary or of `vad status`. `path` names a file, a folder or a camera."""

    path: str
    kind: ProblemKind
    cause: str | None = None


def problems_of(records: Iterable[VideoRecord]) -> list[Problem]:
    """The problems of each of these files."""
    problems = []
    for record in records:
        if record.postponed:
            problems.append(postponement(record, record.postponed))
        if record.status == "partial" or record.status == "unreadable":
            problems.append(Problem(record.path, record.status, _describe_damage(record)))
        if warning := warning_of(record):
            problems.append(Problem(record.path, "warning", warning))
    return problems


def warning_of(record: VideoRecord) -> str | None:
    """What is uncertain about a file's times, or about how much of it was seen."""
    warnings = [record.place.time_warning]
    if record.header and record.header.assumed_fps and not record.fps:
        warnings.append(
            f"it records no frame rate, so its times assume {record.header.assumed_fps:g} "
            "a second; give the true rate with --fps"
        )
    if record.awaits_rereading:
        warnings.append("it has not been read since it changed, so its results may be short")
    elif (reading := record.reading) and reading.missing_s > reading.watched_s + SHORTEST_GAP_S:
        missing, whole = map(wording.duration, (reading.missing_s, reading.duration_s))
        warnings.append(f"it has no frames for {missing} of its {whole}")
    return None if record.status == "unreadable" else "; ".join(filter(None, warnings)) or None


def postponement(record: VideoRecord, error: str) -> Problem:
    """The problem of a file that could not be finished, and that the next run tries again."""
    cause = error.removeprefix(f"{record.file.uri}: ")
    return Problem(record.path, OUT_OF_REACH.get(cause, "not finished"), cause)


def _describe_damage(record: VideoRecord) -> str | None:
    if record.status != "partial" or not record.reading or record.reading.missing_s < 1:
        return record.error
    return f"{record.error}; missing in all: {wording.duration(record.reading.missing_s)}"


def problems_of_alerts(records: Iterable[VideoRecord]) -> list[Problem]:
    """A warning for each camera whose alerts have hours, and some of whose files have no time."""
    undated = Counter(
        record.place.camera
        for record in records
        if record.reading and not record.place.anchors
        if any(not hours.is_always for zone in record.place.zones for hours in zone.alert)
    )
    cause = "with no known time got no alert by hours; give a start in the cameras file"
    return [
        Problem(camera, "warning", f"{wording.count(count, 'file')} {cause}")
        for camera, count in undated.items()
    ]


def not_video(path: str) -> Problem:
    return Problem(path, "not video", "unpack it if it holds footage" if is_packed(path) else None)


def problems_of_range(outside: list[VideoRecord]) -> list[Problem]:
    """For each camera, the dates of its files that lie outside the range of time.

    Dates that were misread would otherwise look like a quiet night.
    """
    problems = []
    for camera, records in by_camera(outside).items():
        days = sorted(record.place.day for record in records if record.place.day)
        cause = f"{wording.count(len(records), 'file')} outside the range, dated {days[0]}"
        if days[0] != days[-1]:
            cause += f" to {days[-1]}"
        if warning := next(filter(None, (record.place.time_warning for record in records)), None):
            cause += f"; of one, {warning}"
        problems.append(Problem(camera, "left out", cause))
    return problems


def problems_of_undated(undated: list[VideoRecord]) -> list[Problem]:
    """For each camera, how many files a range of time left out because they are undated."""
    counts = Counter(record.place.camera for record in undated if not record.refusal)
    advice = "drop --since and --until, or give a start in the cameras file"
    return [
        Problem(camera, "left out", f"{wording.count(count, 'file')} with no known time; {advice}")
        for camera, count in counts.items()
    ]


def problems_of_pruned(pruned: Iterable[VideoRecord]) -> list[Problem]:
    """For each camera, how many files were left out because they have been pruned."""
    return [
        Problem(camera, "left out", f"{wording.count(count, 'file')} that `vad prune` has pruned")
        for camera, count in Counter(record.place.camera for record in pruned).items()
    ]


def describe_skipping(passes: Iterable[Extraction | None]) -> str | None:
    """A sentence on how much footage these decoding passes skipped, or None if they saw all."""
    if not (skipping := [each for each in passes if each and each.longest_skip_s]):
        return None
    skipped = wording.duration(sum(each.skipped_s for each in skipping))
    return (
        f"{wording.count(len(skipping), 'video')} only skimmed: {skipped} not looked at, up to "
        f"{max(each.longest_skip_s for each in skipping):.3g} s at a time"
    )


def hours_of(records: Iterable[VideoRecord]) -> float:
    """The hours of footage that have been read, without the time that has no frames."""
    return sum(r.reading.watched_s for r in records if r.reading and r.reading.frame_count) / 3600
