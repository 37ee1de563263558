"""The detection stage in a worker, on several chunks at once."""

import pytest

from tests.support.objects import Actor, colour_detector, scene_picture
from vad.objects.looks import JPEG_QUALITY
from vad.objects.networks.base import ObjectNetwork
from vad.recipe import load_recipe
from vad.samplers.dfpicker import to_jpeg
from vad.stages.chunk_worker import process_chunks
from vad.stages.graph import Graph, make_job
from vad.stages.tasks import ChunkTask, FileTask
from vad.store import paths
from vad.store.extraction import ChunkRecord
from vad.store.store import Store
from vad.store.tables import DETECTIONS, OBJECT_FRAMES
from vad.video.spans import Chunk, Coverage

REGION = (0.5, 0.25, 1.0, 0.5)
ACTORS = [Actor(kind, [(0, 0.5, 0.8)], (0.2, 0.4)) for kind in ("person", "car", "cat")]


def job_with(folder, **objects):
    settings = {f"objects.{key}": value for key, value in objects.items()}
    return make_job(Store.open(str(folder), may_be_new=True), load_recipe(settings=settings))


@pytest.fixture
def job(tmp_path):
    job = job_with(tmp_path / "store", model=colour_detector(tmp_path / "colours.onnx"))
    job.store.create()
    return job


def file_of(job, table, index):
    return paths.chunk(table.name, job.key(table), "a", index)


def chunk_with(job, index, actor):
    """A task whose chunk has one look, of this actor. Its `frames` are listed but not stored."""
    look = {
        "time_s": index,
        "region": REGION,
        "jpeg": to_jpeg(scene_picture([actor], 0)[..., ::-1], JPEG_QUALITY),
    }
    job.store.write_table(file_of(job, OBJECT_FRAMES, index), OBJECT_FRAMES.of_rows([look]))
    due, counts = frozenset([job.key(DETECTIONS)]), {job.key(OBJECT_FRAMES): 1}
    record = ChunkRecord(Coverage(), kept_frames=1)
    return ChunkTask(FileTask("a", None, None), index, Chunk(), 1, due, record, counts)


def test_chunks_share_a_batch_and_each_gets_its_own_boxes_in_the_whole_frame(job, monkeypatch):
    batches, detect = [], ObjectNetwork.detect

    def counting(network, jpegs, threads):
        batches.append(len(jpegs))
        return detect(network, jpegs, threads)

    monkeypatch.setattr(ObjectNetwork, "detect", counting)
    process_chunks(job, Graph(job.recipe), [chunk_with(job, *each) for each in enumerate(ACTORS)])
    assert batches == [3]
    for index, label in enumerate(["person", "vehicle", "animal"]):
        (row,) = job.store.read_table(file_of(job, DETECTIONS, index)).to_pylist()
        assert (row["time_s"], row["label"]) == (index, label)
        assert list(row["box"].values()) == pytest.approx([0.7, 0.35, 0.8, 0.45], abs=0.005)


def test_one_chunks_failure_stays_its_own(job):
    tasks = [chunk_with(job, *each) for each in enumerate(ACTORS)]
    job.store.delete(file_of(job, OBJECT_FRAMES, 1))
    done = process_chunks(job, Graph(job.recipe), tasks)
    assert [task.counts.get(job.key(DETECTIONS)) for task in done] == [1, None, 1]
    assert [task.lost_key for task in done] == [None, job.key(OBJECT_FRAMES), None]


def test_the_key_follows_the_model_and_its_precision_but_not_the_batch_size(tmp_path):
    options = [{"gpu_batch_size": 8}, {"stay_s": 5}, {"precision": "float32"}, {"model": "a/b"}]
    first, *keys = (job_with(tmp_path, **each).key(DETECTIONS) for each in options)
    assert [key == first for key in keys] == [True, False, False]
