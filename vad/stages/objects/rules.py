"""Applies a camera's zones to its tracks, one video after another."""

from collections.abc import Sequence

from vad.objects.paths import TrackPath
from vad.stages.base import Tables
from vad.stages.stored_video import StoredVideo


class RuleState:
    """What the rules must remember of the tracks that run on into the camera's next file."""

    def apply(self, paths: Sequence[TrackPath], video: StoredVideo) -> Tables:
        """One video's `visits` and `crossings`."""
        return {}
