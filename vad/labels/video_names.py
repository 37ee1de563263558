"""Finds the video that a label names, by any unambiguous tail of its path."""

import difflib
import unicodedata
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from vad.archive.formats import is_video_by_name
from vad.errors import InputError
from vad.labels.records import LabelRow, VideoRef

MOST_COMPARED = 5000


class VideoNames:
    def __init__(self, videos: Sequence[VideoRef]) -> None:
        self._videos = videos
        self._by_tail: dict[str, list[VideoRef]] = defaultdict(list)
        self._by_path: dict[str, list[VideoRef]] = defaultdict(list)
        for video in videos:
            tails = {*_tails(video.uri), *_tails(video.path)}
            suffix = PurePosixPath(video.path).suffix.casefold()
            for tail in tails | {tail.removesuffix(suffix) for tail in tails}:
                self._by_tail[tail].append(video)
            self._by_path[_tails(video.path)[0]].append(video)

    def matches(self, entry: LabelRow) -> list[VideoRef]:
        """Every video that the row's name could mean."""
        if found := self._named(entry):
            return found
        # Imported features and folders of pictures may lack the video's extension.
        stem = entry.name.removesuffix(PurePosixPath(entry.name).suffix)
        bare = self._named(replace(entry, name=stem)) if is_video_by_name(entry.name) else []
        return [video for video in bare if not is_video_by_name(video.path)]

    def _named(self, entry: LabelRow) -> list[VideoRef]:
        tails = _tails(entry.name) or [""]
        if found := self._by_path.get(tails[0]) or self._by_tail.get(tails[0]):
            typed = entry.name.replace("\\", "/")
            return [video for video in found if f"/{video.uri}".endswith(f"/{typed}")] or found
        # The path may be from another machine, so drop its leading folders. Keep one, since every
        # camera may have a 001.mp4.
        for tail in tails[1:-1]:
            if tail in self._by_path:
                return self._by_path[tail]
        return self._by_tail.get(tails[-1], []) if entry.is_loosely_named else []

    def choose(self, entry: LabelRow, found: list[VideoRef], listed: Container[str]) -> VideoRef:
        """The one of several matches that the row means. Raise InputError if that is unclear.

        Copies of one file count as one video. `listed` has the ids that other rows name clearly.
        """
        known = [video for video in found if video.video_id in listed]
        are_copies = len({video.content for video in found}) == 1
        if are_copies or (entry.is_loosely_named and len(known) == 1):
            return (known or found)[0]
        raise InputError(
            f"{entry.where}: {entry.name!r} could be {found[0].path} or {found[1].path}; "
            "give more of its path"
        )

    def unknown(self, entry: LabelRow, others: int) -> InputError:
        """The error for a row that matches no video, with a suggestion."""
        depth = len(_tails(entry.name)) or 1
        tails = ["/".join(video.path.split("/")[-depth:]) for video in self._videos[:MOST_COMPARED]]
        close = [
            video.path for video in self._by_tail.get([*_tails(entry.name), ""][depth - 1], [])
        ]
        close = close or difflib.get_close_matches(entry.name[:300], tails, n=1, cutoff=0.8)
        example = f"its paths look like {self._videos[0].path!r}."
        hint = f"did you mean {close[0]!r}?" if close else example
        more = f" {others:,} more are unknown;" if others else ""
        return InputError(
            f"{entry.where}: the store has no video named '{entry.name[:300]}'; {hint}"
            f"{more} --skip-unknown leaves such labels out"
        )


def _tails(path: str) -> list[str]:
    """Every ending of a path in whole folders, in lower case and with the longest first."""
    text = unicodedata.normalize("NFC", path).casefold().replace("\\", "/").replace("\xa0", " ")
    steps = [step for step in text.split("/") if step not in ("", ".", "..")][-32:]
    return ["/".join(steps[first:]) for first in range(len(steps))]
