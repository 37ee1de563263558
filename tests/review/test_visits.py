"""Search, verdicts, export and the report, on a store with objects."""

import json
import re
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vad
from tests.support.browser import ask
from tests.support.tools import run_vad
from vad.review.index import ReviewIndex
from vad.review.item import ReviewItem, item_between
from vad.review.search import in_turn
from vad.store.store import Store


def colour(jpeg):
    """The channel that stands out most in a picture."""
    pixels = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    return ["blue", "green", "red"][pixels.mean(axis=(0, 1)).argmax()]


def starts(hits):
    """Each hit's camera, and the nearest second of its start."""
    return [(hit.camera, hit.starts_at.round("s").second) for hit in hits.itertuples()]


def test_an_object_alone_lists_each_visit_once_in_order_of_time(visited):
    people = vad.search(visited, object="People", camera="door")
    assert starts(people) == [("door", 2), ("door", 3), ("door", 15)]
    assert [len(spans) for spans in people.spans] == [1, 1, 2] and people.score.isna().all()
    assert set(map(colour, people.crop)) == {"red"} and set(people.label) == {"person"}
    assert all(0.2 < box["y1"] - box["y0"] < 0.4 for box in people.box)
    (car,) = vad.search(visited, object="vehicle").itertuples()
    assert colour(car.crop) == "blue"
    # The third visit's row is in the second file, which lies after this range.
    times = {"since": "2026-03-14 22:00:12", "until": "2026-03-14 22:00:18"}
    assert starts(vad.search(visited, object="person", **times)) == [("door", 15)]
    done = run_vad("search", visited, "--object", "person", "--limit", 3)
    assert people.track_id[0] in done.stdout and "the first of 4 visits" in done.stdout


def test_a_track_finds_its_like_on_other_cameras_but_not_itself(visited):
    (example,) = vad.search(visited, object="person", camera="hall").track_id
    hits = vad.search(visited, track=f" {example.upper()}", camera="door")
    assert list(hits.label) == ["person"] * 3 + ["vehicle"]
    assert example not in set(vad.search(visited, track=example).track_id)
    event = vad.events(visited, object="person").iloc[0]
    alike = vad.search(visited, event=event.event_id, object="person")
    assert len(alike) == 3 and event.track_id not in set(alike.track_id)


def test_a_sentence_or_a_picture_finds_visits_and_frames_in_turn(visited, tmp_path):
    is_visit = list(vad.search(visited, "a yard", limit=4).track_id.notna())
    assert is_visit in ([True, False] * 2, [False, True] * 2)
    assert list(vad.search(visited, "a yard", object="vehicle").label) == ["vehicle"]
    (car,) = vad.search(visited, object="vehicle").itertuples()
    (picture := tmp_path / "car.jpg").write_bytes(car.crop)
    assert vad.search(visited, image=picture).track_id[0] == car.track_id


@given(st.lists(st.lists(st.floats(-1, 1)), min_size=2, max_size=2))
def test_neither_kind_of_hit_buries_the_other(scores):
    kinds = [
        [ReviewItem(None, [], f"{kind}", rank, s) for rank, s in enumerate(sorted(its)[::-1])]
        for kind, its in enumerate(scores)
    ]
    merged = in_turn(*kinds)
    assert [hit.peak_s for hit in merged] == sorted(hit.peak_s for hits in kinds for hit in hits)


def test_a_visit_that_two_recipes_hold_is_listed_once(visits, visited, objects):
    before = vad.search(visits, object="person")
    other = shutil.copy(objects, objects.with_name("other.yaml"))
    settings = {"objects.known_every_s": 2}
    # Only the first file, in which the third visit begins.
    source = visited.parent / "site"
    vad.scan(source, visits, recipe=other, settings=settings, until="2026-03-14 22:00:19")
    after = vad.search(visits, object="person")
    assert sorted(starts(after)) == sorted(starts(before))
    assert len(vad.search(visits, track=before.track_id[0], object="person")) == 3


def test_a_wrong_object_or_track_is_refused_with_a_hint(visited, reviewed):
    track = vad.search(visited, object="vehicle").track_id[0]
    for store, question, message in [
        (visited, {"object": "persn"}, "person"),
        (visited, {"track": track[:-1]}, f"did you mean '{track}'"),
        (visited, {"track": "x"}, "--object person` lists"),
        (visited, {"track": track, "text": "a"}, "give one of"),
        (reviewed, {"object": "person"}, "without objects; .* --set objects=true"),
        (reviewed, {"object": "person", "text": "a"}, "without objects"),
    ]:
        with pytest.raises(vad.InputError, match=message):
            vad.search(store, **question)


def test_footage_without_objects_is_a_warning_if_some_has_them(visits, site, tiny):
    vad.scan(site / "attic", visits, recipe=tiny)
    with pytest.warns(match="Not searched: 1 video with no objects"):
        assert len(vad.search(visits, object="person")) == 4


def test_a_verdict_on_one_visitor_leaves_the_other_alone(visits, tmp_path):
    def verdicts():
        return list(vad.events(visits, object="person", sort="time").verdict.fillna(""))

    longer, within, _ = vad.events(visits, object="person", sort="time").event_id
    vad.mark(visits, longer, "false")
    assert verdicts() == ["false", "", ""]
    assert vad.report(visits, tmp_path / "night.html", object="person").events == 2
    vad.mark(visits, within, "real")
    vad.mark(visits, longer, None)
    assert verdicts() == ["", "real", ""]
    vad.mark(visits, within, None)
    # A verdict on a moment, like one from an earlier release, is about all that is in view.
    index = ReviewIndex(Store.open(str(visits)))
    event = index.event(longer)
    index.mark(item_between(event.timeline, event.starts, event.ends, event.video_id, 5), "real")
    assert verdicts() == ["real", "real", ""]
    vad.mark(visits, longer, "false")
    assert verdicts() == ["false", "real", ""]


def test_export_gives_a_visit_its_crop_and_a_change_its_two_pictures(visited, tmp_path):
    rows = vad.export(visited, out := tmp_path / "people", object="person", limit=1).rows
    assert {(r["kind"], r["zone"], r["objects"]) for r in rows} == {("rule", "<b>step", "person")}
    assert colour((out / rows[0]["crop"]).read_bytes()) == "red"
    (row,) = vad.export(visited, out := tmp_path / "change", zone="floor").rows
    before, after = (cv2.imread(str(out / row[name])) for name in ("before", "after"))
    middle = round(0.7 * before.shape[0]), before.shape[1] // 2, 0
    assert before[middle] > 80 > after[middle] and not row["crop"]
    track = vad.search(visited, object="vehicle").track_id[0]
    (row,) = vad.export(visited, out := tmp_path / "car", track=track).rows
    assert row["track_id"] == track and colour((out / row["crop"]).read_bytes()) == "blue"


def test_the_report_counts_the_visits_and_crossings_of_its_range(visited, tmp_path):
    def table_rows(**options):
        vad.report(visited, report := tmp_path / "night.html", **options)
        html = report.read_text()
        part = html.partition("Visits and crossings")[2].partition("<h2>")[0]
        return html, [row.split("<td>") for row in re.findall("<tr><td>(.*)</tr>", part)]

    html, (door, hall, *crossings) = table_rows(kind="rule")
    assert (door[:3], hall[:3]) == (["door", "3", "1"], ["hall", "1", "0"])
    assert sorted(row[3:5] for row in crossings) == [["1", "0"], ["2", "1"]]
    assert html.count('class="crop"') == 3 and html.count("<figcaption>") == 2
    assert "&lt;b&gt;step" in html and "<b>step" not in html
    _, (door, crossing) = table_rows(camera="door", since="2026-03-14 22:00:28")
    assert (door[1:3], crossing[3:5]) == (["0", "1"], ["0", "1"])


def test_a_hit_from_the_page_can_be_marked_and_exported(visits):
    with vad.review(visits) as page:
        (hit,) = json.loads(ask(page.url, "search", {"object": "vehicle"})[1])["items"]
        assert ask(page.url, "verdict", {"seen": hit, "decision": "real"})[0] == 200
        status, packed = ask(page.url, "export", hit)
        assert status == 200 and b"-crop.jpg" in packed
    confirmed = vad.export(visits, visits.parent / "out", verdict="real", object="vehicle").rows
    assert [row["track_id"] for row in confirmed] == [hit["track_id"]]
