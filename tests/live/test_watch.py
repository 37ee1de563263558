import json
import shutil
import signal
import subprocess
import threading
import time
from datetime import UTC, datetime

import av
import pandas as pd
import pytest

import vad
from tests.live.replay import InstantReplay
from tests.support.browser import ask
from tests.support.cameras import PASSWORD, mjpeg_camera, rtsp_camera, wait_for
from tests.support.s3_server import free_ports
from tests.support.scenes import H264, crossing, encode, save, with_beep
from tests.support.tools import command
from vad.live import scanner
from vad.live.address import Address
from vad.progress import Progress
from vad.store import paths

SETTINGS = {"events.merge_gap_s": 4, "events.pad_s": 1}
EACH_SECOND = H264 | {"g": "10"}


class Messages(Progress):
    def __init__(self):
        self.said = []
        self.say = self.said.append


@pytest.fixture
def alerts(tmp_path):
    """A cameras file under which any movement is an event."""
    return save(tmp_path / "cameras.yaml", b"cameras: {'*': {zones: {all: {alert: always}}}}")


def offsets(events, start):
    times = events.sort_values("starts_at")[["starts_at", "ends_at"]]
    return [(time - start).total_seconds() for time in times.to_numpy().ravel()]


def test_a_replayed_file_gives_the_events_of_a_scan(tiny, alerts, tmp_path, monkeypatch):
    scene = crossing(24, [(2, 6), (14, 18)])
    file = save(
        tmp_path / "site/door/20260314_220000.mp4", encode(scene, options=H264 | {"bf": "2"})
    )
    options = {"recipe": tiny, "settings": SETTINGS, "cameras_file": alerts}
    lines, store, stop = [], tmp_path / "live", InstantReplay(monkeypatch, 24)
    for line in vad.watch(file, store, camera="door", segment=4, stop=stop, **options):
        lines.append(line | {"segments": len(vad.query(store, "FROM videos"))})
    told = [(line["state"], line["segments"]) for line in lines if line["state"] != "stronger"]
    assert told == [("new", 1), ("ended", 3), ("new", 4), ("ended", 6)]
    assert len({line["alert_id"] for line in lines}) == 2
    live = vad.events(store)
    assert {line["event_id"] for line in lines if line["state"] == "ended"} == set(live.event_id)
    assert not vad.status(store).gaps

    vad.scan(file, tmp_path / "scan", timezone="UTC", **options)
    start = vad.query(store, "FROM videos").starts_at.min()
    scanned = offsets(vad.events(tmp_path / "scan"), datetime(2026, 3, 14, 22, tzinfo=UTC))
    assert offsets(live, start) == pytest.approx(scanned, abs=1.01)

    timelines = "FROM timelines ORDER BY starts_at"
    before = vad.query(store, timelines)
    assert vad.score(store, recipe=tiny, settings=SETTINGS, rescore=True).scored_videos == 6
    pd.testing.assert_frame_equal(vad.query(store, timelines), before)

    moved = shutil.move(store, tmp_path / "moved")
    rows = vad.export(moved, tmp_path / "out", event=live.event_id[0], pad=0).rows
    assert len(rows) > 1 and len({row["clip"] for row in rows}) == 1
    vad.mark(moved, live.event_id[0], "real")
    vad.prune(moved, older_than="0", yes=True)
    assert {str(path) for path in moved.rglob("*.mp4")} == {row["source"] for row in rows}


def test_an_rtsp_camera_that_restarts_leaves_a_gap_and_no_password(tiny, alerts, tmp_path):
    (port,), store = free_ports(1), tmp_path / "store"
    scene = crossing(120, [(start, start + 3) for start in range(0, 120, 4)])
    data = encode(scene, "mov", options=EACH_SECOND, prepare=with_beep("pcm_alaw", 5, 120, 8000))
    url = f"rtsp://guard:{PASSWORD}@127.0.0.1:{port}/door"
    options = ["--segment=3s", f"--recipe={tiny}", f"--cameras={alerts}"]
    out, log = tmp_path / "out", tmp_path / "log"

    def segments():
        return len(list(store.rglob("*.mov")))

    with (
        out.open("w") as stdout,
        log.open("w") as stderr,
        subprocess.Popen(
            command("watch", url, store, *options), stdout=stdout, stderr=stderr
        ) as run,
    ):
        try:
            wait_for(lambda: "cannot connect" in log.read_text())
            with rtsp_camera(tmp_path, port, data):
                wait_for(lambda: segments() >= 2 and out.read_text())
                with pytest.raises(vad.InputError, match=r"401.*check the user and password"):
                    list(
                        vad.watch(url.replace("hunter2", "wrong"), tmp_path / "other", recipe=tiny)
                    )
                stopped = time.time()
            wait_for(lambda: ": lost: " in log.read_text())
            time.sleep(2)
            before, restarted = segments(), time.time()
            with rtsp_camera(tmp_path, port, data):
                wait_for(lambda: segments() >= before + 2)
                run.send_signal(signal.SIGTERM)
                assert run.wait(60) == 0
        finally:
            run.kill()
    (gap,) = vad.status(store).gaps
    assert gap.starts_at.timestamp() == pytest.approx(stopped, abs=2.5)
    assert gap.ends_at.timestamp() > restarted - 1 and "back, after a gap" in log.read_text()
    lines = [json.loads(line) for line in out.read_text().splitlines()]
    assert (lines[0]["state"], lines[-1]["state"]) == ("new", "ended")
    videos = vad.query(store, "FROM videos")
    assert set(videos.status) == {"ok"} and len(videos) == segments()
    with av.open(videos.uri[0]) as container:
        assert [s.codec_context.name for s in container.streams] == ["h264", "pcm_alaw"]
    with vad.review(store) as review:
        assert ask(review.url, f"play?video_id={videos.video_id[0]}&start_s=0&end_s=2")[0] == 200
    for path in [out, log, *filter(lambda path: path.is_file(), store.rglob("*"))]:
        is_table = path.suffix in (".parquet", ".ledger")
        content = pd.read_parquet(path).to_csv().encode() if is_table else path.read_bytes()
        assert b"hunter2" not in content + bytes(path)


def test_motion_jpeg_is_timed_by_its_arrival(tiny, tmp_path):
    with mjpeg_camera(list(crossing(30, fps=4)), fps=4) as url:
        messages, stop = Messages(), threading.Event()
        watching = vad.watch(
            f"{url}?password={PASSWORD}",
            tmp_path / "store",
            segment=3,
            recipe=tiny,
            progress=messages,
            stop=stop,
        )
        threading.Thread(
            target=lambda: wait_for(lambda: len(list(tmp_path.rglob("*.mkv"))) > 1) and stop.set()
        ).start()
        list(watching)
    first = vad.query(tmp_path / "store", "FROM videos ORDER BY starts_at").iloc[1]
    assert first.frame_count / first.duration_s == pytest.approx(4, rel=0.35)
    assert messages.said and PASSWORD not in f"{messages.said} {first.camera}"


def test_raw_pictures_are_encoded_and_a_slow_machine_drops_nothing(tiny, tmp_path, monkeypatch):
    def slowly(self, record):
        if not scanned:
            wait_for(lambda: len(list(tmp_path.rglob("*.mkv"))) >= 3)
        scanned.append(scan(self, record))

    scan, scanned, messages = scanner.Scanner.scan, [], Messages()
    monkeypatch.setattr(scanner.Scanner, "scan", slowly)
    file = save(tmp_path / "webcam.avi", encode(crossing(8), "avi", "rawvideo", {}))
    list(vad.watch(file, store := tmp_path / "store", segment=2, recipe=tiny, progress=messages))
    videos = vad.query(store, "FROM videos")
    assert videos.frame_count.sum() == 80 and videos.size_bytes.sum() < file.stat().st_size / 20
    assert [m[:9] for m in messages.said if m[0] in "BC"] == ["Behind by", "Caught up"]

    # As if it had been killed with all of them recorded and none scanned.
    shutil.rmtree(store / paths.LEDGER)
    list(vad.watch(file, store, duration=1, recipe=tiny, progress=messages))
    assert f"Taking up {len(videos)} segments from an earlier watch." in messages.said
    assert set(vad.query(store, "FROM timelines").video_id) >= set(videos.video_id)


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://admin:hunter2@cam.test:554/ch1",
        "RTSP://admin:a@hunter2@cam.test/ch1",
        "rtsp://cam.test/user=admin_password=hunter2_channel=1.sdp",
        "http://cam.test/video.cgi?user=admin&pwd=a@hunter2",
        "rtsp://admin:hunter2/x@cam.test/ch1",
        "rtsp://hunter2:123/x@cam.test/ch1",
        "rtsp://admin:hunter2#1@cam.test/ch1",
        "rtsp:/admin:hunter2@cam.test/ch1",
        "admin:hunter2@cam.test/ch1",
        "admin:hunter2@rtsp://cam.test/ch1",
        "rtmp://admin:hunter2@cam.test/ch1",
    ],
)
def test_no_spelling_of_an_address_shows_its_password(url):
    try:
        shown = repr(Address.parse(url))
    except vad.InputError as error:
        shown = str(error)
    assert "hunter2" not in shown


def test_a_recorders_channels_are_different_cameras():
    one, other, again = (
        Address.parse(
            f"rtsp://admin:{password}@nvr.test/Streaming/Channels/{channel}"
        ).default_camera
        for password, channel in (("a", 101), ("a", 201), ("b", 101))
    )
    assert one == again != other


def test_a_file_that_holds_no_video_is_refused(tiny, tmp_path):
    with pytest.raises(vad.InputError, match=r"notes\.mp4: it holds text"):
        list(vad.watch(save(tmp_path / "notes.mp4", b"hello"), tmp_path / "store", recipe=tiny))


def test_no_picture_of_an_open_gop_is_lost_between_segments(tiny, tmp_path, monkeypatch):
    options = {"x265-params": "log-level=0:keyint=20:min-keyint=20:scenecut=0:open-gop=1:b-adapt=0"}
    file = save(tmp_path / "a.mkv", encode(crossing(6, [(0, 6)]), "matroska", "libx265", options))
    store, stop = tmp_path / "store", InstantReplay(monkeypatch, 6)
    list(vad.watch(file, store, segment=2, camera="door", recipe=tiny, stop=stop))
    assert list(vad.query(store, "FROM videos ORDER BY starts_at").frame_count) == [21, 21, 20]
    rows = vad.export(store, tmp_path / "out", camera="door", since="1h", until="2099-01-01").rows

    def pictures(path):
        with av.open(str(path)) as container:
            return [(round(f.time, 2), f.to_ndarray().tobytes()) for f in container.decode(video=0)]

    assert pictures(tmp_path / "out" / rows[0]["clip"]) == pictures(file)
