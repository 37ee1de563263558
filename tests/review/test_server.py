"""What the page's server refuses."""

import json
import shutil
import signal
import subprocess
from urllib.parse import urlencode, urlsplit

import cv2
import numpy as np
import psutil
import pytest

import vad
from tests.support.browser import ask
from tests.support.scenes import box_position, clip
from tests.support.site import SETTINGS
from tests.support.tools import command, heed_ctrl_c


def test_the_command_listens_on_loopback_and_answers_only_its_own_address(reviewed):
    with subprocess.Popen(
        command("review", reviewed), stdout=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    ) as server:
        try:
            url = server.stdout.readline().strip()
            sockets = psutil.Process(server.pid).net_connections()
            assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}
            assert ask(url, "events")[0] == ask(url, "", Host="localhost:9000")[0] == 200
            for path in ("/", "/events", "/main.js", urlsplit(url).path[:-2] + "/events"):
                assert ask(url, path)[0] == 403
            assert ask(url, "events", Host="example.com")[0] == 403
            assert ask(url, "events", Host="127.0.0.1.example.com")[0] == 403
            for path in ("../server.py", "report.html", "../../store.json"):
                assert ask(url, path)[0] == 404
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0


def test_only_videos_that_the_store_lists_are_served(store, site):
    with vad.review(store) as review:
        for name in (site / "yard/20260314_220000.mp4", "../store.json", "0" * 16):
            query = urlencode({"video_id": name, "start_s": 0, "end_s": 1})
            for route in ("play", "still", "thumbnail"):
                status, body = ask(review.url, f"{route}?{query}")
                assert status == 400 and b"lists no video" in body
        status, body = ask(review.url, "events?" + urlencode({"camera": "' OR 1=1 --"}))
        assert status == 400 and b"no camera named" in body
        assert ask(review.url, "verdict", {"decision": "real"})[0] == 400


def test_footage_that_was_replaced_is_not_shown_for_the_event(tiny, tmp_path):
    path = clip(tmp_path / "site/door/a.mp4")
    vad.scan(tmp_path / "site", store := tmp_path / "store", recipe=tiny, settings=SETTINGS)
    play = f"play?video_id={vad.query(store, 'FROM videos').video_id[0]}&start_s=0&end_s=2"
    with vad.review(store) as review:
        path.write_bytes(path.read_bytes())  # As a backup does, which only renews its date.
        assert ask(review.url, play)[0] == 200
        clip(path, seed=5)
        assert b"no longer the footage that was scanned" in ask(review.url, play)[1]
        shutil.rmtree(path.parent)
        assert b"if the archive has moved" in ask(review.url, play)[1]


def test_a_thumbnails_box_lies_on_what_moves_in_that_very_picture(reviewed):
    with vad.review(reviewed) as review:
        event = vad.events(reviewed, camera="attic").iloc[0]
        timeline = vad.query(reviewed, f"FROM timelines WHERE video_id = '{event.video_id}'")
        for step in timeline[timeline.start_s.between(8, 11)].itertuples():
            box = json.dumps(list(step.box.values()))
            query = urlencode({"video_id": event.video_id, "time_s": step.start_s, "box": box})
            jpeg = np.frombuffer(ask(review.url, f"thumbnail?{query}")[1], np.uint8)
            picture = cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
            yellow = np.flatnonzero(
                (picture[..., 2] - picture[..., 0].astype(int) > 100).any(axis=0)
            )
            assert yellow[0] < box_position(picture) * picture.shape[1] < yellow[-1]


def test_a_port_in_use_is_named(store):
    with vad.review(store) as review, pytest.raises(vad.InputError, match=r"--port \d+: .*in use"):
        vad.review(store, port=urlsplit(review.url).port)
