"""An ONNX file as the object model: what is read of it, and what is refused."""

import json
import shutil

import cv2
import numpy as np
import onnx
import pytest

import vad
from tests.support.objects import Actor, colour_detector, scene_picture
from vad.objects.model import ObjectModel
from vad.objects.networks.classes import label_of

PERSON, CAR = Actor("person", [(0, 0.2, 0.6)]), Actor("car", [(0, 0.7, 0.9)])
SCENE = cv2.imencode(".jpg", scene_picture([PERSON, CAR], 0))[1].tobytes()
CLASSES = ["person", "cat", "dog", "chair"]
LEFT, RIGHT = [0.2, 0.5, 0.2, 0.4], [0.8, 0.5, 0.2, 0.4]


def constant_model(path, outputs, metadata, shape=(1, 3, 64, 96)):
    """A model that gives these outputs, whatever it is shown."""
    helper, float32 = onnx.helper, onnx.TensorProto.FLOAT
    values = {name: onnx.numpy_helper.from_array(np.float32(v)) for name, v in outputs.items()}
    graph = helper.make_graph(
        [helper.make_node("Constant", [], [name], value=value) for name, value in values.items()],
        "constant",
        [helper.make_tensor_value_info("images", float32, shape)],
        [helper.make_tensor_value_info(name, float32, None) for name in outputs],
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def detect(path):
    return ObjectModel(model=str(path)).load().detect([SCENE])[0]


def named(path, logits, boxes):
    outputs = {"logits": [logits], "pred_boxes": [boxes]}
    found = detect(constant_model(path, outputs, {"id2label": json.dumps(CLASSES)}))
    return [(one.label, one.detail, round(one.confidence, 2)) for one in found]


@pytest.mark.parametrize("size", [None, (128, 128)])
def test_objects_are_boxed_where_they_are_at_any_input_size(tmp_path, size):
    person, car = sorted(detect(colour_detector(tmp_path / "m.onnx", size=size)), key=str)
    assert (person.label, car.label, car.detail) == ("person", "vehicle", "car")
    assert person.box + car.box == pytest.approx(PERSON.box(0) + CAR.box(0), abs=0.015)


def test_a_softmax_adds_up_a_labels_classes_and_drops_furniture(tmp_path):
    shares = [[0.01, 0.25, 0.28, 0.01, 0.45], [0.05, 0.01, 0.01, 0.9, 0.03]]
    assert named(tmp_path / "m.onnx", np.log(shares), [LEFT, RIGHT]) == [("animal", "dog", 0.53)]


def test_sigmoids_are_not_added_up(tmp_path):
    logits = [[-9, 0, 1, -9], [-9, -1, -1, -9]]
    assert named(tmp_path / "m.onnx", logits, [LEFT, RIGHT]) == [("animal", "dog", 0.73)]


def test_doubles_are_suppressed_only_within_a_label(tmp_path):
    logits = [[-9, 3, -9, -9], [-9, -9, 2, -9], [1, -9, -9, -9], [0, -9, -9, -9]]
    found = named(tmp_path / "m.onnx", logits, [LEFT, LEFT, LEFT, RIGHT])
    assert found == [("animal", "cat", 0.95), ("person", "person", 0.73), ("person", "person", 0.5)]


def test_a_yolo_export_is_read(tmp_path):
    rows = [[24, 32, 48, 32, 0.9, 0.1], [70, 10, 8, 8, 0.1, 0.2]]
    outputs, metadata = {"output0": [np.transpose(rows)]}, {"names": "{0: 'person', 1: 'car'}"}
    (person,) = detect(constant_model(tmp_path / "yolo.onnx", outputs, metadata))
    assert (person.label, person.box) == ("person", (0, 0.25, 0.5, 0.75))


def test_classes_may_lie_in_a_config_above_the_file_and_are_part_of_its_identity(tmp_path):
    (tmp_path / "onnx").mkdir()
    outputs = {"logits": [[[5.0]]], "pred_boxes": [[LEFT]]}
    path, identities = constant_model(tmp_path / "onnx/model.onnx", outputs, {}), set()
    for name, label in (("Pedestrians", "person"), ("van", "vehicle")):
        (tmp_path / "config.json").write_text(json.dumps({"id2label": {"0": name}}))
        assert [one.label for one in detect(path)] == [label]
        identities.add(ObjectModel(model=str(path)).identity())
    assert len(identities) == 2


def test_a_moved_file_is_the_same_model(tmp_path):
    shutil.copy(colour_detector(tmp_path / "a.onnx"), tmp_path / "b.onnx")
    a, b = (ObjectModel(model=name).anchored(tmp_path) for name in ("a.onnx", "b.onnx"))
    assert a.model == str(tmp_path / "a.onnx") and a.identity() == b.identity()
    assert not a.can_use_gpu() and not a.has_floating_revision()


@pytest.mark.parametrize(
    ("name", "label"),
    [
        *[(name, "vehicle") for name in ("Buses", "bus", "pickup_truck", " Land  vehicle")],
        *[(name, None) for name in ("N/A", "hot dog", "teddy bear", "mouse", "LABEL_0", "")],
        ("Handbag/Satchel", "item"),
    ],
)
def test_a_class_is_known_by_its_whole_name(name, label):
    assert label_of(name) == label


NAMED = {"id2label": json.dumps(CLASSES)}
OUTPUTS = {"logits": [[[0, 0, 0, 0]]], "pred_boxes": [[LEFT]]}
FAULTY = {
    "no such file": lambda path: None,
    "it is not an ONNX file": lambda path: path.write_text("<html>Not found</html>"),
    "not an ONNX file": lambda path: path.touch(),
    "does not name its classes": lambda path: constant_model(path, OUTPUTS, {}),
    r"none of its classes \(a, b, c, d\)": lambda path: colour_detector(path, "abcd"),
    "names 2 classes, but gives logits": lambda path: colour_detector(path, CLASSES[:2]),
    r"output has shape \(1, 4\)": lambda path: constant_model(path, {"y": [LEFT]}, NAMED),
    "outputs are a, b, not": lambda path: constant_model(path, {"a": [0], "b": [0]}, NAMED),
    "its input is not": lambda path: constant_model(path, OUTPUTS, NAMED, (1, 64, 64, 3)),
}


@pytest.mark.parametrize("cause", FAULTY)
def test_a_file_that_will_not_do_gets_one_message(tmp_path, cause):
    FAULTY[cause](path := tmp_path / "m.onnx")
    with pytest.raises(vad.InputError, match=rf"^objects.model: {path}: .*{cause}[^\n]*$"):
        ObjectModel(model=str(path)).prepare(print)
