"""The review page, in Chromium."""

import re
import zipfile

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

import vad
from tests.support.browser import chromium, until
from tests.support.scenes import backdrop, box_position
from tests.support.site import HOSTILE, SETTINGS

expect.set_options(timeout=30_000)
GATE_S = 200  # The length of its strip.


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def tab(browser):
    page, faults = browser.new_page(viewport={"width": 1400, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
    yield page
    page.close()
    assert not faults


@pytest.fixture
def page(tab, store):
    with vad.review(store) as review:
        tab.goto(review.url)
        expect(tab.locator(".card")).to_have_count(5)
        yield tab
        tab.goto("about:blank")


def card(page, text):
    return page.locator(".card", has_text=text)


def on_screen(page):
    """The picture that the video shows."""
    data = page.evaluate("""() => {
        const canvas = Object.assign(document.createElement("canvas"), {width: 160, height: 120});
        canvas.getContext("2d").drawImage(document.getElementById("video"), 0, 0, 160, 120);
        return [...canvas.getContext("2d").getImageData(0, 0, 160, 120).data];
    }""")
    return np.array(data).reshape(120, 160, 4)[..., :3]


def pause_at(page, clock):
    until(page, f"document.getElementById('clock').textContent.includes('{clock}')")
    until(page, "document.getElementById('video').readyState >= 2")
    page.keyboard.press("Space")


def test_an_h265_event_plays_is_marked_and_is_still_marked_after_a_reload(page, store):
    card(page, "22:00:07").click()
    page.select_option("#speed", "2")
    pause_at(page, "22:00:12")
    assert 0.45 < box_position(on_screen(page)) < 0.85
    assert page.evaluate("document.getElementById('video').webkitAudioDecodedByteCount") > 0
    page.keyboard.press("c")
    page.keyboard.type("Trespass")
    page.fill("#note", HOSTILE)
    page.keyboard.press("Enter")
    expect(card(page, "22:00:07").locator(".badge")).to_have_text("real")
    page.reload()
    expect(card(page, "22:00:07")).to_contain_text("Trespass")
    expect(card(page, "22:00:07")).to_contain_text(HOSTILE)
    (row,) = vad.query(store, "FROM verdicts").itertuples()
    assert (row.camera, row.verdict, row.label, row.note) == ("gate", "real", "Trespass", HOSTILE)
    assert (row.path, row.start_s) == ("gate/20260314_220000.mov", 7)


def test_the_keyboard_marks_one_event_after_another(page, store):
    ranked = list(vad.events(store).event_id)
    for key in "frjf":
        page.keyboard.press(key)
    expect(page.locator(".badge")).to_have_text(["false", "real", "false"])
    for key in "ku":
        page.keyboard.press(key)
    expect(page.locator(".badge")).to_have_count(2)
    marked = vad.events(store).dropna(subset="verdict")
    assert dict(zip(marked.event_id, marked.verdict, strict=True)) == {
        ranked[0]: "false",
        ranked[1]: "real",
    }
    page.select_option("[name=verdict]", "unmarked")
    expect(page.locator("#count")).to_have_text("3 events")


def test_an_event_plays_on_into_the_next_file(page):
    card(page, "22:00:35").click()
    page.select_option("#speed", "4")
    expect(page.locator("#clock")).to_contain_text("20260314_220040.mov")


def test_a_strip_plays_any_moment_beside_the_other_cameras(page):
    expect(page.locator("#strips .caption").nth(1)).to_have_text("80 s, 1 gap, 1 unreadable")
    expect(page.locator("#problems")).to_contain_text("1 file could not be read")
    strip = page.locator(".strip").nth(1)
    strip.click(position={"x": strip.bounding_box()["width"] * 21.2 / GATE_S, "y": 8})
    pause_at(page, "22:00:21")
    page.keyboard.press("o")
    expect(page.locator("#others figcaption")).to_have_text([HOSTILE])
    source = until(
        page, "(i => i.complete && i.naturalWidth && i.src)(others.querySelector('img'))"
    )
    still = cv2.imdecode(np.frombuffer(page.request.get(source).body(), np.uint8), 1)
    assert 0.25 < box_position(still) < 0.7
    strip.click(position={"x": strip.bounding_box()["width"] * 90 / GATE_S, "y": 8})
    expect(page.locator("#toast")).to_contain_text("No readable footage then")
    expect(page.locator("#clock")).to_contain_text("22:03:0")


def test_dragging_a_strip_narrows_the_list_to_that_time(page):
    area = page.locator(".strip").nth(1).bounding_box()
    page.mouse.move(area["x"] + area["width"] * 0.8, area["y"] + 8)
    page.mouse.down()
    page.mouse.move(area["x"] + area["width"] * 0.99, area["y"] + 8, steps=3)
    page.mouse.up()
    expect(page.locator(".card")).to_have_text([re.compile("22:03:02")])
    expect(page.locator("#problems")).to_contain_text("1 file with no known time left out")


def test_search_by_words_and_by_picture(page, tmp_path):
    page.keyboard.press("/")
    page.keyboard.type("a yard")
    page.keyboard.press("Enter")
    expect(page.locator("#count")).to_have_text(re.compile(r"[1-9]\d* hits"))
    cv2.imwrite(str(tmp_path / "attic.png"), backdrop(seed=2))
    page.set_input_files("#picture", tmp_path / "attic.png")
    expect(page.locator(".card").first).to_contain_text("attic")
    expect(page.locator("#clock")).to_contain_text("=it's <b>.mp4")
    page.click("#back")
    expect(page.locator("#count")).to_have_text("5 events")


def drag_on_picture(page, left, top, right, bottom):
    area = page.locator("#overlay").bounding_box()
    width = area["height"] * 4 / 3
    for step, (x, y) in enumerate([(left, top), (right, bottom)]):
        x_pixels = area["x"] + (area["width"] - width) / 2 + x * width
        page.mouse.move(x_pixels, area["y"] + y * area["height"], steps=2)
        (page.mouse.up if step else page.mouse.down)()


def test_a_drawn_zone_tells_when_anything_moved_and_holds_at_the_next_score(page, store, tiny):
    card(page, "22:00:07").click()
    pause_at(page, "22:00:0")
    page.keyboard.press("z")
    drag_on_picture(page, 0.1, 0.85, 0.9, 0.98)
    page.click("#moved")
    expect(page.locator("#count")).to_have_text("0 movements")
    drag_on_picture(page, 0.001, 0.3, 0.999, 0.8)
    page.click("#moved")
    times = [re.compile(time) for time in ("22:00:10", "22:00:38", "22:03:05")]
    expect(page.locator(".card")).to_have_text(times)
    page.fill("#zone-name", "the lane")
    page.keyboard.press("Enter")
    expect(page.locator("#zone-list")).to_contain_text("the lane: ignore")
    # It outlasts a cameras file that knows nothing of it.
    cameras = store / "cameras.yaml"
    vad.score(store, recipe=tiny, settings=SETTINGS, cameras_file=cameras)
    assert set(vad.events(store).camera) == {"attic", HOSTILE}
    page.click("#zone-list button:enabled")
    expect(page.locator("#zone-list button")).to_have_text(["all: alert always"])


def test_the_button_downloads_the_clip(page):
    card(page, "22:03:02").click()
    with page.expect_download() as download:
        page.click("#export")
    assert download.value.suggested_filename == "gate-20260314-220302.zip"
    endings = [".jpg", ".mov", "-playable.mp4"]
    expected = {"clips.csv", *(f"gate-20260314-220302{ending}" for ending in endings)}
    assert set(zipfile.ZipFile(download.value.path()).namelist()) == expected


def test_names_stay_text_and_a_narrow_screen_needs_no_sideways_scrolling(page):
    expect(page.locator("#strips .camera").first).to_have_text(HOSTILE)
    expect(page.locator(".undated + .strip-row")).to_contain_text("attic")
    expect(card(page, "=it's <b>.mp4")).to_be_visible()
    assert not page.locator("img[src=x]").count()
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_report_shows_all_it_has_with_no_request(tab, store, events, tmp_path):
    vad.mark(store, events["gate 00:07"], "real", label="<i>Trespass", note=HOSTILE)
    vad.mark(store, events["gate 03:02"], "false")
    done = vad.report(store, tmp_path / "night.html", limit=3)
    assert (done.events, done.remaining) == (3, 1)
    vad.report(store, tmp_path / "night.html")
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto((tmp_path / "night.html").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [tab.url]
    assert tab.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * (3 + 4)
    text = tab.inner_text("body")
    for part in (HOSTILE, "<i>Trespass", "4 events, besides 1 marked false", "220200.mov: unread"):
        assert part in text
    assert str(tmp_path) not in tab.content()
    with pytest.raises(vad.InputError, match=r"ends in \.html"):
        vad.report(store, tmp_path / "20260314_220000.mov")


def test_visits_show_their_crops_and_a_change_its_two_pictures(tab, visited):
    with vad.review(visited) as review:
        tab.goto(review.url)
        expect(card(tab, "<b>step · person")).to_have_count(3)
        expect(card(tab, "floor").locator("figcaption")).to_have_text(["before", "after"])
        until(tab, "[...document.querySelectorAll('.card img')].every(i => i.naturalWidth)")
        tab.select_option("#search-object", "vehicle")
        tab.click("#search button:first-of-type")
        expect(tab.locator("#count")).to_have_text("1 visit")
        tab.click("#similar")
        expect(card(tab, "Person")).to_have_count(4)
        tab.goto("about:blank")
