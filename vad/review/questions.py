"""What the page may ask. Footage is named by video id alone, never by path."""

from typing import Annotated, Literal

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, Json, StringConstraints

from vad.events.merge import Span
from vad.motion.grid import Box
from vad.store.verdicts import Decision
from vad.video.limits import MAX_DURATION_S

Offset = Annotated[float, Field(ge=0, le=MAX_DURATION_S)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=100)]
Corners = list[tuple[float, float]]


class Question(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Filters(Question):
    results: str | None = None
    camera: str | None = None
    since: str | None = None
    until: str | None = None
    label: str | None = None
    min_score: Annotated[float, Field(ge=0, le=1)] = 0.0
    verdict: Literal["real", "false", "unmarked", "not-false"] | None = None


class Listing(Filters):
    offset: Annotated[int, Field(ge=0)] = 0


class Moment(Question):
    reel: str
    at: float
    around: bool = False  # Otherwise it starts then.


class Place(Question):
    video_id: str
    time_s: Offset = 0.0
    side: Annotated[int, Field(ge=16, le=4096)] = 640


class Thumbnail(Place):
    box: Json[Box | None] = None


class Window(Question):
    video_id: str
    since: float
    until: float
    results: str | None = None


class Play(Question):
    video_id: str
    start_s: Offset
    end_s: Offset


class Seen(Question):
    """As the page showed it: a live event may have grown since."""

    spans: Annotated[list[Span], Field(min_length=1)]
    video_id: str
    peak_s: Offset
    event_id: str | None = None
    score: float | None = None
    label: str | None = None
    reason: str = ""
    box: Box | None = None


class Mark(Question):
    seen: Seen
    decision: Decision | None
    label: Name = ""
    note: Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)] = ""


class Search(Filters):
    text: str = ""
    picture: Base64Bytes | None = None
    like: Seen | None = None


class Movement(Filters):
    video_id: str
    polygon: Corners


class Drawing(Question):
    video_id: str
    name: Name
    polygon: Corners | None = None  # None removes the zone.
    use: Literal["watch", "ignore"] | None = None
    alert: str = ""
