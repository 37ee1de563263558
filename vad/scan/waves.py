"""Cuts a run into waves, after each of which its results can be read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date

from vad.catalog.catalog import recording_order
from vad.scan.executor import Executor
from vad.stages.tasks import ChunkTask
from vad.store.records import VideoRecord

# Footage for each core. Cores idle at the end of a wave, so only the first waves are small.
FIRST_WAVE_S, LONGEST_WAVE_S, GROWTH = 300.0, 3 * 3600.0, 4
MOST_THREADS, LEAST_THREADED_S = 8, 30.0


def in_waves(
    records: Sequence[VideoRecord], seconds: dict[str, float], cpus: Callable[[], int]
) -> Iterator[list[VideoRecord]]:
    """The videos in waves: day by day, and camera by camera within a day.

    A camera's videos stay in their order, so each is scored with the past that it would have had
    in a run of one wave.
    """

    def group(record: VideoRecord) -> tuple[date, str]:
        place = record.place
        return place.day if place.anchors and place.day else date.max, place.camera

    wave: list[VideoRecord] = []
    filled_s, target_s, cores = 0.0, FIRST_WAVE_S, cpus()
    for record in sorted(records, key=lambda record: (group(record), recording_order(record))):
        is_new_group = bool(wave) and group(record) != group(wave[-1])
        if wave and filled_s >= cores * (target_s if is_new_group else 2 * LONGEST_WAVE_S):
            yield wave
            wave, filled_s = [], 0.0
            target_s, cores = min(GROWTH * target_s, LONGEST_WAVE_S), cpus()
        wave.append(record)
        filled_s += seconds.get(record.video_id, 0.0)
    if wave:
        yield wave


def with_threads(tasks: Iterable[ChunkTask], executor: Executor) -> list[ChunkTask]:
    """The tasks, longest first, with threads for the cores that would otherwise be idle."""
    ordered, cores = (
        sorted(tasks, key=lambda task: -task.expected_s),
        executor.most_cores_per_task(),
    )
    if not executor.runs_in_parallel():
        return [replace(task, threads=min(cores, MOST_THREADS)) for task in ordered]
    threads = min(cores, MOST_THREADS, max(2, cores // max(1, len(ordered))))
    return [
        replace(task, threads=threads)
        if number >= len(ordered) - cores and task.expected_s >= LEAST_THREADED_S
        else task
        for number, task in enumerate(ordered)
    ]
