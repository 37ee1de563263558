"""Zones' rules on hand-made tracks, from the cameras file to the rows of `events`."""

import numpy as np
import pytest

from tests.support.rules import START, Walk, Yard
from vad.events.bursts import EventRules
from vad.live.alerts import AlertTracker

AREA = "polygon: [[0.4, 0.5], [0.6, 1]]"
DOOR = f"door: {{{AREA}, objects: person}}"
GATE = "line: [[0.5, 0.4], [0.5, 0.9]]"
ACROSS = [(10, 0.0, 0.8), (30, 1.0, 0.8)]  # In the area from 18 s to 22 s.


def high(seconds, score=0.7, **columns):
    return {second: {"score": score, "reason": "odd", **columns} for second in seconds}


def stay(since_s, until_s, **options):
    points = [(since_s - 4, 0, 0.8), (since_s, 0.4, 0.8), (since_s + 1, 0.5, 0.8)]
    return Walk(
        [*points, (until_s - 1, 0.5, 0.8), (until_s, 0.6, 0.8), (until_s + 4, 1, 0.8)], **options
    )


def test_each_visitor_is_one_event_even_when_they_overlap():
    yard = Yard(DOOR, [Walk(ACROSS), stay(19, 40, track_id="b"), Walk(ACROSS, "vehicle", "c")])
    assert np.allclose(yard.times, [(15, 25), (16, 43)], atol=0.05)
    assert yard.column("track_id") == ["a", "b"]
    assert len(set(yard.column("event_id"))) == 2
    event = yard.events[0]
    assert (event["kind"], event["zone"], event["objects"]) == ("rule", "door", ["person"])
    assert (event["score"], event["label"]) == (0.9, "unusual")
    assert event["reason"] == 'person in the zone "door" (alert: always)'
    raised = [step for step in yard.timeline if step["score"] > 0.899]
    assert [step["start_s"] for step in raised] == list(range(18, 41))
    assert {step["reason"] for step in raised} == {event["reason"]}


@pytest.mark.parametrize(
    ("zones", "points", "events"),
    [
        ("all: {objects: person}", [(5, 0.1, 1), (9, 0.9, 1.01)], 1),
        (DOOR, [(5, 0.1, 0.45), (9, 0.9, 0.45)], 0),
        ("sill: {polygon: [[0.5, 0], [0.5005, 1]], objects: person}", ACROSS, 1),
        ("far: {polygon: [[0.4, 0.6], [0.6, 0.7]], objects: person}", ACROSS, 0),
        ("far: {polygon: [[0.4, 0.6], [0.6, 0.7]], alert: always}", ACROSS, 1),
        (
            "slope: {polygon: [[0, 0], [1, 0], [1, 1]], objects: person}",
            [(5, 0, 0.1), (9, 0.8, 0.9)],
            0,
        ),
        (f"{DOOR}, road: {{polygon: [[0, 0.7], [1, 0.9]], use: ignore}}", ACROSS, 0),
        ("all: {alert: always}, road: {polygon: [[0, 0.65], [1, 0.9]], use: ignore}", ACROSS, 0),
        ("all: {alert: always}, clock: {polygon: [[0, 0.78], [1, 0.9]], use: ignore}", ACROSS, 1),
    ],
    ids=["edge", "above", "thin", "body", "plain", "slope", "ignored", "roof", "feet on a clock"],
)
def test_where_an_object_must_be(zones, points, events):
    assert len(Yard(zones, [Walk(points, every_s=4)]).events) == events


def test_an_unnamed_object_gives_a_weaker_event_only_where_objects_are_named():
    walks = [Walk(ACROSS, "unknown")]
    (event,) = Yard(DOOR, walks).events
    assert (event["score"], event["objects"]) == (0.6, ["unknown"])
    assert "could not be named" in event["reason"]
    assert Yard(DOOR, walks, rules=EventRules(threshold=0.8)).column("score")[0] >= 0.8
    assert 0.7 < Yard(DOOR, walks, high=high([20])).column("score")[0] < 0.9
    assert Yard(f"door: {{{AREA}, alert: always}}", walks).column("score") == [0.9]


def test_jitter_and_a_few_seconds_outside_do_not_split_a_visit():
    at_edge = [(t, 0.41 if t % 20 == 0 else 0.39, 0.8) for t in range(20, 61)]
    assert len(Yard(DOOR, [Walk(at_edge)]).events) == 1
    for away_s, events in ((3, 1), (9, 2)):
        out = [(10, 0.5, 0.8), (11, 0.2, 0.8), (10 + away_s, 0.2, 0.8), (11 + away_s, 0.5, 0.8)]
        assert len(set(Yard(DOOR, [Walk(out)]).column("event_id"))) == events


@pytest.mark.parametrize("cuts_s", [(), (30, 50, 85)])
def test_dwell_counts_across_files_and_the_event_covers_the_whole_stay(cuts_s):
    walks = [stay(20, 90), stay(20, 75, track_id="b")]
    yard = Yard(f"till: {{{AREA}, dwell: 1 min}}", walks, cuts_s=cuts_s)
    assert np.allclose(yard.times, [(17, 93)], atol=0.05)
    assert len(yard.events[0]["spans"]) == len(cuts_s) + 1


def test_only_time_within_the_hours_counts():
    zones = f"door: {{{AREA}, objects: person, alert: 22:00-06:00}}"
    yard = Yard(zones, [Walk(ACROSS), stay(40, 80, track_id="b")])
    assert np.allclose(yard.times, [(57, 83)], atol=0.05)


def test_a_parked_vehicle_counts_only_towards_a_dwell():
    def times(rule, until_s):
        car = stay(20, until_s, label="vehicle")
        return Yard(f"bay: {{{AREA}, {rule}}}", [car], 400, (200,)).times

    assert np.allclose(times("objects: cars", 300), [(17, 24), (296, 303)], atol=0.5)
    assert len(times("objects: cars", 50)) == 1
    assert len(times("objects: cars, alert: 22:00-22:02", 300)) == 0
    assert np.allclose(times("dwell: 60s", 300), [(17, 303)], atol=0.05)


@pytest.mark.parametrize(
    ("line", "points", "directions"),
    [
        (GATE, [*ACROSS, (50, 0, 0.8)], ["right", "left"]),
        ("line: [[0.5, 0.9], [0.5, 0.4]]", ACROSS, ["right"]),
        ("line: [[0.9, 0.6], [0.1, 0.5]]", [(0, 0.5, 0.9), (40, 0.5, 0.3)], ["up"]),
        (GATE, [(10, 0, 0.95), (30, 1, 0.95), (35, 1, 0.8), (50, 0, 0.8)], ["left"]),
        (GATE, [(t, 0.5 + 0.01 * (-1) ** t, 0.8) for t in range(40)], []),
        (
            GATE,
            [(0, 0, 0.8), *((t, 0.5 + 0.01 * (-1) ** t, 0.8) for t in range(9, 40)), (45, 1, 0.8)],
            ["right"],
        ),
        (GATE, [(0, 0, 0.8), (30, 0.505, 0.8)], ["right"]),
        (f"{GATE}, objects: cars", ACROSS, []),
    ],
    ids=["both ways", "reversed", "level", "around", "wobble", "lingers", "vanishes", "other"],
)
@pytest.mark.parametrize("cuts_s", [(), (11, 20, 21)])
def test_crossings_are_counted_once_each_way(line, points, directions, cuts_s):
    yard = Yard(f"gate: {{{line}}}", [Walk(points)], cuts_s=cuts_s)
    assert [crossing["direction"] for crossing in yard.crossings] == directions
    assert not yard.events


def test_a_line_with_an_alert_gives_an_event_for_each_crossing_in_its_hours():
    to_and_fro = Walk([(50, 0, 0.8), (58, 1, 0.8), (66, 0, 0.8), (74, 1, 0.8)])
    yard = Yard(f"gate: {{{GATE}, alert: 22:00-06:00}}", [to_and_fro])
    crossed_s = [crossing["crossed_at"].timestamp() - START for crossing in yard.crossings]
    assert np.allclose(crossed_s, [54, 62, 70], atol=0.05)
    assert np.allclose(yard.times, [(59, 65), (67, 73)], atol=0.05)
    assert yard.events[0]["reason"].startswith('person crossed the line "gate", going left')


@pytest.mark.parametrize("cuts_s", [(), (14, 27)])
def test_a_visit_takes_its_visitors_high_steps_and_no_others(cuts_s):
    steps = high(range(10, 30)) | high([28], 0.6, label="fighting") | high([60])
    yard = Yard(
        DOOR, [Walk(ACROSS), Walk([(55, 0, 0.3), (65, 1, 0.3)], "animal", "b")], 120, cuts_s, steps
    )
    assert yard.times == [(7, 33), (57, 64)]
    assert yard.column("kind") == ["rule", "anomaly"]
    assert yard.column("label") == ["fighting", "unusual"]
    assert yard.column("objects") == [["person"], ["animal"]]
    assert yard.events[0]["score"] == pytest.approx(0.97)


def test_tampering_is_never_absorbed():
    steps = high([20, 21], 0.95, reason="the camera is covered or dazzled, after 2 min of one view")
    assert sorted(Yard(DOOR, [Walk(ACROSS)], high=steps).column("kind")) == ["camera", "rule"]


def test_a_parked_car_does_not_swallow_what_happens_elsewhere():
    steps = high([60], box=(0.8, 0.1, 0.9, 0.3)) | high([90], box=(0.45, 0.6, 0.6, 0.7))
    yard = Yard(f"bay: {{{AREA}, dwell: 30s}}", [stay(10, 110, label="vehicle")], high=steps)
    assert yard.column("kind") == ["rule", "anomaly"]
    assert (yard.times[1], yard.events[1]["objects"]) == ((57, 64), [])


def test_a_change_keeps_its_label_and_peak():
    change = {"zone": "hall", "subject": "x", "objects": ["item"], "label": "left", "score": 0.9}
    change |= {"start_s": 20, "end_s": 35, "peak_s": 35, "reason": "left", "box": (0, 0, 0.1, 0.1)}
    steps = high([18, 25], label="stealing")
    (event,) = Yard(f"hall: {{{AREA}, use: watch}}", [], high=steps, changes=[change]).events
    assert (event["label"], event["peak_s"], event["track_id"]) == ("left", 35, None)
    assert (event["start_s"], event["reason"]) == (15, "left; odd")


def random_yard(seed, cuts_s):
    rng = np.random.default_rng(seed)
    walks = []
    for name in "abc":
        times_s = rng.integers(0, 50) + np.cumsum(rng.integers(1, 9, 8))
        label = rng.choice(["person", "vehicle", "unknown"])
        walks.append(Walk(np.column_stack([times_s, rng.random((8, 2))]), str(label), name))
    zones = f"{DOOR}, till: {{polygon: [[0, 0], [0.5, 1]], dwell: 8s}}, gate: {{{GATE}}}"
    return Yard(zones, walks, cuts_s=cuts_s, high=high(rng.integers(0, 120, 12).tolist()))


@pytest.mark.parametrize("seed", range(12))
def test_no_cut_changes_a_visit_or_a_crossing_or_loses_a_high_step(seed):
    cuts_s = sorted({*np.random.default_rng(seed).integers(1, 119, 5).tolist()})
    whole, cut = random_yard(seed, ()), random_yard(seed, cuts_s)

    def found(yard):
        visits = sorted((e["zone"], e["track_id"]) for e in yard.events if e["zone"])
        return visits, sorted((c["crossed_at"], c["direction"]) for c in yard.crossings)

    assert found(whole) == found(cut)
    for yard in (whole, cut):
        assert len(set(yard.column("event_id"))) == len(yard.events)
        for second, step in enumerate(yard.timeline):
            assert step["score"] < 0.5 or any(a <= second + 0.5 <= b for a, b in yard.times)


def alerts_of(yard):
    tracker = AlertTracker("test", yard.rules)
    return [alert for record in yard.records for alert in tracker.after(record)] + [
        *tracker.close()
    ]


def test_a_watch_reports_each_visit_once_while_others_are_open():
    walks = [stay(20, 900), stay(30, 40, track_id="b")]
    yard = Yard(DOOR, walks, 1800, range(20, 1800, 20), high([1000]))
    alerts = alerts_of(yard)
    assert [(alert["state"], alert["track_id"]) for alert in alerts] == [
        *[("new", "a"), ("new", "b"), ("ended", "b"), ("ended", "a")],
        *[("new", None), ("ended", None)],
    ]
    ended = {alert["alert_id"]: alert for alert in alerts}
    for event in yard.events:
        assert all(
            ended[event["event_id"]][name] == event[name] for name in event if name != "heat"
        )
