"""Labels from the folders that videos lie in."""

import re
from collections.abc import Collection, Sequence

from vad.errors import InputError
from vad.labels.records import LabelRow, Split, VideoRef
from vad.labels.spelling import SPLITS, canonical, is_normal

PART_OF_A_DOWNLOAD = re.compile(r"anomalyvideos(part\d+)?")
MOST_NAMED = 8


class NoClassFolders(InputError):
    """No labels were given, and no folder is the normal class."""


def read_folders(
    videos: Sequence[VideoRef], normal: Collection[str]
) -> list[tuple[LabelRow, VideoRef]]:
    """A label for each video that lies in a class folder.

    The class folders are those at the depth of the normal one. A folder called train, validation
    or test gives the split.
    """
    parsed = [_class_folders(video.path) for video in videos]
    depths = [
        d for folders, _ in parsed for d, name in enumerate(folders) if is_normal(name, normal)
    ]
    if not depths:
        names = sorted({name for folders, _ in parsed for name in folders})[:MOST_NAMED]
        found = f"its folders are {', '.join(names)}" if names else "it has no folders"
        raise NoClassFolders(
            f"no folder of the footage is the normal class; {found}. "
            "Name it with --normal, or give --labels"
        )
    depth = min(depths)
    pairs = []
    for video, (folders, split) in zip(videos, parsed, strict=True):
        if len(folders) <= depth:
            continue
        deeper = [name for name in folders[depth:] if is_normal(name, normal) and name != "0"]
        if deeper and not is_normal(folders[depth], normal):
            raise InputError(
                f"{video.path}: its class could be {folders[depth]} or {deeper[0]}; "
                "give --labels, or name the normal class with --normal"
            )
        pairs.append((LabelRow(video.path, video.path, folders[depth], split=split), video))
    return pairs


def _class_folders(path: str) -> tuple[list[str], Split | None]:
    """The folders of a path that may name a class, and the split that any other names."""
    folders = path.split("/")[:-1]
    split = next((SPLITS[canonical(name)] for name in folders if canonical(name) in SPLITS), None)
    names = [name for name in folders if canonical(name) not in SPLITS]
    # UCF-Crime unpacks its classes one level deeper than its normal videos.
    inner = [name for name in names[:-1] if not PART_OF_A_DOWNLOAD.fullmatch(canonical(name))]
    return inner + names[-1:], split
