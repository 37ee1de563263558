"""An index in memory of a store's cameras, events and verdicts."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from vad.archive.selection import Selection
from vad.catalog.camera_timeline import CameraTimeline, camera_timelines
from vad.catalog.selection import SelectedVideos
from vad.errors import InputError
from vad.events.bursts import WHOLE_PICTURE
from vad.events.merge import Span
from vad.fs import storage_for
from vad.options import digest
from vad.results.events import read_events, select_events
from vad.results.filter import EventFilter, filter_events, given_labels, select_videos
from vad.results.verdicts import VerdictMatcher, publish_verdicts, subject_of, verdicts_in_force
from vad.review.item import ReviewItem
from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.store import Store
from vad.store.verdicts import Decision, Verdict, VerdictLog

CONFIRMED = "confirmed"  # The label of footage that is marked real, and that no event matches.


class ReviewIndex:
    """Answers one question after another without reading the store again. It is thread-safe.

    A `recipe` argument is the name that results are stored under, which may be a model's. It is
    None for a store that has not been scored.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self._lock = threading.RLock()
        self.ledger, self._verdicts = Ledger(store), VerdictLog(store)
        # By recipe: the version of its events file that was read, and the events.
        self._events: dict[str | None, tuple[object, list[ReviewItem]]] = {}
        self.revision = 0  # Rises whenever the videos may have changed.
        self._rebuild()

    def refresh(self) -> None:
        """Take in what a scan, a watch or another reviewer has added."""
        with self._lock:
            if any([self.ledger.refresh(), self._verdicts.refresh()]):
                self._rebuild()

    def _rebuild(self) -> None:
        shown = [record for record in self.ledger if record.is_wanted or record.is_forgotten]
        self.timelines = camera_timelines(shown)
        self._timeline_of = {v: timeline for timeline in self.timelines for v in timeline.by_video}
        self._events = {}
        self.revision += 1

    def timeline_of(self, video_id: str) -> CameraTimeline:
        if video_id not in self._timeline_of:
            raise InputError(f"{self.store.root}: lists no video {video_id[:40]!r}")
        return self._timeline_of[video_id]

    def record(self, video_id: str) -> VideoRecord:
        return self.timeline_of(video_id).record(video_id)

    def records(self) -> list[VideoRecord]:
        return [record for timeline in self.timelines for record in timeline.records]

    def videos(self, selection: Selection) -> SelectedVideos:
        with self._lock:
            return select_videos(self.ledger, selection)

    def selected_timelines(self, selection: Selection) -> list[CameraTimeline]:
        cameras = selection.camera_names([t.pieces[0].record.place for t in self.timelines])
        return [timeline for timeline in self.timelines if timeline.camera in cameras]

    def choose_recipe(self, name: str | None = None) -> str | None:
        """The recipe whose results to show: the named one, or else the most up to date.

        That is the one that reaches the newest footage, and then the one with the most videos.
        In a tie, a trained model comes first.
        """
        names = self.store.recipe_names()
        if name and name not in names:
            known = f"it has {', '.join(names)}" if names else "it has not been scored"
            raise InputError(f"{self.store.root}: no results named {name!r}; {known}")
        if name or len(names) < 2:
            return name or next(iter(names), None)
        records = self.records()

        def merit(name: str) -> tuple[object, ...]:
            starts = [record.place.start or 0.0 for record in records if name in record.scorings]
            is_model = bool(self.store.read_json(paths.recipe(name))["models"])
            return max(starts, default=-1.0), len(starts), is_model, name == "default"

        return max(names, key=merit)

    def threshold(self, recipe: str | None) -> float:
        return self.store.read_json(paths.recipe(recipe))["threshold"] if recipe else 0.5

    def labels(self, recipe: str | None) -> list[str]:
        """The recipe's labels and the classes that reviewers have given, in alphabetical order."""
        known = self.store.read_json(paths.recipe(recipe))["labels"] if recipe else []
        with self._lock:
            return sorted({*known, *given_labels(self._verdicts)}, key=str.casefold)

    def object_notes(self, recipe: str | None, wanted: EventFilter) -> list[str]:
        """Sentences on what the filter's choice of objects or zones may have missed."""
        if not wanted.objects and not wanted.zones:
            return []
        with self._lock:
            return select_events(self.store, wanted, recipe, 1, ledger=self.ledger).object_notes()

    def events(self, recipe: str | None, wanted: EventFilter) -> list[ReviewItem]:
        """Those of `all_events` that pass the filter."""
        events = self.all_events(recipe)
        with self._lock:
            return filter_events(events, wanted, self.store, self.ledger, self._verdicts, recipe)

    def all_events(self, recipe: str | None) -> list[ReviewItem]:
        """The recipe's events, best first, with any footage marked real that none of them holds."""
        uri = self.store.uri(paths.events(recipe or ""))
        version = storage_for(uri).stat(uri) if recipe else None
        with self._lock:
            if recipe not in self._events or self._events[recipe][0] != version:
                rows = read_events(self.store, recipe).drop(["heat"]).to_pylist() if version else []
                self.refresh()  # The table is written after the records that it is made from.
                self._events[recipe] = version, self._with_verdicts(list(self._items_of(rows)))
            return self._events[recipe][1]

    def event(self, event_id: str) -> ReviewItem:
        """The event with this id, whichever recipe found it."""
        for recipe in [*self.store.recipe_names(), None]:
            for event in self.all_events(recipe):
                if event.event_id == event_id.strip().lower():
                    return event
        raise InputError(f"{self.store.root}: no event {event_id!r}; `vad events` lists their ids")

    def attach_verdicts(self, items: Iterable[ReviewItem]) -> None:
        """Set the `verdict` of each item."""
        matcher = self._matcher()
        for item in items:
            item.verdict = matcher.deciding(item.spans, item.video_id, item.peak_s, item.subject)

    def mark(
        self, item: ReviewItem, decision: Decision | None, label: str | None = None, note: str = ""
    ) -> Verdict | None:
        """Save a verdict in place of the item's earlier ones. None only withdraws those."""
        if decision == "false" and not item.event_id:  # It would hide any event within it.
            raise InputError("only an event can be marked false")
        marked: list[object] = [vars(span) for span in item.spans]
        if subject := item.subject:  # Two visitors may come and go together.
            marked.append([subject.zone, subject.track_id or subject.box])
        verdict = Verdict(
            verdict_id=digest(marked, length=12),
            decision=decision,
            camera=item.timeline.camera,
            spans=item.spans,
            contents=[self.record(span.video_id).content for span in item.spans],
            label=label if decision == "real" else None,
            note=note,
            decided_at=datetime.now(UTC),
            video_id=item.video_id,
            peak_s=item.peak_s,
            score=item.score or 0.0,
            reason=item.reason,
            box=item.box or WHOLE_PICTURE,
            kind=item.kind,
            zone=item.zone,
            objects=list(item.objects),
            subject=subject,
        )
        with self._lock:
            self._verdicts.refresh()
            matching = self._matcher().matching(item.spans, item.video_id, item.peak_s, subject)
            # A verdict on all of a span may stand for other visitors too.
            own = [earlier for earlier in matching if bool(earlier.subject) == bool(subject)]
            for earlier in own if own or decision else matching:
                # Marking a moment within a confirmed event must not shorten what was confirmed.
                if item.event_id or not decision or earlier.verdict_id == verdict.verdict_id:
                    self._verdicts.put(replace(earlier, decision=None, label=None, note=""))
            if decision:
                self._verdicts.put(verdict)
            self._verdicts.save()
            publish_verdicts(self.store, self.ledger, self._verdicts)
            for recipe, (version, events) in self._events.items():
                detected = [event for event in events if not _is_only_a_verdict(event)]
                self._events[recipe] = version, self._with_verdicts(detected)
        return verdict if decision else None

    def _matcher(self) -> VerdictMatcher:
        with self._lock:
            return VerdictMatcher(verdicts_in_force(self._verdicts, self.ledger))

    def _items_of(self, rows: list[dict[str, Any]]) -> Iterator[ReviewItem]:
        """An item for each row of the `events` table whose video is still known."""
        for row in rows:
            if timeline := self._timeline_of.get(row["video_id"]):
                yield ReviewItem(
                    timeline,
                    [Span(**s) for s in row["spans"] if s["video_id"] in timeline.by_video],
                    video_id=row["video_id"],
                    peak_s=row["peak_s"],
                    score=row["score"],
                    label=row["label"],
                    reason=row["reason"],
                    box=tuple(row["box"].values()) if row["box"] else None,
                    event_id=row["event_id"],
                    kind=row["kind"],
                    zone=row["zone"],
                    objects=row["objects"] or [],
                    subject=subject_of(row),
                    description=row["description"],
                )

    def _with_verdicts(self, events: list[ReviewItem]) -> list[ReviewItem]:
        """The events with their verdicts, and an item for each real verdict that matches none."""
        verdicts = verdicts_in_force(self._verdicts, self.ledger)
        matcher, matched = VerdictMatcher(verdicts), set()
        for event in events:
            matching = matcher.matching(event.spans, event.video_id, event.peak_s, event.subject)
            event.verdict = next(iter(matching), None)
            matched |= {verdict.verdict_id for verdict in matching}
        confirmed = [
            _item_of_verdict(verdict, self._timeline_of[verdict.video_id])
            for verdict in verdicts
            if verdict.decision == "real" and verdict.verdict_id not in matched
            if verdict.video_id in self._timeline_of
        ]
        return sorted(events + confirmed, key=lambda event: -(event.score or 0))


def _item_of_verdict(verdict: Verdict, timeline: CameraTimeline) -> ReviewItem:
    return ReviewItem(
        timeline,
        [span for span in verdict.spans if span.video_id in timeline.by_video],
        video_id=verdict.video_id,
        peak_s=verdict.peak_s,
        score=verdict.score,
        label=CONFIRMED,
        reason=verdict.reason,
        box=verdict.box,
        event_id=verdict.verdict_id,
        verdict=verdict,
        kind=verdict.kind,
        zone=verdict.zone,
        objects=verdict.objects,
        subject=verdict.subject,
    )


def _is_only_a_verdict(event: ReviewItem) -> bool:
    """Whether `_item_of_verdict` made it."""
    return bool(event.verdict and event.verdict.verdict_id == event.event_id)
