"""Works out from the ledger what is left to do, and books what has been done."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from vad.archive.listing import natural_order
from vad.stages.detect import Scored, ScoreWork
from vad.stages.extract import ChunkWork, FileWork, Surveyed
from vad.stages.history import Footage, recent_enough
from vad.stages.job import Job, Setback
from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.records import Extraction, Scoring, VideoRecord

# Each work item reads its history anew, so it should score a fair share of footage in return.
SCORE_ITEM_S = 12 * 3600
SCORE_ITEM_VIDEOS = 500


def by_camera(records: Iterable[VideoRecord]) -> dict[str, list[VideoRecord]]:
    """Each camera's videos, in the order in which they were recorded."""
    cameras = defaultdict(list)
    for record in sorted(records, key=lambda r: (natural_order(r.path), r.video_id)):
        cameras[record.camera].append(record)
    return dict(sorted(cameras.items()))


class Backlog:
    def __init__(self, job: Job, ledger: Ledger) -> None:
        self._job, self._keys, self._ledger = job, job.keys, ledger

    def files_to_survey(self, records: Iterable[VideoRecord]) -> list[FileWork]:
        return [
            FileWork(record.video_id, record.file, record.fps)
            for record in records
            if self._keys.sampler not in record.extractions and record.status != "unreadable"
        ]

    def chunks_to_extract(self, records: Iterable[VideoRecord]) -> list[ChunkWork]:
        return [work for work in self._chunks(records) if not work.record]

    def chunks_to_encode(self) -> list[ChunkWork]:
        """Those already extracted; the others are encoded as they come."""
        return [work for work in self._chunks(self._ledger) if work.record and not work.is_encoded]

    def _chunks(self, records: Iterable[VideoRecord]) -> Iterator[ChunkWork]:
        for record in records:
            if not (extraction := record.extractions.get(self._keys.sampler)):
                continue
            video = FileWork(record.video_id, record.file, record.fps)
            encoded = extraction.encoded.get(self._keys.encoder, ())
            for index, chunk in enumerate(extraction.plan.chunks):
                length_s = (chunk.end_s or extraction.plan.expected_s) - chunk.start_s
                done = extraction.chunks.get(index)
                yield ChunkWork(video, index, chunk, length_s, done, index in encoded)

    def announce_encoding(self, chunks: Iterable[ChunkWork]) -> None:
        for video_id in {work.video.video_id for work in chunks}:
            record = self._ledger[video_id]
            record.extractions[self._keys.sampler].encoded.setdefault(self._keys.encoder, set())
            self._ledger.put(record)
        self._ledger.save()

    def videos_to_score(self, rescore: bool) -> list[VideoRecord]:
        due = []
        for record in self._ledger:
            scoring = record.scorings.get(self._job.recipe.name)
            is_current = scoring and scoring.settings == self._keys.scores and not rescore
            footage = self.footage(record)
            if footage and footage.extraction.is_encoded(self._keys.encoder) and not is_current:
                due.append(record)
        return due

    def announce_scoring(self, due: list[VideoRecord], sentences: str) -> list[ScoreWork]:
        name, timelines = self._job.recipe.name, {}
        for record in due:
            timelines[record.video_id] = path = paths.timeline(name, record.camera, record.video_id)
            record.scorings[name] = Scoring(path)
            self._ledger.put(record)
        self._ledger.save()
        items = []
        hours = self._job.recipe.detector.novelty.history_hours
        for records in by_camera(self._ledger).values():
            videos = [footage for record in records if (footage := self.footage(record))]
            for first, end in _stretches(videos, timelines):
                stretch = videos[first:end]
                wanted = {
                    f.video_id: timelines[f.video_id] for f in stretch if f.video_id in timelines
                }
                past = recent_enough(videos[:first], hours)
                items.append(ScoreWork(past + stretch, wanted, sentences))
        return items

    def footage(self, record: VideoRecord) -> Footage | None:
        extraction = record.extractions.get(self._keys.sampler)
        if extraction and extraction.is_complete and extraction.frame_count:
            return Footage(record.video_id, extraction)
        return None

    def book(self, result: Surveyed | ChunkWork | Scored | Setback) -> VideoRecord:
        video_id = result.video.video_id if isinstance(result, ChunkWork) else result.video_id
        record = self._ledger[video_id]
        match result:
            case Setback():
                record.postponed = result.cause
            case Surveyed():
                record.content, record.refusal = result.content, result.refusal
                if result.plan:
                    record.extractions[self._keys.sampler] = Extraction(result.plan)
            case Scored():
                record.scorings[self._job.recipe.name] = result.scoring
            case ChunkWork():
                extraction = record.extractions[self._keys.sampler]
                record.postponed = result.setback or record.postponed
                if result.record:
                    extraction.chunks[result.index] = result.record
                else:
                    extraction.chunks.pop(result.index, None)
                if result.is_encoded:
                    extraction.encoded[self._keys.encoder].add(result.index)
        self._ledger.put(record)
        return record


def _stretches(videos: list[Footage], due: dict[str, str]) -> Iterator[tuple[int, int]]:
    """Bounded index ranges that start and end on a video that is due."""
    first, last, seconds = None, 0, 0.0
    for index, footage in enumerate(videos):
        if first is not None and (seconds >= SCORE_ITEM_S or index - first >= SCORE_ITEM_VIDEOS):
            yield first, last + 1
            first = None
        if footage.video_id in due:
            if first is None:
                first, seconds = index, 0.0
            last = index
        seconds += footage.extraction.duration_s
    if first is not None:
        yield first, last + 1
