"""Works out from the ledger what is left to do, and books what has been done."""

import time
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

from vad.stages.catalogue import by_camera
from vad.stages.detect import Scored, ScoreWork
from vad.stages.extract import ChunkWork, FileWork, Glanced, Opened, Refused, Surveyed
from vad.stages.footage import Footage
from vad.stages.history import recent_enough, with_neighbours
from vad.stages.job import Job, Setback
from vad.stages.restamp import times_digest
from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.records import OUTDATED, Extraction, Scoring, VideoRecord
from vad.video.spans import Plan

Result = Opened | Glanced | Surveyed | Refused | ChunkWork | Scored | Setback

# Each work item reads its history anew, so it should score a fair share of footage in return.
SCORE_ITEM_S = 24 * 3600
SCORE_ITEM_VIDEOS = 500
MANY_CLIPS = 12


def file_work(record: VideoRecord) -> FileWork:
    return FileWork(record.video_id, record.file, record.fps)


class Backlog:
    def __init__(self, job: Job, ledger: Ledger) -> None:
        self._job, self._keys, self._ledger = job, job.keys, ledger

    def needs_decoding(self, record: VideoRecord) -> bool:
        extraction = record.extractions.get(self._keys.sampler)
        is_done = record.pruned or (extraction and extraction.is_complete)
        return bool(record.header) and record.status != "unreadable" and not is_done

    def needs_encoding(self, record: VideoRecord) -> bool:
        footage = None if record.pruned else self.footage(record)
        return bool(
            footage and len(self._encoded(footage.extraction)) < len(footage.extraction.chunks)
        )

    def _encoded(self, extraction: Extraction) -> set[int]:
        """The chunks that have all the vectors that this recipe's detector needs."""
        needs_all = self._job.recipe.detector.needs_every_frame
        return {
            index
            for index, count in extraction.encoded.get(self._keys.encoder, {}).items()
            if index in extraction.chunks
            and (not needs_all or count == extraction.chunks[index].kept_frames)
        }

    def needs_scoring(self, record: VideoRecord, rescore: bool) -> bool:
        is_current = record.is_scored_with(self._job.recipe.name, self._keys.scores) and not rescore
        return bool(self.footage(record)) and not is_current

    def outdated(self) -> set[str]:
        """The videos whose scores rest on something that has changed since."""
        name, consulted = self._job.recipe.name, self._job.recipe.detector.consults()
        outdated = self._with_a_newer_past() | self.with_a_newer_sequel(self._ledger)
        for record in self._ledger:
            if (scoring := record.scorings.get(name)) and self.footage(record):
                opinions = (its for other, its in record.scorings.items() if other in consulted)
                has_newer_opinion = any(its.past_at > scoring.past_at for its in opinions)
                if scoring.settings == OUTDATED or has_newer_opinion:
                    outdated.add(record.video_id)
        return outdated

    def with_a_newer_sequel(self, records: Iterable[VideoRecord]) -> set[str]:
        """Of those videos, the ones that were scored before the next file's pictures arrived."""
        outdated = set()
        for its_records in by_camera(records).values():
            for video in self.linked_footage(its_records):
                scoring = self._ledger[video.video_id].scorings.get(self._job.recipe.name)
                sequels = (other.extraction for offset, other in video.neighbours if offset > 0)
                arrivals = (sequel.encoded_at.get(self._keys.encoder, 0.0) for sequel in sequels)
                if scoring and scoring.past_at < max(arrivals, default=0.0):
                    outdated.add(video.video_id)
        return outdated

    def linked_footage(self, records: Iterable[VideoRecord]) -> list[Footage]:
        """Of one camera's records, which are in order, the footage with its neighbours."""
        return with_neighbours(self._job, list(filter(None, map(self.footage, records))))

    def _with_a_newer_past(self) -> set[str]:
        """The videos that were scored before some of their past arrived, or was replaced."""
        name, remembered_s = (
            self._job.recipe.name,
            3600 * self._job.recipe.detector.remembered_hours(),
        )
        outdated = set()
        for records in by_camera(self._ledger).values() if remembered_s else ():
            arrivals: deque[tuple[float, float]] = deque()  # The latest first, with their ends.
            seconds = 0.0
            for record in records:
                if not (footage := self.footage(record)):
                    continue
                while arrivals and seconds - arrivals[0][1] >= remembered_s:
                    arrivals.popleft()
                if (
                    arrivals
                    and (scoring := record.scorings.get(name))
                    and scoring.past_at < arrivals[0][0]
                ):
                    outdated.add(record.video_id)
                arrived = footage.extraction.encoded_at.get(self._keys.encoder, 0.0)
                while arrivals and arrivals[-1][0] <= arrived:
                    arrivals.pop()
                arrivals.append((arrived, seconds := seconds + footage.extraction.watched_s))
        return outdated

    def plan_short_files(self, records: Iterable[VideoRecord]) -> list[FileWork]:
        """Return the long ones, which need a survey."""
        long = []
        for record in records:
            if not record.header or self._keys.sampler in record.extractions:
                continue
            size, cut_every_s = record.file.size, self._job.recipe.cut_every_s
            if plan := Plan.in_one_piece(record.header, size, cut_every_s):
                self.book(Surveyed(record.video_id, plan))
            else:
                long.append(file_work(record))
        return long

    def chunks(self, records: Iterable[VideoRecord], encodes: bool) -> Iterator[ChunkWork]:
        """Those that are not yet extracted or, if asked, not yet encoded."""
        clips = Counter(r.place.camera for r in self._ledger if self._clips_per_period(r) > 1)
        needs_all = self._job.recipe.detector.needs_every_frame
        for record in records:
            if not (extraction := record.extractions.get(self._keys.sampler)):
                continue
            # Every file keeps a picture of its view. Of a camera that records in short clips,
            # encode about as many of these as long files would have given.
            is_thinned = clips[record.place.camera] >= MANY_CLIPS and not needs_all
            every = self._clips_per_period(record) if is_thinned else 1
            encodes_stillness = int(record.video_id, 16) % every == 0
            encoded = self._encoded(extraction)
            for index, chunk in enumerate(extraction.plan.chunks):
                done = extraction.chunks.get(index)
                if not done or (encodes and index not in encoded):
                    length_s = (chunk.end_s or extraction.plan.expected_s) - chunk.start_s
                    yield ChunkWork(
                        file_work(record), index, chunk, length_s, done, encodes_stillness
                    )

    def _clips_per_period(self, record: VideoRecord) -> int:
        duration_s = record.header.duration_s if record.header else None
        return max(1, round(self._job.recipe.sampler.period_s / duration_s)) if duration_s else 1

    def announce_encoding(self, chunks: Iterable[ChunkWork]) -> None:
        for video_id in {work.video.video_id for work in chunks}:
            record = self._ledger[video_id]
            record.extractions[self._keys.sampler].encoded.setdefault(self._keys.encoder, {})
            self._ledger.put(record)
        self._ledger.save()

    def announce_timelines(self, due: list[VideoRecord]) -> dict[str, str]:
        name, timelines = self._job.recipe.name, {}
        for record in due:
            timelines[record.video_id] = path = paths.timeline(name, record.place, record.video_id)
            # Its old events stand until there are new ones.
            bursts = record.scorings[name].bursts if name in record.scorings else []
            record.scorings[name] = Scoring(
                path, None, bursts, times_digest(record.place), past_at=time.time()
            )
            self._ledger.put(record)
        self._ledger.save()
        return timelines

    def announce_scoring(self, due: list[VideoRecord], sentences: str | None) -> list[ScoreWork]:
        timelines, items = self.announce_timelines(due), []
        hours = self._job.recipe.detector.remembered_hours()
        cameras = {record.place.camera for record in due}
        for records in by_camera(r for r in self._ledger if r.place.camera in cameras).values():
            videos = self.linked_footage(records)
            for block in _blocks(videos):
                if its_due := [n for n in block if videos[n].video_id in timelines]:
                    first = block.start if hours else its_due[0]
                    shown = recent_enough(videos[:first], hours) + videos[first : its_due[-1] + 1]
                    ids = [videos[n].video_id for n in its_due]
                    items.append(ScoreWork(shown, {i: timelines[i] for i in ids}, sentences))
        return items

    def is_ready_to_score(self, record: VideoRecord) -> bool:
        consulted = self._job.recipe.detector.consults().items()
        has_opinions = all(record.is_scored_with(name, key) for name, key in consulted)
        is_encoded = bool(self.footage(record)) and not self.needs_encoding(record)
        return is_encoded and has_opinions

    def footage(self, record: VideoRecord) -> Footage | None:
        extraction = record.extractions.get(self._keys.sampler)
        if record.pruned and not record.has_vectors_of(self._keys.encoder):
            return None
        if extraction and extraction.is_complete and extraction.frame_count:
            return Footage.of(self._job, record)
        return None

    def book(self, result: Result) -> None:
        video_id = result.video.video_id if isinstance(result, ChunkWork) else result.video_id
        record = self._ledger[video_id]
        match result:
            case Setback():
                record.postponed = result.cause
            case Opened():
                record.header, record.content = result.header, result.content
                record.arrived_at = time.time()
            case Glanced():
                record.view = result.view
            case Refused():
                record.refusal, record.content = result.cause, result.content or record.content
            case Surveyed():
                if not record.extractions:  # It may have been opened long before it was asked for.
                    record.arrived_at = time.time()
                record.extractions[self._keys.sampler] = Extraction(result.plan)
                record.checksum = result.checksum or record.checksum
            case Scored():
                name = self._job.recipe.name
                record.scorings[name] = _following(record.scorings[name], result.scoring)
            case ChunkWork():
                extraction = record.extractions[self._keys.sampler]
                record.postponed = result.setback or record.postponed
                record.checksum = result.checksum or record.checksum
                if result.record:
                    extraction.chunks[result.index] = result.record
                else:
                    extraction.chunks.pop(result.index, None)
                if result.encoded_frames is not None:
                    extraction.encoded[self._keys.encoder][result.index] = result.encoded_frames
                    extraction.encoded_at[self._keys.encoder] = time.time()
        self._ledger.put(record)


def _following(announced: Scoring, scoring: Scoring) -> Scoring:
    """A burst that overlaps one of the last scoring is no news."""
    old, bursts = announced.bursts, []
    for burst in scoring.bursts:
        first = bisect_left(old, burst.start_s, key=lambda other: other.end_s)
        is_known = first < len(old) and old[first].start_s <= burst.end_s
        bursts.append(replace(burst, found_at=old[first].found_at if is_known else time.time()))
    return replace(scoring, bursts=bursts, past_at=announced.past_at)


def _blocks(videos: list[Footage]) -> Iterator[range]:
    """History is replayed from the same video for all of a block, whichever of it are due. So a
    camera that is scanned night by night gets the scores of one that is scanned at once."""
    first, seconds = 0, 0.0
    for index, footage in enumerate(videos):
        if seconds >= SCORE_ITEM_S or index - first >= SCORE_ITEM_VIDEOS:
            yield range(first, index)
            first, seconds = index, 0.0
        seconds += footage.extraction.duration_s
    yield range(first, len(videos))
