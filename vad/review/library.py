"""A store's cameras, events and verdicts, held in memory for one look after another."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from vad.archive.selection import Selection
from vad.catalog.selection import Choice
from vad.errors import InputError
from vad.events.bursts import WHOLE_PICTURE
from vad.events.merge import Span
from vad.fs import storage_for
from vad.options import digest
from vad.results.events import read_events, select_videos, spelt_right
from vad.results.verdicts import Rulings, publish_verdicts, standing
from vad.review.reels import Reel, reels_of
from vad.review.sighting import Sighting
from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.store import Store
from vad.store.verdicts import Decision, Verdict, Verdicts

CONFIRMED = "confirmed"


@dataclass(frozen=True)
class Filter:
    selection: Selection
    labels: Sequence[str] = ()
    min_score: float = 0.0
    verdict: str | None = None


class Library:
    """May be used from several threads."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._lock = threading.RLock()
        self._ledger, self._verdicts = Ledger(store), Verdicts(store)
        self._events: dict[str | None, tuple[object, list[Sighting]]] = {}
        self.revision = 0  # Rises whenever the videos may have changed.
        self._arrange()

    def refresh(self) -> None:
        """Take in what a scan, a watch or another reviewer has added."""
        with self._lock:
            if self._ledger.refresh() | self._verdicts.refresh():
                self._arrange()

    def _arrange(self) -> None:
        shown = [record for record in self._ledger if record.is_wanted or record.is_forgotten]
        self.reels = reels_of(shown)
        self._reel_of = {video_id: reel for reel in self.reels for video_id in reel.by_video}
        self._events = {}
        self.revision += 1

    def reel_of(self, video_id: str) -> Reel:
        if not (reel := self._reel_of.get(video_id)):
            raise InputError(f"{self.store.root}: lists no video {video_id[:40]!r}")
        return reel

    def record(self, video_id: str) -> VideoRecord:
        return self.reel_of(video_id).by_video[video_id][0].record

    def videos(self, selection: Selection) -> Choice:
        with self._lock:
            return select_videos(self.store, selection, self._ledger)

    def selected_reels(self, selection: Selection) -> list[Reel]:
        cameras = selection.camera_names([reel.pieces[0].record.place for reel in self.reels])
        return [reel for reel in self.reels if reel.camera in cameras]

    def results(self, name: str | None = None) -> str | None:
        """Unless one is named, those that reach the newest footage, and then the most. Of equals,
        a trained model's."""
        names = self.store.recipe_names()
        if name and name not in names:
            known = f"it has {', '.join(names)}" if names else "it has not been scored"
            raise InputError(f"{self.store.root}: no results named {name!r}; {known}")
        if name or len(names) < 2:
            return name or next(iter(names), None)
        records = [piece.record for reel in self.reels for piece in reel.pieces]

        def merit(name: str) -> tuple[object, ...]:
            starts = [record.place.start or 0.0 for record in records if name in record.scorings]
            is_model = bool(self.store.read_json(paths.recipe(name))["models"])
            return max(starts, default=-1.0), len(starts), is_model, name == "default"

        return max(names, key=merit)

    def threshold(self, results: str | None) -> float:
        return self.store.read_json(paths.recipe(results))["threshold"] if results else 0.5

    def labels(self, results: str | None) -> list[str]:
        known = self.store.read_json(paths.recipe(results))["labels"] if results else []
        with self._lock:
            given = [verdict.label for verdict in self._verdicts if verdict.decision]
        return sorted({*known, *filter(None, given)}, key=str.casefold)

    def events(self, results: str | None, wanted: Filter) -> list[Sighting]:
        """Best first, with the confirmed events that these results do not hold."""
        events, selection = self.all_events(results), wanted.selection
        if wanted.labels:
            meant = set(spelt_right(wanted.labels, self.store, self.labels(results)))
            events = [event for event in events if class_of(event) in meant]
        if selection.cameras or selection.has_times:
            chosen = {record.video_id for record in self.videos(selection).chosen}
            events = [e for e in events if any(span.video_id in chosen for span in e.spans)]
        if selection.has_times:
            events = [event for event in events if self._is_in_range(event, selection)]
        decisions = {
            None: ("real", "false", None),
            "unmarked": (None,),
            "not-false": ("real", None),
        }.get(wanted.verdict, (wanted.verdict,))
        return [e for e in events if (e.score or 0) >= wanted.min_score and e.decision in decisions]

    def _is_in_range(self, event: Sighting, selection: Selection) -> bool:
        uncertainty_s = self.record(event.video_id).place.may_be_later_s
        return not event.reel.is_dated or selection.overlaps(event.at, event.until + uncertainty_s)

    def all_events(self, results: str | None) -> list[Sighting]:
        uri = self.store.uri(paths.events(results or ""))
        version = storage_for(uri).stat(uri) if results else None
        with self._lock:
            if results not in self._events or self._events[results][0] != version:
                rows = (
                    read_events(self.store, results).drop(["heat"]).to_pylist() if version else []
                )
                self.refresh()  # The table is written after the records that it rests on.
                self._events[results] = version, self._judged(self._sightings(rows))
            return self._events[results][1]

    def _sightings(self, rows: list[dict]) -> list[Sighting]:
        return [
            Sighting(
                reel,
                [Span(**span) for span in row["spans"] if span["video_id"] in reel.by_video],
                **{name: row[name] for name in ("video_id", "peak_s", "score", "label", "reason")},
                box=tuple(row["box"].values()) if row["box"] else None,
                event_id=row["event_id"],
            )
            for row in rows
            if (reel := self._reel_of.get(row["video_id"]))
        ]

    def _judged(self, events: list[Sighting]) -> list[Sighting]:
        verdicts = standing(self._verdicts, self._ledger)
        rulings, matched = Rulings(verdicts), set()
        for event in events:
            its = rulings.on(event.spans, event.video_id, event.peak_s)
            event.verdict = next(iter(its), None)
            matched |= {verdict.verdict_id for verdict in its}
        lost = [
            Sighting(
                reel,
                [span for span in v.spans if span.video_id in reel.by_video],
                *(v.video_id, v.peak_s, v.score, CONFIRMED, v.reason, v.box, v.verdict_id, v),
            )
            for v in verdicts
            if v.decision == "real" and v.verdict_id not in matched
            if (reel := self._reel_of.get(v.video_id))
        ]
        return sorted(events + lost, key=lambda event: -(event.score or 0))

    def event(self, event_id: str) -> Sighting:
        """Of any results."""
        for results in [*self.store.recipe_names(), None]:
            for event in self.all_events(results):
                if event.event_id == event_id.strip().lower():
                    return event
        raise InputError(f"{self.store.root}: no event {event_id!r}; `vad events` lists their ids")

    def judge(self, sightings: list[Sighting]) -> None:
        with self._lock:
            rulings = Rulings(standing(self._verdicts, self._ledger))
        for one in sightings:
            one.verdict = next(iter(rulings.on(one.spans, one.video_id, one.peak_s)), None)

    def mark(
        self, seen: Sighting, decision: Decision | None, label: str | None = None, note: str = ""
    ) -> Verdict | None:
        """It replaces earlier verdicts on the same event. None withdraws them."""
        if decision == "false" and not seen.event_id:  # It would hide any event within it.
            raise InputError("only an event can be marked false")
        verdict = Verdict(
            verdict_id=digest([vars(span) for span in seen.spans], length=12),
            decision=decision,
            camera=seen.reel.camera,
            spans=seen.spans,
            contents=[self.record(span.video_id).content for span in seen.spans],
            label=label if decision == "real" else None,
            note=note,
            decided_at=datetime.now(UTC),
            video_id=seen.video_id,
            peak_s=seen.peak_s,
            score=seen.score or 0.0,
            reason=seen.reason,
            box=seen.box or WHOLE_PICTURE,
        )
        with self._lock:
            self._verdicts.refresh()
            rulings = Rulings(standing(self._verdicts, self._ledger))
            for earlier in rulings.on(seen.spans, seen.video_id, seen.peak_s):
                # A moment within a confirmed event must not shorten what was confirmed.
                if seen.event_id or not decision or earlier.verdict_id == verdict.verdict_id:
                    self._verdicts.put(replace(earlier, decision=None, label=None, note=""))
            if decision:
                self._verdicts.put(verdict)
            self._verdicts.save()
            publish_verdicts(self.store, self._ledger, self._verdicts)
            for results, (version, events) in self._events.items():
                found = [event for event in events if not _is_lost(event)]
                self._events[results] = version, self._judged(found)
        return verdict if decision else None


def _is_lost(event: Sighting) -> bool:
    return bool(event.verdict and event.verdict.verdict_id == event.event_id)


def class_of(event: Sighting) -> str | None:
    return (event.verdict and event.verdict.label) or event.label
