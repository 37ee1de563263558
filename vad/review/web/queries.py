"""The arguments of each request that the page makes. Footage is named by id, never by path."""

from typing import Annotated, Literal

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, Json, StringConstraints

from vad.events.merge import Span
from vad.motion.grid import Box
from vad.store.verdicts import Decision, Subject
from vad.video.limits import MAX_DURATION_S

Offset = Annotated[float, Field(ge=0, le=MAX_DURATION_S)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=100)]
Corners = list[tuple[float, float]]


class PageQuery(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class FilterQuery(PageQuery):
    results: str | None = None  # The recipe or model whose events to show.
    camera: str | None = None
    since: str | None = None
    until: str | None = None
    label: str | None = None
    min_score: Annotated[float, Field(ge=0, le=1)] = 0.0
    verdict: Literal["real", "false", "unmarked", "not-false"] | None = None


class EventsQuery(FilterQuery):
    offset: Annotated[int, Field(ge=0)] = 0


class MomentQuery(PageQuery):
    """A time on a camera timeline."""

    timeline: str  # Its id.
    at: float
    around: bool = False  # Whether the moment is centred on that time, or starts at it.


class FrameQuery(PageQuery):
    """An offset in a video."""

    video_id: str
    time_s: Offset = 0.0
    side: Annotated[int, Field(ge=16, le=4096)] = 640  # The image's longest side, in pixels.


class ThumbnailQuery(FrameQuery):
    box: Json[Box | None] = None
    track_id: str = ""  # With one, the picture is that track's best crop.


class ChangeQuery(FrameQuery):
    """One of the two pictures of the change whose peak is at that offset."""

    zone: str
    name: Literal["before", "after"]


class WindowQuery(PageQuery):
    """A range of time on the camera timeline that holds a video."""

    video_id: str
    since: float
    until: float
    results: str | None = None


class PlayQuery(PageQuery):
    video_id: str
    start_s: Offset
    end_s: Offset


class ShownItem(PageQuery):
    """A review item as the page showed it. A live event may have grown since."""

    spans: Annotated[list[Span], Field(min_length=1)]
    video_id: str
    peak_s: Offset
    event_id: str | None = None
    score: float | None = None
    label: str | None = None
    reason: str = ""
    box: Box | None = None
    kind: str | None = None
    zone: str | None = None
    objects: list[str] = []
    subject: Subject | None = None
    description: str | None = None


class VerdictQuery(PageQuery):
    seen: ShownItem
    decision: Decision | None
    label: Name = ""
    note: Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)] = ""


class SearchQuery(FilterQuery):
    text: str = ""
    object: str = ""
    picture: Base64Bytes | None = None
    like: ShownItem | None = None


class MovementQuery(FilterQuery):
    video_id: str
    polygon: Corners


class ZoneQuery(PageQuery):
    video_id: str
    name: Name
    polygon: Corners | None = None  # None removes the zone.
    use: Literal["watch", "ignore"] | None = None
    alert: str = ""
