"""Draws the strips: an image for each camera of its coverage and scores over time."""

import base64
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from itertools import groupby

import numpy as np

from vad import wording
from vad.archive.selection import Selection
from vad.catalog.camera_timeline import CameraTimeline, Piece
from vad.catalog.gaps import gaps, recorded, shortest_gap_s
from vad.review.index import ReviewIndex
from vad.store.records import Scoring
from vad.threads import map_in_threads

COLUMNS, HEIGHT = 720, 20
MOST_SCORE_FILES = 1500  # With more files in view, the strips are drawn from the ledger alone.
# The colours of scores from 0 up to the threshold, and from there up to 1.
QUIET = ["#cfe3dc", "#c9dcb9", "#dcdc9a", "#efd57f"]
HIGH = ["#f59e3b", "#ec7031", "#d9402f", "#a81c25"]
UNSCORED, DAMAGED, PRUNED, UNREADABLE, GAP = "#a9bfe8", "#a78bda", "#c3c7cc", "#4c1d95", "#4b5563"
SKIPPED = "#e9e4d8"
LEGEND = {
    "quiet": QUIET[0],
    "only keyframes seen": SKIPPED,
    "near the threshold": QUIET[-1],
    "event": HIGH[0],
    "strong event": HIGH[-1],
    "gap": GAP,
    "unreadable": UNREADABLE,
    "damaged": DAMAGED,
    "not scored": UNSCORED,
    "pruned": PRUNED,
}
# Where several things fall in one column, the later of these shows.
COLOURS = [None, PRUNED, QUIET[0], SKIPPED, *QUIET[1:], UNSCORED, DAMAGED, *HIGH]
QUIET_COLOURS = np.array([COLOURS.index(colour) for colour in QUIET])
TICKS_S = [*(1, 5, 15, 30, 60, 120, 300, 900, 1800), *(3600 * n for n in (1, 2, 3, 6, 12, 24, 48))]
MOST_TICKS = 8


@dataclass(frozen=True)
class Strip:
    """The image of one camera timeline between two times."""

    timeline: str  # Its id.
    camera: str
    is_dated: bool
    since: float
    until: float
    image: str  # A data URI.
    caption: str


@dataclass(frozen=True)
class CoverageChart:
    """The selected cameras' strips, with their axis and legend."""

    strips: list[Strip]
    ticks: list[tuple[float, str]]  # The dated strips' axis: a share of the width, and a time.
    first_day: str
    legend: dict[str, str]
    is_coarse: bool  # Scores under the threshold are not shown.


class StripRenderer:
    """Draws coverage charts, and keeps the scores that it read for the next one."""

    def __init__(self, index: ReviewIndex) -> None:
        self._index = index
        self._scores = lru_cache(MOST_SCORE_FILES)(self._read_scores)

    def _read_scores(self, path: str, _version: object) -> tuple[np.ndarray, np.ndarray]:
        """The offsets and scores of a video's steps above 0. `_version` keys the cache."""
        table = self._index.store.read_columns(path, ["start_s", "score"])
        starts_s, scores = table["start_s"].to_numpy(), table["score"].fill_null(0).to_numpy()
        return starts_s[scores > 0].astype(np.float32), scores[scores > 0]

    def draw(self, recipe: str | None, selection: Selection) -> CoverageChart:
        timelines = self._index.selected_timelines(selection)
        # All cameras set the range, so that one that went silent shows as blank.
        dated = [
            p for timeline in self._index.timelines if timeline.is_dated for p in timeline.pieces
        ]
        held = [piece for piece in dated if not piece.record.is_forgotten]
        first = min((piece.starts for piece in held), default=0)
        last = max((piece.ends for piece in held), default=0)
        since = selection.since.timestamp() if selection.since else first
        until = selection.until.timestamp() if selection.until else last
        since = min(since, until - 1) if selection.until else since
        until = max(until, since + 1)
        ranges = [
            (timeline, *((since, until) if timeline.is_dated else timeline.extent))
            for timeline in timelines
            if timeline.is_dated or not selection.has_times
        ]
        is_coarse = (
            sum(len(timeline.touching(*bounds)) for timeline, *bounds in ranges) > MOST_SCORE_FILES
        )
        threshold = self._index.threshold(recipe)
        strips = [self._strip(*each, recipe, threshold, is_coarse) for each in ranges]
        zone = self._index.store.zone
        ticks = _ticks(since, until, zone) if any(strip.is_dated for strip in strips) else []
        start = datetime.fromtimestamp(since, zone)
        return CoverageChart(
            strips, ticks, f"{start:%a} {start.day} {start:%b %Y}", LEGEND, is_coarse
        )

    def _strip(
        self,
        timeline: CameraTimeline,
        since: float,
        until: float,
        recipe: str | None,
        threshold: float,
        is_coarse: bool,
    ) -> Strip:
        canvas, pieces = _Canvas(since, until, threshold), timeline.touching(since, until)
        scored = []
        for piece in pieces:
            scoring = piece.record.scorings.get(recipe or "")
            canvas.add_piece(piece, scoring)
            if scoring and scoring.settings and not is_coarse:
                scored.append((piece, scoring))

        def read(pair: tuple[Piece, Scoring]) -> tuple[np.ndarray, np.ndarray]:
            piece, scoring = pair
            with suppress(FileNotFoundError):  # A running scan is moving it.
                starts_s, scores = self._scores(scoring.path, hash(repr(scoring)))
                is_in = (starts_s >= piece.start_s) & (starts_s < piece.end_s)
                return piece.shift + starts_s[is_in].astype(float), scores[is_in]
            return np.zeros(0), np.zeros(0)

        for times, scores in map_in_threads(read, scored):
            canvas.add_scores(times, scores)
        camera_gaps = []
        if timeline.is_dated:
            records = timeline.records
            within = [span for span in recorded(records) if span[1] > since and span[0] < until]
            began = max(since, timeline.extent[0])  # Before its first file, nothing was lost.
            camera_gaps = gaps(
                [(-np.inf, began), *within, (until, np.inf)], shortest_gap_s(records)
            )
        unreadable = [piece for piece in pieces if piece.record.status == "unreadable"]
        held_s = sum(piece.ends - piece.starts for piece in timeline.footage(since, until))
        facts = [wording.duration(held_s) if held_s else "no footage"]
        # Like `vad status`, the caption does not count the time after the last file as a gap.
        closed = [gap for gap in camera_gaps if gap[0] < timeline.extent[1] - 1]
        if held_s and closed:
            facts.append(wording.count(len(closed), "gap"))
        if held_s and len(closed) < len(camera_gaps):
            facts.append("ends early")
        if unreadable:
            facts.append(f"{len(unreadable):,} unreadable")
        image = canvas.svg(camera_gaps, [(piece.starts, piece.ends) for piece in unreadable])
        uri = f"data:image/svg+xml;base64,{base64.b64encode(image.encode()).decode()}"
        return Strip(
            timeline.timeline_id,
            timeline.camera,
            timeline.is_dated,
            since,
            until,
            uri,
            ", ".join(facts),
        )


class _Canvas:
    """One strip's columns. Each holds the highest position in `COLOURS` that was painted there."""

    def __init__(self, since: float, until: float, threshold: float) -> None:
        self._since, self._columns_per_s, self._threshold = (
            since,
            COLUMNS / (until - since),
            threshold,
        )
        self._colours = np.zeros(COLUMNS, int)

    def _columns(self, starts: float, until: float, least: int = 1) -> slice:
        """The columns that a range of time covers, widened to at least `least`."""
        first, end = (
            (starts - self._since) * self._columns_per_s,
            (until - self._since) * self._columns_per_s,
        )
        if end < 0 or first > COLUMNS + 1e-6:
            return slice(0, 0)
        first = min(max(0, int(first)), COLUMNS - least)
        return slice(first, min(COLUMNS, max(first + least, int(np.ceil(end - 1e-6)))))

    def _paint(self, starts: float, until: float, colour: int, least: int = 1) -> None:
        columns = self._colours[self._columns(starts, until, least)]
        np.maximum(columns, colour, out=columns)

    def _colour_of(self, scores: np.ndarray) -> np.ndarray:
        """Each score's position in `COLOURS`."""
        # The square leaves most of the range under the threshold plain: most steps score a little.
        under = (scores / self._threshold) ** 2 * len(QUIET)
        over = (scores - self._threshold) / max(1e-6, 1 - self._threshold) * len(HIGH)
        return np.where(
            scores >= np.float32(self._threshold),
            COLOURS.index(HIGH[0]) + over.clip(0, len(HIGH) - 1),
            QUIET_COLOURS[np.nan_to_num(under).clip(0, len(QUIET) - 1).astype(int)],
        ).astype(int)

    def add_piece(self, piece: Piece, scoring: Scoring | None) -> None:
        """Paint what the ledger knows of a piece: its state, damage, skips and bursts."""
        record, shift = piece.record, piece.shift
        if record.status == "unreadable":
            return
        plain = QUIET[0] if scoring and scoring.settings else UNSCORED
        if record.is_forgotten:
            plain = PRUNED
        self._paint(piece.starts, piece.ends, COLOURS.index(plain))
        for start_s, end_s in record.reading.missing if record.reading else ():
            if piece.start_s <= start_s < piece.end_s:
                self._paint(start_s + shift, end_s + shift, COLOURS.index(DAMAGED))
        extraction = record.extractions.get(scoring.sampler or "") if scoring else None
        for start_s, end_s in extraction.skipped if extraction else ():
            since_s, until_s = max(start_s, piece.start_s), min(end_s, piece.end_s)
            if since_s < until_s:
                self._paint(since_s + shift, until_s + shift, COLOURS.index(SKIPPED))
        for burst in scoring.bursts if scoring else ():
            if piece.start_s <= burst.start_s < piece.end_s:
                self._paint(burst.start_s + shift, burst.end_s + shift, COLOURS.index(HIGH[0]))
                colour = int(self._colour_of(np.array(burst.score)))
                self._paint(burst.peak_s + shift, burst.peak_s + shift, colour, least=2)

    def add_scores(self, times: np.ndarray, scores: np.ndarray) -> None:
        """Paint the steps that start at these times."""
        colours, firsts = (
            self._colour_of(scores),
            np.floor((times - self._since) * self._columns_per_s),
        )
        # A step lasts about a second. When that is over a column, it can straddle one more.
        width = int(np.ceil(self._columns_per_s)) + 1 if self._columns_per_s > 1 else 1
        for offset in range(min(COLUMNS, width)):
            columns = firsts.astype(int) + offset
            is_in = (columns >= 0) & (columns < COLUMNS)
            np.maximum.at(self._colours, columns[is_in], colours[is_in])

    def svg(
        self, camera_gaps: list[tuple[float, float]], unreadable: list[tuple[float, float]]
    ) -> str:
        """The strip as SVG. It holds no text from the store, so nothing needs escaping."""

        def marked(spans: list[tuple[float, float]], colour: str, least: int) -> list[str | None]:
            colours = np.full(COLUMNS, None)
            for span in spans:
                colours[self._columns(*span, least)] = colour
            return list(colours)

        layers = [
            ([COLOURS[number] for number in self._colours], 0),
            (marked(camera_gaps, GAP, 2), HEIGHT - 4),
            (marked(unreadable, UNREADABLE, 4), 0),
        ]
        rectangles = []
        for colours, top in layers:
            x = 0
            for colour, run in groupby(colours):
                width = len(list(run))
                if colour:
                    size = f'width="{width}" height="{HEIGHT}"'
                    rectangles.append(f'<rect x="{x}" y="{top}" {size} fill="{colour}"/>')
                x += width
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {COLUMNS} {HEIGHT}" '
            f'preserveAspectRatio="none" shape-rendering="crispEdges">{"".join(rectangles)}</svg>'
        )


def _ticks(since: float, until: float, zone: tzinfo) -> list[tuple[float, str]]:
    """Round local times for the axis, each as a share of the width and a label."""
    least_s = (until - since) / MOST_TICKS
    every_s = next((s for s in TICKS_S if s >= least_s), np.ceil(least_s / 86_400) * 86_400)
    local = datetime.fromtimestamp(since, zone).replace(tzinfo=UTC).timestamp()
    ticks = []
    for starts in np.arange(since + -local % min(every_s, 86_400), until, every_s):
        time = datetime.fromtimestamp(round(starts), zone)
        text = f"{time:%H:%M:%S}" if every_s < 60 else f"{time:%H:%M}"
        if every_s >= 86_400 or text == "00:00":
            text = f"{time:%b %Y}" if every_s > 31 * 86_400 else f"{time.day} {time:%b}"
        ticks.append((float((starts - since) / (until - since)), text))
    return ticks
