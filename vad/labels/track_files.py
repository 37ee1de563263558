"""Finds the files of true tracks, and reads each with the video that it describes."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from vad import wording
from vad.errors import InputError
from vad.fs import storage_for
from vad.fs.base import Unlisted
from vad.labels.cvat import read_cvat
from vad.labels.mot import read_mot
from vad.labels.reading import read_text
from vad.labels.records import LabelRow, TrackAnnotations, VideoRef
from vad.labels.video_names import VideoNames

SUFFIXES = ".txt", ".csv", ".tsv", ".xml"
# What else lies in a dataset's folders: notes, class names, detections and parts of gt.txt.
NOT_TRACKS = re.compile(
    r"/(\.[^/]*|(readme|licen[cs]e|labels)\.\w+|(det|seqmaps)/[^/]*|gt/gt_[^/]*)$", re.I
)
# The end of a file's path, after its video's name.
AFTER_THE_NAME = re.compile(r"((/gt)?/gt|/annotations|[-_.]gt)?\.\w+$", re.I)
PICTURES = "img1"  # The folder that holds the frames of a MOT sequence.


def read_track_files(
    locations: Sequence[str], videos: Sequence[VideoRef], skip_unknown: bool, notes: list[str]
) -> Iterator[tuple[VideoRef, str, TrackAnnotations]]:
    """Yield each file's video, location and contents. Remarks are added to `notes`."""
    names, read_from, unknown = VideoNames(videos), dict[VideoRef, str](), 0
    for uri in dict.fromkeys(uri for location in locations for uri in _files_in(location)):
        name = AFTER_THE_NAME.sub("", uri)
        contents = _read(uri) if uri.lower().endswith(".xml") else None
        video = _video_named(name, names, uri)
        if not video and contents and contents.video_name:
            video = _video_named(contents.video_name, names, uri)
        if not video and not skip_unknown:
            raise names.unknown(LabelRow(uri, PurePosixPath(name).name, ""), 0)
        if not video:
            unknown += 1
        elif read_from.setdefault(video, uri) != uri:
            raise InputError(f"{uri} and {read_from[video]} are both tracks of {video.path}")
        elif video.problem:
            notes.append(f"Left out: {video.path}: {video.problem}")
        else:
            yield video, uri, contents or _read(uri)
    if unknown:
        notes.append(f"Left out: {wording.count(unknown, 'file')} of videos that the store lacks.")
    if others := len(videos) - len(read_from):
        notes.append(f"Left out: {wording.count(others, 'video')} with no true tracks.")


def _files_in(location: str) -> list[str]:
    storage = storage_for(location)
    uri = storage.resolve(location)
    if storage.stat(uri):
        if not uri.lower().endswith(SUFFIXES):
            raise InputError(
                f"{location}: tracks are a MOT .txt file, a CVAT .xml file, or a folder of them"
            )
        return [uri]
    if not storage.children(uri):
        raise InputError(f"{location}: no such file or folder of tracks")
    files = []
    for file in storage.walk(uri, lambda _: True, False):
        if isinstance(file, Unlisted):
            raise InputError(f"{file.uri}: {file.cause}")
        if file.uri.lower().endswith(SUFFIXES) and not NOT_TRACKS.search(file.uri):
            files.append(file.uri)
    if not files:
        raise InputError(f"{location}: holds no NAME.txt, NAME/gt/gt.txt or NAME.xml")
    return sorted(files)


def _video_named(name: str, names: VideoNames, origin: str) -> VideoRef | None:
    """The video whose path ends most like this one."""
    steps = name.replace("\\", "/").split("/")
    for first in range(len(steps)):
        tail = "/".join(steps[first:])
        for entry in (LabelRow(origin, tail, ""), LabelRow(origin, f"{tail}/{PICTURES}", "")):
            if found := names.matches(entry):
                return names.choose(entry, found, ())
    return None


def _read(uri: str) -> TrackAnnotations:
    text = read_text(uri, "tracks")
    if uri.lower().endswith(".xml"):
        return read_cvat(text, uri)
    beside, class_names = re.sub(r"[^/]*$", "labels.txt", uri, count=1), []
    if storage_for(beside).stat(beside):
        class_names = [line.strip() for line in read_text(beside, "classes").strip().splitlines()]
    return read_mot(text, uri, class_names)
