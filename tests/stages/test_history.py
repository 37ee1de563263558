from types import SimpleNamespace

from vad.detectors.base import MOST_BASELINE_VIDEOS
from vad.stages.history import recent_enough


def files(count, seconds):
    return [
        SimpleNamespace(n=n, extraction=SimpleNamespace(watched_s=seconds)) for n in range(count)
    ]


def test_the_past_reaches_back_so_many_hours():
    assert [file.n for file in recent_enough(files(400, 3600), 168)] == list(range(232, 400))


def test_a_week_of_short_segments_is_thinned_but_keeps_every_day_and_the_latest_hours():
    numbers = [file.n for file in recent_enough(files(7 * 8640, 10), 168)]
    assert len(numbers) <= MOST_BASELINE_VIDEOS
    assert numbers == sorted(set(numbers))
    assert {number // 8640 for number in numbers} == set(range(7))
    assert numbers[-720:] == list(range(7 * 8640 - 720, 7 * 8640))
