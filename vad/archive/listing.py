"""Finds the videos of a source: a file, a folder, a glob or an S3 prefix."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from urllib.parse import unquote

from vad.errors import InputError, VadError
from vad.storage import storage_for
from vad.storage.base import FileInfo, Unlisted
from vad.storage.source_file import PEEK_BLOCK_BYTES, SourceFile

VIDEO_EXTENSIONS = """
    .264 .265 .3gp .asf .avc .avi .dav .f4v .flv .h264 .h265 .hevc .ifv .m2ts .m2v .m4v .mjpeg
    .mjpg .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ps .ts .vob .webm .wmv
""".split()  # noqa: SIM905
# These hold video too. If FFmpeg cannot read one, it must be reported and not passed over.
RECORDER_EXTENSIONS = """
    .3r .600 .arv .avd .box .bvr .cme .cva .dar .drv .dv4 .dv5 .dvr .g64 .g64x .h3r .irf .n3r
    .nvf .nvr .psf .re4 .rms .sec .ssf .ubv .v264 .vse .xpa
""".split()  # noqa: SIM905
OTHER_EXTENSIONS = """
    .aac .bmp .csv .db .dll .doc .docx .exe .gif .heic .htm .html .idx .ini .jpeg .jpg .json .log
    .m3u .m3u8 .m4a .md .mp3 .parquet .pdf .png .py .smi .srt .tif .tiff .txt .wav .webp .xls .xlsx
    .xml .yaml .zip
""".split()  # noqa: SIM905
VIDEO_OPENING = re.compile(
    rb"....ftyp|\x1aE\xdf\xa3|RIFF....AVI |DHAV|IMKH|HXV[ST]|FLV\x01|0&\xb2u"
    rb"|\0\0\x01\xba|\0\0\0\x01[\x67\x27\x40\x09]|G.{187}G.{187}G",
    re.DOTALL,
)
WILDCARD = re.compile(r"[*?[]")


@dataclass(frozen=True)
class SourceVideo:
    file: FileInfo
    path: str  # Within the source.


@dataclass
class Listing:
    root: str
    videos: list[SourceVideo] = field(default_factory=list)
    not_video: list[str] = field(default_factory=list)
    unlisted: list[Unlisted] = field(default_factory=list)

    @property
    def name(self) -> str:
        return _readable(self.root).rstrip("/").rpartition("/")[2] or "root"


def list_source(source: str, store: str | None = None) -> Listing:
    """List a source, leaving out the store if that lies inside it."""
    storage = storage_for(source)
    uri = storage.resolve(source)
    if file := storage.stat(uri):
        root = uri.rpartition("/")[0]
        return Listing(root, [SourceVideo(file, _within(root, uri))])
    root, pattern = (uri, None) if storage.children(uri) else _split_glob(uri)
    listing = Listing(root)
    for found in storage.walk(root, lambda folder: folder != store) if root else ():
        path = _within(root, found.uri)
        if isinstance(found, Unlisted):
            if found.uri != root:
                listing.unlisted.append(found)
        elif pattern is None or _matches(path.split("/"), pattern):
            _sort_in(listing, found, path)
    if not listing.videos:
        others = f"none of its {len(listing.not_video)} files is a video"
        absent = "no such file or folder, or it is empty"
        raise InputError(f"{source}: {others if listing.not_video else absent}")
    listing.videos.sort(key=lambda video: natural_order(video.path))
    listing.not_video.sort()
    return listing


def natural_order(path: str) -> tuple[list[str | int], str]:
    """A sort key under which part2 comes before part10."""
    pieces = re.split(r"([0-9]{1,100})", path.casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], path


def _sort_in(listing: Listing, file: FileInfo, path: str) -> None:
    extension = PurePosixPath(path).suffix.lower()
    is_video = extension in VIDEO_EXTENSIONS or extension in RECORDER_EXTENSIONS
    if not is_video and extension not in OTHER_EXTENSIONS:
        try:
            with SourceFile(file, PEEK_BLOCK_BYTES) as stream:
                is_video = bool(VIDEO_OPENING.match(stream.read(512)))
        except VadError as error:
            listing.unlisted.append(Unlisted(file.uri, str(error).removeprefix(f"{file.uri}: ")))
            return
    if is_video:
        listing.videos.append(SourceVideo(file, path))
    else:
        listing.not_video.append(path)


def _split_glob(uri: str) -> tuple[str, list[str] | None]:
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


def _within(root: str, uri: str) -> str:
    return _readable(uri).removeprefix(_readable(root)).lstrip("/")


def _readable(uri: str) -> str:
    if uri.startswith("file://"):
        return unquote(uri.removeprefix("file://"), errors="backslashreplace")
    return uri
