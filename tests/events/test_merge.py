from itertools import accumulate, pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vad.events.assembly import merge_events
from vad.events.bursts import EventRules
from vad.events.merge import PlacedSpan, Span


def events_of(files, rules):
    placed_spans = []
    for number, scores in enumerate(files):
        steps = np.arange(len(scores), dtype=float)
        text = ["x"] * len(scores)
        timeline = {"start_s": steps, "end_s": steps + 1, "score": np.array(scores, float)}
        timeline |= {"label": text, "reason": text, "box": [None] * len(scores)}
        timeline["heat"] = timeline["box"]
        starts = placed_spans[-1].ends if placed_spans else 0
        span = Span(str(number), 0, len(scores))
        placed_spans.append(PlacedSpan(span, starts, rules.bursts(timeline)))
    return list(merge_events(placed_spans, rules))


def test_an_event_is_merged_and_padded_across_files():
    files = [[0] * 18 + [0.6, 0], [0, 0.9] + [0] * 18, [0] * 19 + [0.7], [0] * 20]
    first, second = events_of(files, EventRules())
    assert first.spans == [Span("0", 15, 20), Span("1", 0, 5)]
    assert (first.peak_span.video_id, first.peak.peak_s, first.peak.score) == ("1", 1, 0.9)
    assert second.spans == [Span("2", 16, 20), Span("3", 0, 3)]


files = st.lists(st.lists(st.sampled_from([0, 0, 0, 0, 0.6, 0.9, np.nan]), min_size=1), min_size=1)
rules = st.builds(EventRules, merge_gap_s=st.integers(0, 6), pad_s=st.integers(0, 4))


def on_one_clock(files, rules):
    origins = list(accumulate(map(len, files), initial=0))
    return [
        (
            origins[int(event.spans[0].video_id)] + event.spans[0].start_s,
            origins[int(event.spans[-1].video_id)] + event.spans[-1].end_s,
            event.peak.score,
        )
        for event in events_of(files, rules)
    ]


@given(files, rules)
def test_events_cover_every_high_step_and_never_overlap(files, rules):
    events = on_one_clock(files, rules)
    for step, score in enumerate(np.concatenate(files)):
        assert not score >= 0.5 or any(a <= step < b and score <= peak for a, b, peak in events)
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(events))


@given(files, rules)
def test_where_the_recorder_cut_its_files_changes_no_event(files, rules):
    assert on_one_clock(files, rules) == on_one_clock([np.concatenate(files)], rules)
