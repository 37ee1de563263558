"""Labels from the folders that videos lie in."""

import re
from collections.abc import Collection, Sequence

from vad.errors import InputError
from vad.labels.records import Entry, Side, Video
from vad.labels.spelling import SIDES, is_normal, plain

PART_OF_A_DOWNLOAD = re.compile(r"anomalyvideos(part\d+)?")
MOST_NAMED = 8


class NoClassFolders(InputError):
    pass


def read_folders(videos: Sequence[Video], normal: Collection[str]) -> list[tuple[Entry, Video]]:
    """The classes are the folders at the depth of the normal one. A folder called train,
    validation or test gives the split."""
    steps = [_steps(video.path) for video in videos]
    depths = [
        d for folders, _ in steps for d, name in enumerate(folders) if is_normal(name, normal)
    ]
    if not depths:
        names = sorted({name for folders, _ in steps for name in folders})[:MOST_NAMED]
        found = f"its folders are {', '.join(names)}" if names else "it has no folders"
        raise NoClassFolders(
            f"no folder of the footage is the normal class; {found}. "
            "Name it with --normal, or give --labels"
        )
    depth = min(depths)
    pairs = []
    for video, (folders, side) in zip(videos, steps, strict=True):
        if len(folders) <= depth:
            continue
        deeper = [name for name in folders[depth:] if is_normal(name, normal) and name != "0"]
        if deeper and not is_normal(folders[depth], normal):
            raise InputError(
                f"{video.path}: its class could be {folders[depth]} or {deeper[0]}; "
                "give --labels, or name the normal class with --normal"
            )
        pairs.append((Entry(video.path, video.path, folders[depth], split=side), video))
    return pairs


def _steps(path: str) -> tuple[list[str], Side | None]:
    folders = path.split("/")[:-1]
    side = next((SIDES[plain(name)] for name in folders if plain(name) in SIDES), None)
    names = [name for name in folders if plain(name) not in SIDES]
    # UCF-Crime unpacks its classes one level deeper than its normal videos.
    inner = [name for name in names[:-1] if not PART_OF_A_DOWNLOAD.fullmatch(plain(name))]
    return inner + names[-1:], side
