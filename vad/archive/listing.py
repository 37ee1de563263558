"""Finds the videos of a source: a file, a folder, a glob or an S3 prefix."""

import re
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import compress
from urllib.parse import unquote

from vad import wording
from vad.archive.formats import VIDEO_SIGNATURE, is_packed, is_video_by_name
from vad.archive.layouts import top_of_layout
from vad.errors import InputError, VadError
from vad.fs import storage_for
from vad.fs.base import FileInfo, Unlisted
from vad.fs.image_folder import NUMBERED, ImageFolder
from vad.fs.source_file import PEEK_BLOCK_BYTES, SourceFile

# What operating systems and file servers leave among the footage; some of it is named .mp4.
SYSTEM_FILE = re.compile(
    r"\._.*|\.DS_Store|Thumbs\.db|desktop\.ini|@eaDir|\$RECYCLE\.BIN|[#@]recycle|#snapshot"
    r"|\.Trash.*|\.@__thumb|\.AppleDouble|__MACOSX|\.Spotlight-V100|\.fseventsd|lost\+found"
    r"|System Volume Information",
    re.IGNORECASE,
)
MASKS = re.compile(r".*[_-]gt", re.IGNORECASE)  # The UCSD data set's folders of masks.
WILDCARD = re.compile(r"[*?[]")


@dataclass(frozen=True)
class SourceVideo:
    file: FileInfo
    path: str  # Relative to the listing's root.


@dataclass
class Listing:
    """The files that were found in a source."""

    folder: str  # The folder that was listed.
    root: str  # What paths are relative to: `folder`, or the one above its date folders.
    videos: list[SourceVideo] = field(default_factory=list)
    not_video: list[str] = field(default_factory=list)
    unlisted: list[Unlisted] = field(default_factory=list)  # What could not be read.
    skipped_folders: set[str] = field(default_factory=set)  # Date folders that were skipped.
    unsettled: list[str] = field(default_factory=list)  # Videos that may still be growing.

    def set_aside_recent(self, quiet_s: float) -> None:
        """Move the videos that were modified in the last `quiet_s` seconds to `unsettled`."""
        now, videos = time.time(), self.videos
        # A time far in the future comes from a wrong clock, and must not keep a file waiting.
        is_fresh = [abs(now - (video.file.modified or 0.0)) < quiet_s for video in videos]
        self.unsettled = [video.path for video in compress(videos, is_fresh)]
        self.videos = [video for video, fresh in zip(videos, is_fresh, strict=True) if not fresh]


def list_source(
    source: str, store: str | None = None, is_wanted: Callable[[str], bool] | None = None
) -> Listing:
    """List a source, leaving out the store and the folders that `is_wanted` rejects."""
    storage = storage_for(source)
    uri = storage.resolve(source)
    if file := storage.stat(uri):
        folder = uri.rpartition("/")[0]
        root = top_of_layout(folder)
        return Listing(folder, root, [SourceVideo(file, within(root, uri))])
    folder, pattern = (uri, None) if storage.children(uri) else _split_glob(uri)
    listing = Listing(folder, top_of_layout(folder))

    def enter(subfolder: str) -> bool:
        if subfolder == store or _is_system_file(subfolder):
            return False
        if is_wanted and not is_wanted(within(listing.root, subfolder)):
            listing.skipped_folders.add(subfolder)
        return subfolder not in listing.skipped_folders

    def is_asked_for(uri: str) -> bool:
        return pattern is None or _matches(within(folder, uri).split("/"), pattern)

    pictures: dict[str, list[FileInfo]] = defaultdict(list)
    for found in storage.walk(folder, enter, by_folder=bool(is_wanted)) if folder else ():
        if found.uri == folder or _is_system_file(found.uri):
            continue
        parent, _, name = found.uri.rpartition("/")
        if isinstance(found, Unlisted):
            if is_video_by_name(found.uri) is not False:
                listing.unlisted.append(found)
        elif NUMBERED.fullmatch(name):
            pictures[parent].append(found)
        elif is_asked_for(found.uri):
            _classify(listing, found, within(listing.root, found.uri))
    _classify_images(listing, pictures, is_asked_for)
    if not listing.videos and not listing.skipped_folders:
        others = f"no videos among its {wording.count(len(listing.not_video), 'file')}"
        if any(map(is_packed, listing.not_video)):
            others += "; unpack any archives first"
        absent = "no such file or folder, or it is empty"
        raise InputError(f"{source}: {others if listing.not_video else absent}")
    listing.videos.sort(key=lambda video: natural_order(video.path))
    listing.not_video.sort()
    return listing


def _is_system_file(uri: str) -> bool:
    return bool(SYSTEM_FILE.fullmatch(uri.rpartition("/")[2]))


def natural_order(path: str) -> tuple[list[str | int], str]:
    """Return a sort key under which part2 comes before part10."""
    pieces = re.split(r"([0-9]{1,100})", path.casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], path


def _classify(listing: Listing, file: FileInfo, path: str) -> None:
    """Add a file to the listing's videos, to its other files, or to those it cannot read."""
    if (is_video := is_video_by_name(path)) is None:
        try:
            with SourceFile(file, PEEK_BLOCK_BYTES) as stream:
                is_video = bool(VIDEO_SIGNATURE.match(stream.read(512)))
        except VadError as error:
            listing.unlisted.append(Unlisted(file.uri, str(error).removeprefix(f"{file.uri}: ")))
            return
    if is_video:
        listing.videos.append(SourceVideo(file, path))
    else:
        listing.not_video.append(path)


def _classify_images(
    listing: Listing, pictures: dict[str, list[FileInfo]], is_asked_for: Callable[[str], bool]
) -> None:
    """Add each folder of numbered images as a video.

    Numbered images that lie beside videos are only their thumbnails.
    """
    has_videos = {video.file.uri.rpartition("/")[0] for video in listing.videos}
    for folder, files in pictures.items():
        if not (asked_for := [file for file in files if is_asked_for(file.uri)]):
            continue
        path = within(listing.root, folder) or readable(folder).rpartition("/")[2]
        if folder not in has_videos and (run := ImageFolder.among(folder, files)):
            asked_for = list(set(asked_for) - set(run.pictures.values()))
            if MASKS.fullmatch(path):
                listing.not_video.append(path)
            else:
                listing.videos.append(SourceVideo(run.info, path))
        listing.not_video += [within(listing.root, file.uri) for file in asked_for]


def _split_glob(uri: str) -> tuple[str, list[str] | None]:
    """Split a glob into the folder before its first wildcard, and the parts from there on."""
    parts = uri.split("/")
    first = next((index for index, part in enumerate(parts) if WILDCARD.search(part)), None)
    return (uri, None) if first is None else ("/".join(parts[:first]), parts[first:])


def _matches(parts: list[str], pattern: list[str]) -> bool:
    """Whether the pattern matches the path or one of its folders."""
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or _matches(parts[1:], pattern)
    return fnmatchcase(parts[0].lower(), pattern[0].lower()) and _matches(parts[1:], pattern[1:])


def within(root: str, uri: str) -> str:
    """Return the path of `uri` relative to `root`."""
    return readable(uri).removeprefix(readable(root)).lstrip("/")


def readable(uri: str) -> str:
    """Return a file:// URI as a plain path, and any other URI unchanged."""
    if uri.startswith("file://"):
        return unquote(uri.removeprefix("file://"), errors="backslashreplace")
    return uri
