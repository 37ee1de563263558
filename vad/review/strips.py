"""The night at a glance: a picture of each camera's coverage and scores over time."""

import base64
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from itertools import groupby

import numpy as np

from vad import wording
from vad.archive.selection import Selection
from vad.catalog.gaps import gaps, recorded, shortest_gap_s
from vad.review.library import Library
from vad.review.reels import Piece, Reel
from vad.store.records import Scoring
from vad.threads import map_in_threads

COLUMNS, HEIGHT = 720, 20
MOST_TIMELINES = 1500  # Past so many files, the strips are drawn from the ledger alone.
# From a quiet step up to the threshold, and from there to a score of 1.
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
    reel: str
    camera: str
    is_dated: bool
    since: float
    until: float
    image: str  # A data URI.
    caption: str


@dataclass(frozen=True)
class Glance:
    strips: list[Strip]
    ticks: list[tuple[float, str]]  # For the dated strips: a share of the width, and a time.
    first_day: str
    legend: dict[str, str]
    is_coarse: bool  # Scores under the threshold are not shown.


class Strips:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._scores = lru_cache(MOST_TIMELINES)(self._read_scores)

    def _read_scores(self, path: str, _version: object) -> tuple[np.ndarray, np.ndarray]:
        table = self._library.store.read_columns(path, ["start_s", "score"])
        starts_s, scores = table["start_s"].to_numpy(), table["score"].fill_null(0).to_numpy()
        return starts_s[scores > 0].astype(np.float32), scores[scores > 0]

    def draw(self, results: str | None, selection: Selection) -> Glance:
        reels = self._library.selected_reels(selection)
        # All cameras set the range, so that one that went silent shows as blank.
        held = [
            p
            for r in self._library.reels
            if r.is_dated
            for p in r.pieces
            if not p.record.is_forgotten
        ]
        first, last = min((p.at for p in held), default=0), max((p.until for p in held), default=0)
        since = selection.since.timestamp() if selection.since else first
        until = selection.until.timestamp() if selection.until else last
        since = min(since, until - 1) if selection.until else since
        until = max(until, since + 1)
        ranges = [
            (reel, *((since, until) if reel.is_dated else reel.extent))
            for reel in reels
            if reel.is_dated or not selection.has_times
        ]
        is_coarse = sum(len(reel.touching(*bounds)) for reel, *bounds in ranges) > MOST_TIMELINES
        threshold = self._library.threshold(results)
        strips = [self._strip(*its, results, threshold, is_coarse) for its in ranges]
        has_dates = any(strip.is_dated for strip in strips)
        zone = self._library.store.zone
        ticks, start = _ticks(since, until, zone) * has_dates, datetime.fromtimestamp(since, zone)
        return Glance(strips, ticks, f"{start:%a} {start.day} {start:%b %Y}", LEGEND, is_coarse)

    def _strip(
        self,
        reel: Reel,
        since: float,
        until: float,
        results: str | None,
        threshold: float,
        is_coarse: bool,
    ) -> Strip:
        canvas, pieces = _Canvas(since, until, threshold), reel.touching(since, until)
        scored = []
        for piece in pieces:
            scoring = piece.record.scorings.get(results or "")
            canvas.add_piece(piece, scoring)
            scored += [(piece, scoring)] if scoring and scoring.settings and not is_coarse else []

        def read(pair: tuple[Piece, Scoring]) -> tuple[np.ndarray, np.ndarray]:
            piece, scoring = pair
            with suppress(FileNotFoundError):  # A running scan is moving it.
                starts_s, scores = self._scores(scoring.path, hash(repr(scoring)))
                is_in = (starts_s >= piece.start_s) & (starts_s < piece.end_s)
                return piece.at - piece.start_s + starts_s[is_in].astype(float), scores[is_in]
            return np.zeros(0), np.zeros(0)

        for times, scores in map_in_threads(read, scored):
            canvas.add_scores(times, scores)
        its_gaps = []
        if reel.is_dated:
            records = [its[0].record for its in reel.by_video.values()]
            within = [span for span in recorded(records) if span[1] > since and span[0] < until]
            began = max(since, reel.extent[0])  # Before its first file, nothing was lost.
            its_gaps = gaps([(-np.inf, began), *within, (until, np.inf)], shortest_gap_s(records))
        unreadable = [piece for piece in pieces if piece.record.status == "unreadable"]
        held_s = sum(piece.until - piece.at for piece in reel.footage(since, until))
        facts = [wording.duration(held_s) if held_s else "no footage"]
        closed = [gap for gap in its_gaps if gap[0] < reel.extent[1] - 1]  # As `status` counts.
        facts += [wording.count(len(closed), "gap")] * bool(closed and held_s)
        facts += ["ends early"] * (len(closed) < len(its_gaps) and held_s > 0)
        facts += [f"{len(unreadable):,} unreadable"] * bool(unreadable)
        image = canvas.svg(its_gaps, [(piece.at, piece.until) for piece in unreadable])
        uri = f"data:image/svg+xml;base64,{base64.b64encode(image.encode()).decode()}"
        return Strip(reel.reel_id, reel.camera, reel.is_dated, since, until, uri, ", ".join(facts))


class _Canvas:
    def __init__(self, since: float, until: float, threshold: float) -> None:
        self._since, self._per_s, self._threshold = since, COLUMNS / (until - since), threshold
        self._colours = np.zeros(COLUMNS, int)

    def _columns(self, at: float, until: float, least: int = 1) -> slice:
        first, end = (at - self._since) * self._per_s, (until - self._since) * self._per_s
        if end < 0 or first > COLUMNS + 1e-6:
            return slice(0, 0)
        first = min(max(0, int(first)), COLUMNS - least)
        return slice(first, min(COLUMNS, max(first + least, int(np.ceil(end - 1e-6)))))

    def _paint(self, at: float, until: float, colour: int, least: int = 1) -> None:
        columns = self._colours[self._columns(at, until, least)]
        np.maximum(columns, colour, out=columns)

    def _colour_of(self, scores: np.ndarray) -> np.ndarray:
        """Under the threshold most of the range is left plain, as most steps score a little."""
        under = (scores / self._threshold) ** 2 * len(QUIET)
        over = (scores - self._threshold) / max(1e-6, 1 - self._threshold) * len(HIGH)
        return np.where(
            scores >= np.float32(self._threshold),
            COLOURS.index(HIGH[0]) + over.clip(0, len(HIGH) - 1),
            QUIET_COLOURS[np.nan_to_num(under).clip(0, len(QUIET) - 1).astype(int)],
        ).astype(int)

    def add_piece(self, piece: Piece, scoring: Scoring | None) -> None:
        record, shift = piece.record, piece.at - piece.start_s
        if record.status == "unreadable":
            return
        plain = (
            PRUNED
            if record.is_forgotten
            else QUIET[0]
            if scoring and scoring.settings
            else UNSCORED
        )
        self._paint(piece.at, piece.until, COLOURS.index(plain))
        for start_s, end_s in record.reading.missing if record.reading else ():
            if piece.start_s <= start_s < piece.end_s:
                self._paint(start_s + shift, end_s + shift, COLOURS.index(DAMAGED))
        its_pass = record.extractions.get(scoring.sampler or "") if scoring else None
        for start_s, end_s in its_pass.skipped if its_pass else ():
            if (since_s := max(start_s, piece.start_s)) < (until_s := min(end_s, piece.end_s)):
                self._paint(since_s + shift, until_s + shift, COLOURS.index(SKIPPED))
        for burst in scoring.bursts if scoring else ():
            if piece.start_s <= burst.start_s < piece.end_s:
                self._paint(burst.start_s + shift, burst.end_s + shift, COLOURS.index(HIGH[0]))
                colour = int(self._colour_of(np.array(burst.score)))
                self._paint(burst.peak_s + shift, burst.peak_s + shift, colour, least=2)

    def add_scores(self, times: np.ndarray, scores: np.ndarray) -> None:
        """Each is of about a second, which may be many columns."""
        colours, firsts = self._colour_of(scores), np.floor((times - self._since) * self._per_s)
        for offset in range(min(COLUMNS, int(np.ceil(self._per_s)) + (self._per_s > 1))):
            columns = firsts.astype(int) + offset
            is_in = (columns >= 0) & (columns < COLUMNS)
            np.maximum.at(self._colours, columns[is_in], colours[is_in])

    def svg(
        self, its_gaps: list[tuple[float, float]], unreadable: list[tuple[float, float]]
    ) -> str:
        """It holds numbers alone."""

        def marked(spans: list[tuple[float, float]], colour: str, least: int) -> list[str | None]:
            colours = np.full(COLUMNS, None)
            for span in spans:
                colours[self._columns(*span, least)] = colour
            return list(colours)

        layers = [
            ([COLOURS[number] for number in self._colours], 0),
            (marked(its_gaps, GAP, 2), HEIGHT - 4),
            (marked(unreadable, UNREADABLE, 4), 0),
        ]
        rectangles = []
        for colours, top in layers:
            x = 0
            for colour, run in groupby(colours):
                width = len(list(run))
                shape = (
                    f'<rect x="{x}" y="{top}" width="{width}" height="{HEIGHT}" fill="{colour}"/>'
                )
                rectangles += [shape] * bool(colour)
                x += width
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {COLUMNS} {HEIGHT}" '
            f'preserveAspectRatio="none" shape-rendering="crispEdges">{"".join(rectangles)}</svg>'
        )


def _ticks(since: float, until: float, zone: tzinfo) -> list[tuple[float, str]]:
    least_s = (until - since) / MOST_TICKS
    every_s = next((s for s in TICKS_S if s >= least_s), np.ceil(least_s / 86_400) * 86_400)
    local = datetime.fromtimestamp(since, zone).replace(tzinfo=UTC).timestamp()
    ticks = []
    for at in np.arange(since + -local % min(every_s, 86_400), until, every_s):
        time = datetime.fromtimestamp(round(at), zone)
        text = f"{time:%H:%M:%S}" if every_s < 60 else f"{time:%H:%M}"
        if every_s >= 86_400 or text == "00:00":
            text = f"{time:%b %Y}" if every_s > 31 * 86_400 else f"{time.day} {time:%b}"
        ticks.append((float((at - since) / (until - since)), text))
    return ticks
