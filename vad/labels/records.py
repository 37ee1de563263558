"""Labels as they were written, and as they are once matched to videos."""

from dataclasses import dataclass, field
from typing import Literal

from vad.detectors.base import NORMAL
from vad.motion.grid import Box

Split = Literal["train", "validation", "test"]
Interval = tuple[float, float]  # A start and an end.


@dataclass(frozen=True)
class VideoRef:
    """What labels need to know of a stored video."""

    video_id: str
    path: str
    uri: str
    content: str  # The same for identical files.
    duration_s: float = 0.0
    fps: float = 0.0
    problem: str | None = None  # Why it cannot be used.
    size: tuple[int, int] | None = None  # The width and height of its upright picture.

    @property
    def frame_count(self) -> int:
        """Its length in frames, counting any that are missing."""
        return round(self.duration_s * self.fps)


@dataclass(frozen=True)
class LabelRow:
    """One line of a labels file."""

    where: str  # The file and row, for messages.
    name: str  # The video's name, as it was typed.
    label: str
    times: Interval | None = None
    in_frames: bool = False  # The times are frame numbers from 1, with both ends included.
    group: str | None = None
    split: Split | None = None
    is_loosely_named: bool = False  # Its folder may be called something else on disk.


@dataclass(frozen=True, order=True)
class LabelledSpan:
    """A labelled part of a video."""

    start_s: float
    end_s: float
    label: str


@dataclass(frozen=True)
class LabelledVideo:
    """A video with its label.

    With no spans, the label applies to the whole video. An incident video is normal outside its
    spans. A normal video that has spans is known to be normal only within them.
    """

    video: VideoRef
    label: str
    spans: tuple[LabelledSpan, ...] = ()
    group: str | None = None
    split: Split | None = None

    @property
    def is_incident(self) -> bool:
        return self.label != NORMAL

    @property
    def incident_spans(self) -> tuple[LabelledSpan, ...]:
        whole = (LabelledSpan(0.0, self.video.duration_s, self.label),)
        return (self.spans or whole) if self.is_incident else ()

    @property
    def normal_intervals(self) -> list[Interval]:
        if self.spans and not self.is_incident:
            return [(span.start_s, span.end_s) for span in self.spans]
        intervals, start_s = [], 0.0
        for span in self.incident_spans:
            intervals.append((start_s, span.start_s))
            start_s = max(start_s, span.end_s)
        intervals.append((start_s, self.video.duration_s))
        return [(start_s, end_s) for start_s, end_s in intervals if start_s < end_s]


@dataclass(frozen=True)
class Labels:
    origin: str
    videos: list[LabelledVideo]
    notes: list[str] = field(default_factory=list)  # All that was left out, and why.

    @property
    def classes(self) -> list[str]:
        """The names of the classes, with the normal one first."""
        incidents = {span.label for video in self.videos for span in video.incident_spans}
        return [NORMAL, *sorted(incidents)]


@dataclass(frozen=True, slots=True)
class TrackRow:
    """One object's true box in one frame, as a file of tracks gives it."""

    where: str  # The file and row, for messages.
    frame: int  # From 0.
    track_id: str
    box: Box  # In pixels, or in shares of the picture.
    class_name: str | None  # As the file calls it. None if the file names no classes.
    is_ignored: bool


@dataclass(frozen=True)
class TrackAnnotations:
    """The contents of a MOT or CVAT file."""

    rows: list[TrackRow]
    class_names: tuple[str, ...] = ()  # Those that were looked for, even if none was seen.
    frames: range | None = None  # Those that were annotated, from 0, if the file says.
    size: tuple[float, float] | None = None  # Of the picture that the boxes were drawn on.
    video_name: str | None = None
