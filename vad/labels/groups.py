"""Finds the videos that are too alike to be put in different splits."""

from collections import defaultdict
from collections.abc import Sequence

from vad.labels.records import LabelledVideo

Group = list[LabelledVideo]


def linked_groups(videos: Sequence[LabelledVideo]) -> list[Group]:
    """The videos, joined into groups by a shared `group` label or by identical content."""
    parents: dict[tuple[str, str], tuple[str, str]] = {}

    def root(node: tuple[str, str]) -> tuple[str, str]:
        while (parent := parents.setdefault(node, node)) != node:
            parents[node] = node = parents[parent]
        return node

    for video in videos:
        if video.group:
            parents[root(("content", video.video.content))] = root(("group", video.group))
    groups = defaultdict(list)
    for video in videos:
        groups[root(("content", video.video.content))].append(video)
    return list(groups.values())


def group_numbers(videos: Sequence[LabelledVideo]) -> dict[str, int]:
    """By video id, the index of the video's group in `linked_groups`."""
    groups = enumerate(linked_groups(videos))
    return {video.video.video_id: number for number, group in groups for video in group}
