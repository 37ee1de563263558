"""Folders of numbered pictures, and imported features."""

import cv2
import numpy as np
import pytest

import vad
from tests.support.scenes import crossing
from tests.support.tools import seconds_in_state, snapshot
from vad.archive.listing import list_source
from vad.errors import InputError

IMPORTED = {"encoder.name": "imported", "training.epochs": 8, "training.head_learning_rate": 0.01}


def pictures(folder, name="{:03}.tif", duration_s=16):
    folder.mkdir(parents=True, exist_ok=True)
    for number, picture in enumerate(crossing(duration_s, size=(96, 64), fps=5), 1):
        cv2.imwrite(str(folder / name.format(number)), picture)
    return folder


def test_only_a_run_of_numbered_pictures_away_from_videos_is_a_video(tmp_path):
    for folder, name in {
        "Test/Test001": "{:03}.tif",
        "Test/Test001_gt": "{:03}.bmp",
        "unpadded": "Frame_{}.PNG",
        "snapshots": "{}00.jpg",
        "thumbnails": "{}.jpg",
    }.items():
        pictures(tmp_path / folder, name, 2)
    (tmp_path / "thumbnails/1.mp4").touch()
    paths = [video.path for video in list_source(str(tmp_path)).videos]
    assert paths == ["Test/Test001", "thumbnails/1.mp4", "unpadded"]
    for source in ("Test/Test001", "Test/*", "Test/Test001/*.tif"):
        assert [video.path for video in list_source(f"{tmp_path}/{source}").videos] == ["Test001"]


def test_a_folder_of_pictures_is_timed_by_its_numbers(tiny, tmp_path):
    source, store = tmp_path / "site", tmp_path / "store"
    pictures(source / "whole", "frame{}.png", 100)
    holed = pictures(source / "holed")
    for number in range(11, 15):
        (holed / f"{number:03}.tif").unlink()
    (holed / "015.tif").write_text("cut short")
    vad.scan(source, store, recipe=tiny, fps=5, settings={"chunk_s": 60})
    videos = vad.query(store, "FROM videos").set_index("path")
    assert videos.status.to_dict() == {"holed": "partial", "whole": "ok"}
    assert videos.frame_count.to_dict() == {"holed": 75, "whole": 500}
    assert all(
        {9, 10, 11} <= set(s) <= {8, 9, 10, 11, 12}
        for s in seconds_in_state(store, "active").values()
    )
    assert seconds_in_state(store, "missing") == {"holed": (2,), "whole": ()}
    pictures(holed)
    summary = vad.scan(source.rename(tmp_path / "moved"), store, recipe=tiny, fps=5)
    assert summary.decoded_hours * 3600 == pytest.approx(16)  # Only the folder that changed.


def test_each_folder_of_pictures_has_its_own_events(tiny, tmp_path):
    for name in ("Test001", "Test002"):
        pictures(tmp_path / "site/Test" / name, duration_s=2)
    settings = {"events.threshold": 1e-6}
    vad.scan(tmp_path / "site", store := tmp_path / "store", recipe=tiny, fps=5, settings=settings)
    assert sorted(vad.events(store).path) == ["Test/Test001", "Test/Test002"]


def test_a_folder_of_pictures_is_read_from_s3(s3, new_bucket, tmp_path):
    bucket = new_bucket()
    for path in pictures(tmp_path / "clip", duration_s=2).iterdir():
        s3.upload_file(str(path), bucket, f"Train/Train001/{path.name}")
    (problem,) = vad.extract(f"s3://{bucket}", tmp_path / "store").problems
    assert (problem.path, problem.kind) == (
        "Train/Train001",
        "warning",
    ) and "--fps" in problem.cause
    assert vad.query(tmp_path / "store", "FROM videos").frame_count.tolist() == [10]


@pytest.fixture
def features(tmp_path):
    """Each of ten crops of an incident's vectors 6 to 8 is marked."""
    rng = np.random.default_rng(0)
    for number in range(40):
        label, array = ["Normal", "Arson"][number % 2], rng.normal(0, 1, (15, 10, 8))
        array[6:9, :, 0] += 3 * (number % 2)
        (tmp_path / "i3d" / label).mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / "i3d" / label / f"{label}{number}_i3d.npy", array)
    return tmp_path / "i3d"


def test_imported_features_train_score_and_evaluate(features, tmp_path):
    store, timing = tmp_path / "store", {"frames_per_vector": 16, "fps": 16, "drop_suffix": "_i3d"}
    assert vad.import_features(features, store, **timing).new_videos == 40
    before = snapshot(store)
    assert vad.import_features(features, store, **timing).new_videos == 0
    assert snapshot(store) == before
    with pytest.raises(InputError, match=r"--set encoder\.name=imported"):
        vad.train(store, recipe="translownet")
    vad.train(store, recipe="translownet", settings=IMPORTED)
    rows = [f"Arson{n}.mp4,Arson,97,144\nNormal{n - 1}.mp4,Normal,,\n" for n in range(1, 40, 2)]
    (labels := tmp_path / "labels.csv").write_text(
        "video,label,start_frame,end_frame\n" + "".join(rows)
    )
    evaluation = vad.evaluate(store, labels=labels)
    assert evaluation.videos == 8 and evaluation.results[0].metrics["frame_auc"].value > 0.99
    with pytest.raises(InputError, match="already holds other vectors or times"):
        vad.import_features(features, store, **timing | {"fps": 30})
    with pytest.raises(InputError, match="is in the store as Arson/Arson1;"):
        vad.import_features(features, store, frames_per_vector=16)


def test_a_stacked_archive_gives_each_video_its_own_length(tmp_path):
    codes, scale = np.ones((2, 3000, 4), np.int8), np.full(4, 0.5)
    np.savez(tmp_path / "all.npz", video=["a", "b"], frames=[90_000, 45], codes=codes, scale=scale)
    vad.import_features(tmp_path / "all.npz", store := tmp_path / "store")
    sql = """SELECT any_value(frame_count), max(end_s), count(*), max(vector[1])
             FROM features JOIN videos USING (video_id) GROUP BY path ORDER BY path"""
    assert vad.query(store, sql).values.tolist() == [
        [90_000, 3000, 3000, 0.5],
        [45, 1.5, 3000, 0.5],
    ]


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((15, 9)), "have 9 values, and the others of 'features' have 8"),
        (np.zeros(8), "should be numbers of shape"),
        (np.zeros((10, 15, 8)), "if the crops come first"),
        (np.full((15, 8), np.nan), "not a number"),
        (np.array([{}], object), "pickles are not read"),
    ],
)
def test_one_wrong_array_is_named_and_nothing_is_stored(features, tmp_path, array, cause):
    np.save(features / "zz.npy", array)
    with pytest.raises(InputError, match=rf"zz\.npy: .*{cause}"):
        vad.import_features(features, tmp_path / "store", frames_per_vector=16)
    assert not (tmp_path / "store").exists()
