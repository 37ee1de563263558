import numpy as np
import pytest

from tests.support.labels import video
from tests.support.tools import FOOTAGE, needs_footage
from vad.errors import InputError
from vad.labels.reading import check_both_kinds, read_labels
from vad.labels.spelling import is_normal

VIDEOS = [video(path) for path in ("gate/0413.mp4", "yard/0413.mp4", "yard/café 1.mp4")]
CLEAN = "video,label,start_s,end_s\ngate/0413.mp4,Theft,61.5,75\nyard/0413.mp4,Normal,,\n"


@pytest.fixture
def read(tmp_path):
    def read(*texts, videos=VIDEOS, names=("labels.csv", "more.csv", "last.csv"), **options):
        files = [tmp_path / name for name in names[: len(texts)]]
        for file, text in zip(files, texts, strict=True):
            file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_labels(list(map(str, files)), videos, **options)

    return read


def facts(labels):
    return {
        v.video.path: (v.label, [(round(s.start_s, 3), round(s.end_s, 3)) for s in v.spans])
        for v in labels.videos
    }


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace("61.5", "61,5"),
        CLEAN.replace(",", "\t"),
        "sep=,\nIncidents, March\n\n" + CLEAN + ",,,\n\n",
        CLEAN.replace("video,label,start_s,end_s", "File Name, Class, Start (s), End time"),
        CLEAN.replace("61.5,75", "00:01:01.5,1:15"),
        CLEAN.replace("61.5,75", "12:01:01.5 AM,12:01:15 AM"),
        CLEAN.replace("gate/", "D:\\export\\GATE\\").replace("yard/0413.mp4", "./yard/0413"),
        CLEAN.replace("gate/", "/mnt/archive/gate/").replace("Normal,,", "normal,-1,-1"),
        CLEAN.replace("_s", "_frame").replace("61.5,75", "1846,2250"),
        CLEAN + CLEAN,
        'note,label,end,start,file\n"a, b\nc",Theft,75,61.5,gate/0413.mp4\n,NORMAL,,,yard/0413.mp4',
    ],
)
def test_a_sheet_as_people_save_it_gives_the_clean_result(read, text):
    expected = {"gate/0413.mp4": ("Theft", [(61.5, 75)]), "yard/0413.mp4": ("normal", [])}
    assert facts(read(text)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("gate/0413", "gate/413"), "row 2: .* did you mean 'gate/0413.mp4'"),
        (CLEAN.replace("gate/0413", "0413"), "could be gate/0413.mp4 or yard/0413.mp4"),
        (CLEAN.replace("gate/0413", "porch/0413"), "no video named"),
        (CLEAN.replace("75", "175"), "row 2: .* past the end of gate/0413.mp4, which lasts 100 s"),
        (CLEAN.replace("75", "15"), "backwards"),
        (CLEAN.replace(",75", ","), "both a start and an end"),
        (CLEAN.replace("61.5", "2026-03-14 22:01"), "not a time"),
        (CLEAN.replace("61.5", '"1,200"'), "could be 1200 seconds or just over 1"),
        (CLEAN.replace(",", ";").replace("61.5", "1.200"), "could be 1200 seconds"),
        (CLEAN.replace("61.5", "61,5"), "more cells than the header"),
        (CLEAN.replace("_s", "_ms"), "'start_ms' is not understood"),
        (CLEAN.replace("end_s", "duration"), "start_s and end_s"),
        (CLEAN.replace("end_s", "end_s,grup"), "'grup' is not understood"),
        ("video,label,Train/Test\ngate/0413.mp4,Theft,test", "'Train/Test' .* call it split"),
        ("video,label,Camera\ngate/0413.mp4,Theft,gate", "'Camera' .* call it group"),
        ("video,label,onset,offset\ngate/0413.mp4,Theft,1,2", "'onset' .* call it start_s"),
        (CLEAN.replace("Theft", ""), "row 2: has no label"),
        (CLEAN.replace("Normal", "Nromal"), "'Nromal' would be an incident"),
        (CLEAN + "gate/0413.mp4,normal,,", "also labelled normal"),
        (CLEAN + "yard/0413.mp4,Theft,,", "row 4: .* 'Theft', but 'normal' at .*row 3"),
        ("video,label,split\ngate/0413.mp4,Theft,holdout", "train, validation or test"),
        (CLEAN.replace("Normal", "0").replace("Theft", "7"), "class 0 may not be the normal"),
        ("gate/0413.mp4,Theft\n", "needs a header row"),
        ("", "holds no labels"),
        (CLEAN.encode("utf-16"), "save it as CSV UTF-8"),
    ],
)
def test_a_wrong_or_ambiguous_sheet_is_refused_by_name(read, text, message):
    with pytest.raises(InputError, match=f"labels.csv.*{message}"):
        read(text)


def test_one_class_is_refused(read):
    with pytest.raises(InputError, match="one class only, 'Theft'"):
        check_both_kinds(read("video,label\ngate/0413.mp4,Theft\nyard/0413.mp4,theft"))


def test_all_that_is_left_out_is_said(read):
    videos = [*VIDEOS, video("cut.mp4", problem="unreadable: no index")]
    labels = read(
        CLEAN.replace("end_s", "end_s,who") + "gone.mp4,Theft\ncut.mp4,Theft",
        videos=videos,
        skip_unknown=True,
    )
    assert len(labels.videos) == 2
    assert labels.notes[0].endswith("not used: who.")
    assert [note.removeprefix("Left out: ") for note in labels.notes[1:]] == [
        "labels of 1 unknown video.",
        "1 video with no label.",
        "cut.mp4: unreadable: no index",
    ]


def test_a_normal_span_says_nothing_of_the_rest_of_its_video(read):
    (only,) = read("video,label,start,end\ncafe\u0301 1.mp4,normal,5,9").videos
    assert (only.normal_intervals, only.incident_spans) == ([(5, 9)], ())


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("normal Normal_Videos Training_Normal_Videos_Anomaly NonViolence noFight 0", True),
        ("Abnormal not_normal Anomaly Violence no_helmet NoParking Paranormal 1", False),
    ],
)
def test_the_normal_class_is_known_as_datasets_spell_it(names, expected):
    assert {is_normal(name) for name in names.split()} == {expected}


@pytest.mark.parametrize(
    ("path", "label", "side"),
    [
        ("Fight/cam1/a.mp4", "Fight", None),
        ("Fight/0/a.mp4", "Fight", None),
        ("val/Fight/a.mp4", "Fight", "validation"),
        ("Anomaly-Videos-Part-1/Abuse/Abuse001_x264.mp4", "Abuse", None),
        ("Training-Normal-Videos-Part-2/b.mp4", "normal", None),
    ],
)
def test_class_folders_are_those_beside_the_normal_one(path, label, side):
    labels = read_labels([], [video(path), video("NonFight/z.mp4"), video("stray.mp4")])
    found = {v.video.path: (v.label, v.split) for v in labels.videos}
    assert found == {path: (label, side), "NonFight/z.mp4": ("normal", None)}


def test_the_normal_folder_can_be_named():
    videos = [video("site/calm/a.mp4"), video("site/riot/a.mp4")]
    with pytest.raises(InputError, match=r"calm, riot, site\. Name it with --normal"):
        read_labels([], videos)
    assert read_labels([], videos, ["Calm"]).classes == ["normal", "riot"]


def test_ucf_crime_files_give_classes_sides_and_times(read):
    paths = [
        "Anomaly-Videos-Part-1/Abuse/Abuse001_x264.mp4",
        "Anomaly-Videos-Part-1/Abuse/Abuse028_x264.mp4",
        "Testing_Normal_Videos_Anomaly/Normal_Videos_015_x264.mp4",
        "Training-Normal-Videos-Part-1/Normal_Videos001_x264.mp4",
        "Normal_Videos_for_Event_Recognition/Normal_Videos_015_x264.mp4",
    ]
    labels = read(
        "Abuse/Abuse001_x264.mp4\nTraining_Normal_Videos_Anomaly/Normal_Videos001_x264.mp4\n",
        "Abuse/Abuse028_x264.mp4\r\nTesting_Normal_Videos_Anomaly/Normal_Videos_015_x264.mp4",
        "Abuse028_x264.mp4  Abuse  31  60  2971  3002  \n"
        "Normal_Videos_015_x264.mp4  Normal  -1  -1  -1  -1  \n",
        names=("Anomaly_Train.txt", "Anomaly_Test.txt", "Temporal_Anomaly_Annotation.txt"),
        videos=list(map(video, paths)),
    )
    assert [v.split for v in labels.videos] == ["train", "test", "test", "train"]
    expected = [("Abuse", []), ("Abuse", [(1, 2), (99, 100)]), ("normal", []), ("normal", [])]
    assert facts(labels) == dict(zip(paths, expected, strict=False))


@needs_footage
def test_the_official_ucf_crime_files_are_read_whole():
    features = np.load(FOOTAGE / "ucf-crime/i3d.npz")
    lengths = dict(zip(features["video"].tolist(), features["frames"] / 30, strict=True))
    videos = [video(name.removesuffix(".mp4") + ".mp4", s) for name, s in lengths.items()]
    labels = read_labels([str(file) for file in FOOTAGE.glob("ucf-crime/*.txt")], videos)
    tests = [v for v in labels.videos if v.split == "test"]
    assert (len(labels.videos), len(labels.classes), len(tests)) == (1900, 14, 290)
    assert sum(bool(v.spans) for v in tests) == sum(v.is_incident for v in tests) == 140
