import csv
import hashlib
import shutil
from datetime import datetime
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

import vad
from tests.support.browser import ask
from tests.support.scenes import box_position, crossing
from tests.support.site import HOSTILE, SETTINGS, scan_site
from tests.support.tools import run_vad, snapshot


def sheet(folder):
    with (folder / "clips.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def test_an_event_across_two_files_is_one_padded_clip_that_can_be_traced(
    store, site, events, tmp_path
):
    before = snapshot(site)
    done = run_vad("export", store, out := tmp_path / "out", "--event", events["gate 00:35"])
    assert done.returncode == 0 and "for any player" in done.stdout
    first, second = sheet(out)
    assert first["clip"] == second["clip"] == "gate-20260314-220035.mov"
    assert 28 <= float(first["source_start_s"]) <= 30 and float(second["source_end_s"]) >= 10
    assert second["starts_at"] == "2026-03-14T22:00:40+00:00"
    for row in (first, second):
        assert row["source_sha256"] == sha256(row["source"])
        assert row["clip_sha256"] == sha256(out / row["clip"])
        assert row["playable_sha256"] == sha256(out / row["playable"])
    started = datetime.fromisoformat(first["starts_at"])
    for name, codecs in (("clip", ["hevc", "pcm_alaw"]), ("playable", ["h264", "aac"])):
        with av.open(str(out / first[name])) as container:
            assert [stream.codec.name for stream in container.streams] == codecs
            frames = [
                (f.time, box_position(f.to_ndarray(format="rgb24")))
                for f in container.decode(video=0)
            ]
        moving = [started.second + started.microsecond / 1e6 + t for t, x in frames if x > 0]
        assert (moving[0], moving[-1]) == pytest.approx((38, 41.9), abs=0.11) and len(moving) == 40
    assert box_position(cv2.imread(str(out / first["thumbnail"]))) > 0
    assert snapshot(site) == before


def test_a_camera_between_two_times_tells_what_is_lacking(store, tmp_path):
    times = {"since": "2026-03-14 22:00:50", "until": "2026-03-14 22:03:10"}
    done = vad.export(store, tmp_path / "out", camera="gate", **times)
    assert [Path(row["source"]).stem[-6:] for row in done.rows] == ["220040", "220300"]
    assert len({row["clip"] for row in done.rows}) == 1
    assert done.notes == ["gate: has no readable footage for 2 min of that time."]
    events = vad.export(store, tmp_path / "events", camera="gate", limit=0, **times)
    assert [row["reason"][:8] for row in events.rows] == ["activity"]
    with pytest.raises(vad.InputError, match="nothing to export"):
        vad.export(store, tmp_path / "none", camera="gate", since="2026-03-15", until="2026-03-16")


def test_verdicts_choose_the_events_and_text_stays_text(store, events, tmp_path):
    vad.mark(store, events["=1+1 00:17"], "real", note="@SUM(A1)")
    vad.mark(store, events["gate 00:07"], "false")
    assert len({row["event_id"] for row in vad.export(store, tmp_path / "all").rows}) == 4
    vad.export(store, tmp_path / "real", verdict="real")
    (row,) = sheet(tmp_path / "real")
    assert (row["camera"], row["note"], row["playable"]) == (f"'{HOSTILE}", "'@SUM(A1)", "")
    assert {path.suffix for path in (tmp_path / "real").iterdir()} == {".mp4", ".jpg", ".csv"}
    with pytest.raises(vad.InputError, match="is not empty"):
        vad.export(store, tmp_path / "real")


def test_a_missing_source_fails_its_clip_alone(site, tiny, tmp_path):
    for camera in ("yard", "attic"):
        shutil.copytree(site / camera, tmp_path / "site" / camera)
    scan_site(site, tmp_path / "store", tiny, source=tmp_path / "site")
    shutil.rmtree(tmp_path / "site/attic")
    done = run_vad("export", tmp_path / "store", tmp_path / "out")
    assert done.returncode == 1 and "<b>.mp4: is not there" in done.stdout
    assert len(sheet(tmp_path / "out")) == 1


def test_a_folder_of_pictures_is_exported_as_a_video(tiny, tmp_path):
    (folder := tmp_path / "site/door").mkdir(parents=True)
    for number, picture in enumerate(crossing(12, [(6, 9)], fps=5)):
        cv2.imwrite(str(folder / f"{number:03}.png"), picture)
    cameras = tmp_path / "cameras.yaml"
    cameras.write_text("cameras: {'*': {zones: {all: {alert: always}}}}")
    vad.scan(folder.parent, tmp_path / "store", recipe=tiny, fps=5, cameras_file=cameras)
    (row,) = vad.export(tmp_path / "store", tmp_path / "out", pad=0).rows
    with av.open(str(tmp_path / "out" / row["clip"])) as container:
        moving = [
            f.time
            for f in container.decode(video=0)
            if box_position(f.to_ndarray(format="rgb24")) > 0
        ]
    assert np.array(moving) + row["source_start_s"] == pytest.approx(np.arange(6, 9, 0.2))


def test_all_of_it_works_with_footage_and_store_in_s3(site, tiny, s3, new_bucket):
    root = f"s3://{(bucket := new_bucket())}"
    for path in (site / "gate").iterdir():
        s3.upload_file(str(path), bucket, f"site/gate/{path.name}")
    scan_site(site, store := f"{root}/store", tiny, source=f"{root}/site")
    event = vad.events(store).sort_values("starts_at").iloc[0]
    vad.mark(store, event.event_id, "real")
    (row,) = vad.export(store, f"{root}/out", verdict="real").rows
    clip = s3.get_object(Bucket=bucket, Key=f"out/{row['clip']}")["Body"].read()
    assert hashlib.sha256(clip).hexdigest() == row["clip_sha256"]
    assert row["source_sha256"] == sha256(site / "gate/20260314_220000.mov")
    assert vad.report(store, f"{root}/night.html").events == 3
    assert len(vad.search(store, event=event.event_id))
    with vad.review(store) as review:
        status, body = ask(review.url, f"play?video_id={event.video_id}&start_s=9&end_s=11")
    assert status == 200 and body[4:8] == b"ftyp"
    assert vad.prune(store, older_than="30d", everything=True, trust_clocks=True, yes=True).is_done
    assert list(vad.query(store, "FROM videos").video_id) == [event.video_id]
    assert not vad.scan(f"{root}/site", store, recipe=tiny, settings=SETTINGS).decoded_hours


def test_a_missing_file_costs_a_range_only_its_own_part(site, tiny, tmp_path):
    gate = shutil.copytree(site / "gate", tmp_path / "site/gate")
    scan_site(site, tmp_path / "store", tiny, source=tmp_path / "site")
    (gate / "20260314_220000.mov").unlink()
    times = {"since": "2026-03-14", "until": "2026-03-14"}
    done = vad.export(tmp_path / "store", tmp_path / "out", camera="gate", **times)
    assert [Path(row["source"]).stem[-6:] for row in done.rows] == ["220040", "220300"]
    assert len(done.failures) == 1 and "220000.mov: is not there" in done.failures[0]
