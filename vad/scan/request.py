"""What a user asked one run to do."""

from collections.abc import Callable
from dataclasses import dataclass

from vad.archive.cameras_file import CamerasFile
from vad.archive.listing import Listing
from vad.archive.selection import Selection


@dataclass(frozen=True)
class Request:
    listing: Listing | None  # None to work from the store alone.
    selection: Selection
    cameras: CamerasFile
    new_cameras_text: bytes | None = None  # To be kept in the store.
    scores: bool = True  # False to stop after decoding.
    only_encodes: bool = False  # To stop before scoring, for a model that is yet to be trained.
    fps: float | None = None
    retry_unreadable: bool = False
    rescore: bool = False
    cpus: int | None = None
    gpus: int | None = None
    settle_s: float = 0.0
    upgrades: bool = False
    listed_in_s: float = 0.0
    list_again: Callable[[], Listing] | None = None  # After a wait.
    only: frozenset[str] | None = None  # Video ids, to narrow the selection further.

    @property
    def makes_results(self) -> bool:
        """Whether the camera stages run, and so make timelines and events."""
        return self.scores and not self.only_encodes

    def covers(self, video_id: str) -> bool:
        return self.only is None or video_id in self.only
