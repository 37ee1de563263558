"""Reading true tracks from MOT and CVAT files."""

from dataclasses import replace

import numpy as np
import pytest

from vad.errors import InputError
from vad.labels.records import VideoRef
from vad.labels.true_tracks import TrackRequest, parse_frames

MOT = "1,7,20,10,40,50\n2,7,30,10,40,50\n"
BOXES = [[0.1, 0.1, 0.3, 0.6], [0.15, 0.1, 0.35, 0.6]]
CVAT = """<?xml version="1.0" encoding="utf-8"?>
<annotations>
  <meta>
    <task>
      <start_frame>10</start_frame><stop_frame>29</stop_frame><frame_filter>step=2</frame_filter>
      <labels><label><name>Car</name></label><label><name>pedestrian</name></label></labels>
      <original_size><width>400</width><height>200</height></original_size>
    </task>
    <source>/home/django/data/gate.mp4</source>
  </meta>
  <track id="0" label="Car">
    <box frame="10" outside="0" occluded="0" xtl="40" ytl="20" xbr="120" ybr="120"/>
    <box frame="12" outside="0" occluded="1" xtl="60" ytl="20" xbr="140" ybr="120"/>
    <box frame="14" outside="1" occluded="0" xtl="60" ytl="20" xbr="140" ybr="120"/>
  </track>
  <track id="1" label="puddle"><box frame="10" outside="0" xtl="1" ytl="1" xbr="9" ybr="9"/></track>
</annotations>
"""


def video(path):
    return VideoRef(path, path, f"/site/{path}", path, duration_s=10, fps=10, size=(200, 100))


@pytest.fixture
def read(tmp_path):
    def read(files, paths=("gate.mp4",), objects=(), frames=None, skip_unknown=False):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text.encode())
        request = TrackRequest([str(tmp_path)], objects, parse_frames(frames), skip_unknown)
        notes = []
        return request.read([video(path) for path in paths], notes), " ".join(notes)

    return read


@pytest.mark.parametrize(
    "text",
    [
        MOT,
        "\ufeff" + MOT.replace("\n", "\r\n\r\n"),
        MOT.replace(",", "  "),
        MOT.replace(",", "\t"),
        MOT.replace("\n", ",1,-4.15,-7.35,0\n"),
        MOT.replace("\n", ",1,1,0.5\n"),
        MOT.replace("\n", ",1,-1,-1,-1,,\n"),
        "1;7;20,0;10,0;40,0;50,0\n2;7;30,0;10,0;40,0;50,0\n",
        "1.0e+00,7.0,20,10,40,50\n2.0e+00,7,30,10,40,50\n",
        "Gate, March\n\nTrack ID,Frame,X,Y,Width,Height\n7,1,20,10,40,50\n7,2,30,10,40,50\n",
        "frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n" + MOT.replace("\n", ",1,3,4,0\n"),
        "1,7,0.1,0.1,0.2,0.5\n2,7,0.15,0.1,0.2,0.5\n",
    ],
)
def test_a_mot_file_gives_the_same_track_however_it_was_saved(read, text):
    (truth,), _ = read({"gate.txt": text})
    assert (truth.label, truth.frames, truth.boxes.frames.tolist()) == (
        "person",
        range(100),
        [0, 1],
    )
    assert np.allclose(truth.boxes.boxes, BOXES) and not truth.is_ignored.any()
    assert len(set(truth.boxes.track_ids)) == 1


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("GATE.txt", "north/gate.mp4"),
        ("gate.mp4.csv", "gate.mp4"),
        ("cam.2/gt/gt.txt", "cam.2.avi"),
        ("MOT17-02/gt/gt.txt", "train/MOT17-02/img1"),
        ("south/001.txt", "south/001.mp4"),
    ],
)
def test_a_file_finds_its_video_among_a_datasets_other_files(read, name, path):
    others = dict.fromkeys(["README.txt", "MOT17-02/det/det.txt", "MOT17-02/seqinfo.ini"], "?")
    (truth,), notes = read({name: MOT, **others}, [path, "north/001.mp4"])
    assert truth.video.path == path and "1 video with no true tracks" in notes


def test_mot17_classes_and_flags_decide_the_kind_and_what_is_ignored(read):
    ends = ["1,1,1", "0,1,1", "1,1,0", "1,7,1", "1,3,1", "0,9,1"]
    text = "".join(f"1,{n},-10,10,40,50,{end}\n" for n, end in enumerate(ends))
    (people, vehicles), _ = read({"gate.txt": text})
    assert people.is_ignored.tolist() == [False, True, True, True]
    assert vehicles.label == "vehicle" and np.allclose(vehicles.boxes.boxes, [[0, 0.1, 0.15, 0.6]])


def test_labels_txt_names_the_classes(read):
    files = {"gate/gt/gt.txt": MOT.replace("\n", ",1,1,1\n"), "gate/gt/labels.txt": "dog\nperson\n"}
    assert [truth.label for truth in read(files)[0]] == ["animal"]


def test_object_says_what_a_file_with_no_classes_holds(read):
    (truth,), notes = read({"gate.txt": MOT}, objects=["vehicle"])
    assert truth.label == "vehicle" and "names no classes" in notes


def test_frames_that_were_skipped_evenly_are_not_measured(read):
    text = "".join(f"{frame},1,20,10,40,50\n" for frame in range(7, 50, 5))
    (truth,), notes = read({"gate.txt": text})
    assert (truth.frames, truth.fps) == (range(1, 100, 5), 2) and "ends at frame 47 of 100" in notes
    assert list(read({"gate.txt": text}, frames="8 - 22")[0][0].frames) == [11, 16, 21]


def test_a_cvat_file_gives_its_own_video_size_and_frames(read):
    (truth,), notes = read({"task 5/annotations.xml": CVAT})
    assert (truth.label, truth.frames) == ("vehicle", range(10, 30, 2))
    assert truth.boxes.frames.tolist() == [10, 12] and np.allclose(truth.boxes.boxes, BOXES)
    assert "Left out: puddle" in notes


def test_unknown_and_unreadable_videos_can_be_left_out(read, tmp_path):
    truths, notes = read({"gate.txt": MOT, "yard.txt": MOT}, skip_unknown=True)
    assert len(truths) == 1 and "1 file of videos that the store lacks" in notes
    broken = replace(video("gate.mp4"), problem="unreadable: it is empty")
    with pytest.raises(InputError, match="it is empty"):
        TrackRequest([str(tmp_path / "gate.txt")]).read([broken], [])


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({}, {}, "no such file or folder"),
        ({"gates.txt": MOT}, {}, "no video named 'gates'"),
        ({"gate.txt": MOT}, {"paths": ["a/gate.mp4", "b/gate.mp4"]}, "could be a/gate.mp4 or"),
        ({"gate.txt": MOT, "gate.xml": CVAT}, {}, "both tracks of gate.mp4"),
        ({"gate.txt": ""}, {}, "holds no tracks"),
        ({"gate.txt": "0,7,20,10,40,50"}, {}, "row 1: frames count from 1"),
        ({"gate.txt": MOT + "200,7,20,10,40,50"}, {}, "row 3: lies past the end .* 100 frames"),
        ({"gate.txt": MOT + "3,7,900,10,40,50"}, {}, "row 3: the box lies outside .* 200 by 100"),
        ({"gate.txt": MOT + "3,7,20,10,0,50"}, {}, "row 3: the box has no area"),
        ({"gate.txt": MOT + "3,7,20,10"}, {}, "row 3: needs a value for each"),
        ({"gate.txt": "3,7,20,10\n" + MOT}, {}, "row 1: needs a value for each"),
        ({"gate.txt": MOT + "3,7,20,nan,4,4"}, {}, "row 3: 'nan' is not a number"),
        ({"gate.txt": MOT + MOT}, {}, "row 3: id 7 already has a box"),
        ({"gate.txt": "1,-1,20,10,40,50,0.9"}, {}, "marks a detection"),
        ({"gate.txt": "1,1,20,10,40,50,1,55,1"}, {}, "class 55 is not known"),
        ({"gate.txt": "frame,id,x1,y1,x2,y2\n" + MOT}, {}, "the header needs"),
        ({"gate.txt": MOT}, {"objects": ["person", "vehicle"]}, "with one --object"),
        ({"gate.txt": MOT}, {"frames": "9-2"}, "give a first and a last frame"),
        ({"gate.txt": MOT}, {"frames": "200-300"}, "covers none of them"),
        ({"gate.xml": CVAT}, {"objects": ["person"]}, "has no person tracks"),
        ({"gate.xml": CVAT[:-30]}, {}, "not valid XML"),
        ({"gate.xml": CVAT.replace(">29<", ">290<")}, {}, "past the end"),
        ({"gate.xml": CVAT.replace("<box", "<polygon")}, {}, "only boxes can be measured"),
        ({"gate.xml": "<annotations><image/></annotations>"}, {}, "CVAT for video"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(read, files, options, message):
    with pytest.raises(InputError, match=message):
        read(files, **options)
