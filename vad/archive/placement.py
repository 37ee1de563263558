"""A video's place: its camera and wall-clock time, and the metadata that they come from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Annotated

import numpy as np
from pydantic import Field

from vad.archive.zones import Zone
from vad.options import digest

IN_REPEATED_HOUR = (
    "it starts in the hour that repeats when clocks go back, and may be an hour later"
)
STREAM_SLACK_S = 3.0  # A camera's two streams start on different keyframes, up to this far apart.


@dataclass(frozen=True)
class LiveSegment:
    """The camera and start of a segment that `vad watch` recorded. Its path is not parsed."""

    camera: str
    start: datetime


@dataclass(frozen=True)
class VideoMetadata:
    """Everything about one video that bears on its camera and time."""

    path: str
    source: str  # The source's name, which is the camera's name if the path gives none.
    former_camera: str | None = None  # Its name before a scan of a parent folder lengthened it.
    modified: float | None = None  # The file's modification time, in Unix time.
    stream_clock: datetime | None = None  # The recorder's local time, from inside the stream.
    created: datetime | None = None  # The container's creation tag.
    duration_s: float | None = None
    jumps: Sequence[tuple[float, float]] = ()  # Where its clock jumps and by how much, in seconds.
    first_view: str | None = None  # The view signature of its first frame.
    last_view: str | None = None
    live: LiveSegment | None = None
    generation: int = 0  # Rises each time that other footage takes its camera's file names.
    is_replaced: bool = False  # Other footage has overwritten its file.
    kept_start: float | None = None  # The start that the cameras file gave it before that.


@dataclass(frozen=True)
class Place:
    """A video's camera, wall-clock time and zones, as the ledger stores them."""

    camera: str
    found_as: str  # The camera's name in the paths, before the cameras file renamed it.
    # (offset in the file, Unix time): one for the start, and one after each pause.
    anchors: list[tuple[float, float]] = field(default_factory=list)
    time_source: str | None = None
    day: date | None = None  # In the store's zone. It may be known when the time is not.
    is_sub_stream: bool = False
    # A warning that its time may be wrong, or of why it has none.
    time_warning: Annotated[str | None, Field(alias="doubt")] = None
    timezone: str = "UTC"  # The time zone of the camera's own clock.
    zones: tuple[Zone, ...] = ()

    @property
    def zones_key(self) -> str | None:
        """A digest that changes whenever the zones would give other scores."""
        if not self.zones:
            return None
        # The repr holds the class and field names of Zone and Hours, so those must not change.
        rules = [(z.name, z.objects, z.dwell_s, z.line) for z in self.zones if z.needs_objects]
        return digest(repr(self.zones), self.timezone, *rules, length=8)

    @property
    def start(self) -> float | None:
        """The Unix time of the first frame, or None if it is unknown."""
        return self.anchors[0][1] if self.anchors else None

    @property
    def may_be_later_s(self) -> float:
        """How much later than its anchors the video may really be."""
        return 3600.0 if self.time_warning == IN_REPEATED_HOUR else 0.0

    def time_at(self, offset_s: float) -> float:
        """Return the Unix time at an offset in the file. The video must have a start."""
        at, unix = max(anchor for anchor in self.anchors if anchor[0] <= max(0, offset_s))
        return unix + offset_s - at

    def instant_at(self, offset_s: float) -> datetime | None:
        """Return the time in UTC at an offset in the file, or None if the video is undated."""
        return datetime.fromtimestamp(self.time_at(offset_s), UTC) if self.anchors else None

    def times_at(self, offsets_s: np.ndarray) -> np.ndarray:
        """Return the Unix time at each offset in the file. The video must have a start."""
        at, unix = np.array(self.anchors).T
        latest = np.searchsorted(at, offsets_s, side="right") - 1
        return unix[latest] + offsets_s - at[latest]
