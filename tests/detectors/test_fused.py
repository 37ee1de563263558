from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.yard import dated, filmed, reasons, score_files, with_margins
from vad.detectors.baseline.views import MOST_VIEWS, CameraViews
from vad.motion.frame_stats import THUMBNAIL, FrameStats
from vad.synthetic.night import NUISANCES

CALM, THEFT = (-0.05, -0.05, -0.05), (0, 0.06, 0)


def quiet(place=0):
    return filmed(place=place)


def passing(place=0):
    return filmed(("passer-by", 2, 20), place=place)


def busy(minutes=10):
    return [passing(), quiet(), quiet()] * minutes


def late(name):
    return filmed((name, 3, 20))


@pytest.mark.parametrize("name", NUISANCES)
def test_a_nuisance_is_no_event_even_the_first_time(name):
    assert reasons(*[quiet()] * 90, late(name)) == []


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("place", "where this view is usually empty: never seen in 10 min"),
        ("running", "sudden speed"),
        ("fight", "agitation"),
        ("covered", "covered"),
        ("turned", "turned"),
        ("frozen", "frozen"),
        ("blacked out", "blacked out"),
    ],
)
def test_each_kind_of_event_gives_its_own_reason(name, reason):
    assert max(scores.score.max() for scores in score_files(*busy(), passing())) < 0.5
    assert reason in reasons(*busy(), late(name))[0]


@pytest.mark.parametrize("weather", ["rain", "shake", "noise", "trees"])
def test_a_trespasser_is_found_through_a_nuisance_that_came_first(weather):
    during = filmed((weather, 0, 20), ("place", 3, 20))
    assert "usually empty" in reasons(*busy(), *[filmed((weather, 0, 20))] * 3, during)[0]


def test_an_object_is_tracked_through_the_join_of_two_files():
    whole = filmed(("place", 3, 7), seconds=10)
    halves = [
        replace(
            whole,
            watched_s=np.ones(5),
            motion=whole.motion.between(first, first + 5).shifted(-first),
            frame_stats=whole.frame_stats[:5],
        )
        for first in (0, 5)
    ]
    assert reasons(*[quiet()] * 90, dated(halves[0], 0), dated(halves[1], 5 / 3600))
    assert not reasons(*[quiet()] * 90, dated(halves[0], 0), dated(halves[1], 1))


def test_ten_seconds_of_history_make_no_event_of_a_walker():
    assert reasons(filmed(seconds=10), passing()) == []


def test_a_long_incident_is_not_learnt_and_does_not_excuse_the_next():
    incident = [late("place")] * 60
    peaks = [scores.score.max() for scores in score_files(*busy(), *incident)[-60:]]
    assert min(peaks) > 0.5
    assert reasons(*busy(), *incident, *busy(60), late("place"))


def test_learning_a_video_leaves_the_same_baseline_as_scoring_it():
    past = [*busy(3), late("place"), with_margins(passing(), THEFT)]
    scored = score_files(*past, late("place"))[-1]
    (learnt,) = score_files(late("place"), history=past)
    assert (list(learnt.score), list(learnt.reason)) == (list(scored.score), list(scored.reason))


def test_what_comes_again_and_again_becomes_normal():
    assert reasons(*[*busy(5), late("place")] * 4) == []


@pytest.mark.parametrize(
    "other", [lambda: passing(1), lambda: filmed(("infrared", 0, 20), ("passer-by", 2, 20))]
)
def test_another_place_or_infrared_shares_no_memory(other):
    empty = [quiet()] * 20
    assert max(scores.score.max() for scores in score_files(*empty, *[other()] * 10)) < 0.5
    assert reasons(*empty, *[other()] * 10, passing())


def test_a_recorders_camera_that_was_turned_between_two_files_is_an_event():
    files = [*[quiet()] * 31, quiet(1)]
    assert reasons(*files) == []
    assert "turned" in reasons(*(dated(file, n / 180) for n, file in enumerate(files)))[0]


def test_a_view_is_an_event_for_as_long_as_most_of_it_is_blocked():
    def blocked(columns):
        frame_stats = [replace(stats, thumbnail=None) for stats in quiet().frame_stats]
        thumbnail = quiet().frame_stats[0].thumbnail.copy()
        for step, hidden in ((0, 0), (3, columns), (12, 0)):
            frame_stats[step] = replace(
                frame_stats[step], thumbnail=np.where(np.arange(48) < hidden, 100, thumbnail)
            )
        return score_files(*[quiet()] * 3, replace(quiet(), frame_stats=frame_stats))[-1].score

    assert list(np.flatnonzero(blocked(31) > 0.5)) == list(range(3, 15))
    assert blocked(12).max() < 0.5


def test_a_room_that_goes_dark_every_night_stops_being_an_event():
    nights = score_files(*[*[quiet()] * 3, late("blacked out")] * 5)[3::4]
    assert [scores.score.max() > 0.5 for scores in nights] == [True, True, True, False, False]


def test_a_codec_that_drops_the_grain_of_a_still_scene_has_not_frozen():
    def without_grain(chunk):
        moving = dict(zip(chunk.motion.step, (chunk.motion.cover > 0).mean((1, 2)), strict=True))
        return replace(
            chunk,
            frame_stats=[
                replace(stats, grain=moving.get(stats.step, 0)) for stats in chunk.frame_stats
            ],
        )

    assert reasons(*map(without_grain, [late("fight")] * 5 + [quiet()])) == []


def test_an_hour_is_judged_by_the_same_hour_of_other_days():
    days = [
        dated(file, day * 24 + hour + n / 180)
        for day in range(3)
        for hour, file in ((3, quiet()), (14, passing()))
        for n in range(15)
    ]
    assert reasons(*days, dated(passing(), 72 + 14)) == []
    assert "never seen in 15 min from 02:00 to 05:00" in reasons(*days, dated(passing(), 75))[0]


def test_the_time_between_motion_triggered_clips_counts_as_empty():
    clips = [dated(passing(), day * 24 + 8 + n / 4) for day in range(3) for n in range(40)]
    assert max(scores.score.max() for scores in score_files(*clips)[41:]) < 0.5
    assert "at an hour" in reasons(*clips, dated(passing(), 72 + 3))[0]


@settings(max_examples=20)
@given(st.sampled_from(["place", "running", "fight"]), st.integers(4, 20))
def test_no_motion_changes_a_score_over_three_seconds_before_it(name, now):
    whole = late(name)
    so_far = replace(whole, watched_s=whole.watched_s[:now], motion=whole.motion.between(0, now))
    one, other = (score_files(*busy(2), file)[-1].score[: now - 3] for file in (whole, so_far))
    assert list(one) == list(other)


def test_a_camera_remembers_only_so_many_views():
    views, rng = CameraViews(1), np.random.default_rng(0)
    for _ in range(3 * MOST_VIEWS):
        views.start_video(is_dated=False)
        views.update(FrameStats(0, 1, 5, rng.integers(0, 255, THUMBNAIL[::-1], np.uint8)), 0)
    assert len(views._views) == MOST_VIEWS


@pytest.mark.parametrize(
    ("margins", "label"),
    [((0, 0.15, 0), "Theft"), ((0, 0.15, 0.148), "unusual"), ((0, 0.03, 0), "unusual")],
)
def test_a_class_is_named_only_if_it_clearly_leads(margins, label):
    (scores,) = score_files(with_margins(passing(), margins))
    peak = scores.score.argmax()
    assert (scores.label[peak], scores.reason[peak]) == (label, 'resembles "a thief"')
    assert scores.score[peak] > 0.5


def test_a_theft_needs_somebody_to_move_and_a_fire_does_not():
    assert reasons(with_margins(quiet(), THEFT)) == []
    assert reasons(with_margins(quiet(), (0.06, 0, 0)))[0] == 'resembles "flames"'


def test_an_activity_must_show_in_two_pictures():
    assert reasons(with_margins(passing(), CALM, CALM, THEFT, CALM)) == []
    assert reasons(with_margins(passing(), CALM, CALM, THEFT, CALM, THEFT, CALM))


def test_a_resemblance_with_agitation_outranks_a_calm_one():
    calm, agitated = (
        score_files(with_margins(f, THEFT))[0].score.max() for f in (passing(), late("fight"))
    )
    assert 0.5 < calm < 0.8 < agitated


def test_a_view_that_always_resembles_a_theft_is_learnt_until_it_worsens():
    shop = [with_margins(passing(), THEFT), quiet()] * 30
    assert reasons(*shop, with_margins(passing(), THEFT)) == []
    assert reasons(*shop, with_margins(passing(), (0, 0.09, 0)))


def test_an_unchanging_view_is_no_event_however_sinister_until_it_worsens():
    ruin = [with_margins(quiet(), (0.06, 0, 0), is_unchanged=True)] * 10
    assert max(scores.score.max() for scores in score_files(*ruin)) < 0.5
    assert reasons(*ruin, with_margins(quiet(), (0.09, 0, 0), is_unchanged=True))


def test_smoke_is_found_by_its_rise_over_the_views_usual_margin():
    faint = with_margins(quiet(), (0.005, -0.05, -0.05))
    assert reasons(faint) == []
    assert reasons(*[with_margins(quiet(), CALM)] * 10, faint)
