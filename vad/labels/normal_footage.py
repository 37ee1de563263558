"""The labels of a recipe that learns only what is normal."""

from collections.abc import Collection, Sequence

from vad import wording
from vad.detectors.base import NORMAL
from vad.errors import InputError
from vad.labels.folders import MOST_NAMED
from vad.labels.records import LabelledVideo, Labels, VideoRef
from vad.labels.spelling import SPLITS, canonical, is_normal


def in_normal_folders(videos: Sequence[VideoRef], named: Collection[str]) -> Labels:
    """Label as normal the videos under the `named` folders, which may lie above the source.

    With no names, the folder is one called normal or else, as in UCSD's layout, train.
    """

    def folders(video: VideoRef) -> list[str]:
        return (video.uri if named else video.path).split("/")[:-1]

    def split(video: VideoRef) -> str | None:
        return next(
            filter(None, (SPLITS.get(canonical(name)) for name in video.path.split("/"))), None
        )

    chosen = [v for v in videos if any(is_normal(folder, named) for folder in folders(v))]
    if not named:
        chosen = [video for video in chosen if split(video) != "test"] or [
            video
            for video in videos
            if SPLITS.get(canonical("".join(folders(video)[-1:]))) == "train"
        ]
    for name in named:
        if not any(is_normal(folder, [name]) for video in chosen for folder in folders(video)):
            chosen = []
    if not chosen:
        names = sorted({name for video in videos for name in video.uri.split("/")[-3:-1]})
        raise InputError(
            f"no folder is called {' and '.join(named) or 'normal or train'}; there are "
            f"{', '.join(names[:MOST_NAMED])}. Name those that hold only normal footage with "
            "--normal, or give --labels"
        )
    notes = [f"Left out: {video.path}: {video.problem}" for video in chosen if video.problem]
    if others := len(videos) - len(chosen):
        notes.append(f"Left out: {wording.count(others, 'video')} outside the normal folders.")
    usable = [LabelledVideo(video, NORMAL) for video in chosen if not video.problem]
    return Labels("the normal folders", sorted(usable, key=lambda v: v.video.path), notes)
