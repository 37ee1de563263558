import numpy as np
import pytest

from vad.errors import InputError
from vad.evaluation.localisation import LocalisationMetrics
from vad.evaluation.predictions import ScoredSteps
from vad.labels.records import LabelledSpan, LabelledVideo, VideoRef
from vad.labels.regions import labels_from_masks, read_boxes, read_masks

VIDEO = VideoRef("a", "yard/a.mp4", "/site/yard/a.mp4", "a", 6.0, 1.0, size=(200, 100))
LABELLED = LabelledVideo(VIDEO, "Theft", (LabelledSpan(2, 6, "Theft"),))
RIGHT, NEARLY, WRONG = (0.1, 0.2, 0.5, 0.6), (0.1, 0.2, 0.28, 0.6), (0.6, 0.6, 0.9, 0.9)
CLEAN = "video,frame,x0,y0,x1,y1\n" + "".join(f"a.mp4,{n},20,20,100,60\n" for n in range(3, 7))


@pytest.fixture
def boxes(tmp_path):
    def read(text):
        (path := tmp_path / "boxes.csv").write_text(text)
        return read_boxes(str(path), [VIDEO], skip_unknown=False)

    return read


def figures(regions, scores, boxes, heat=(None,) * 6):
    timeline = ScoredSteps(
        np.arange(7.0), np.array(scores), np.full(6, "x"), np.ones(6), boxes, heat
    )
    return LocalisationMetrics([LABELLED], [timeline], regions).metrics(np.ones(1))


def test_the_figures_match_a_worked_example(boxes):
    scores, said = [0.8, 0.1, 0.9, 0.7, 0.6, 0.5], [RIGHT, None, RIGHT, WRONG, NEARLY, RIGHT]
    found = figures(boxes(CLEAN), scores, said)
    # By score: hit, false, false, false (it overlaps by 0.45), hit; of four true boxes.
    assert found["box_map"] == pytest.approx((1 + 2 / 5) / 4)
    # Covered frames score 0.9, 0.6 and 0.5, and one is never covered; normal ones 0.8 and 0.1.
    assert found["pixel_auc"] == pytest.approx((2 + 1 + 1 + 0) / 8)


def test_a_high_score_in_the_wrong_place_earns_nothing(boxes):
    found = figures(boxes(CLEAN), [0, 0, 1, 1, 1, 1], [None] * 2 + [WRONG] * 4)
    assert (found["box_map"], found["pixel_auc"]) == (0, 0)


@pytest.mark.parametrize(("hot_columns", "auc"), [(1, 0), (2, 1)])
def test_a_heat_map_must_cover_two_fifths_of_the_mask(boxes, hot_columns, auc):
    calm, hot = np.full((2, 10, 10), 10, np.uint8)
    calm[9, 9], hot[2:6, 1 : 1 + hot_columns] = 100, 200
    assert figures(boxes(CLEAN), [0.5] * 6, [RIGHT] * 6, [calm] * 2 + [hot] * 4)["pixel_auc"] == auc


@pytest.mark.parametrize(
    "text",
    [
        "Boxes\n\nFile;Frame;XMin;YMin;XMax;YMax\nA.MP4;3;20,0;20;100;60\n",
        "video\ttime_s\tx\ty\tw\th\tlabel\nyard/a\t0:02\t20\t20\t80\t40\tTheft\n",
        "video,frame,x1,y1,x2,y2\na.mp4,3,1.0E-01,0.2,0.5,0.6\n",
    ],
)
def test_a_table_of_boxes_is_read_as_people_save_it(boxes, text):
    (region,) = boxes(text)["a"]()
    assert (region.frame, region.boxes) == (2, [pytest.approx(RIGHT)])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.mp4,0,20,20,100,60", "row 2: frames count from 1"),
        ("a.mp4,30,20,20,100,60", "row 2: lies past the end"),
        ("a.mp4,3,20,20,400,60", "row 2: the box lies outside the picture, of 200 by 100"),
        ("a.mp4,3,120,20,80,40", "row 2: the box has no area"),
        ("a.mp4,3,20,20,,60", "row 2: '' is not a number"),
        ('a.mp4,3,0,20,"1,100",60', "row 2: the comma in '1,100' may mark thousands"),
        ("b.mp4,3,20,20,100,60", "no video named 'b.mp4'"),
        ("", "holds no boxes"),
    ],
)
def test_a_wrong_box_is_named(boxes, row, cause):
    with pytest.raises(InputError, match=cause):
        boxes(f"video,frame,x0,y0,x1,y1\n{row}\n")


def test_masks_give_boxes_and_labels_and_must_fit_the_video(tmp_path):
    masks = np.zeros((6, 10, 20), bool)
    masks[2:, 2:6, 2:10] = True
    np.savez(tmp_path / "masks.npz", a=masks)
    regions = read_masks(str(tmp_path / "masks.npz"), [VIDEO], False)
    assert [region.boxes for region in regions["a"]()] == [[], [], *[[RIGHT]] * 4]
    assert labels_from_masks(regions, [VIDEO], "").videos[0].spans == (
        LabelledSpan(2, 6, "unusual"),
    )
    np.savez(tmp_path / "masks.npz", a=masks[:3])
    with pytest.raises(InputError, match=r"3 masks of yard/a\.mp4, for 6 frames"):
        list(read_masks(str(tmp_path / "masks.npz"), [VIDEO], False)["a"]())
    np.savez(tmp_path / "masks.npz", a=masks.swapaxes(1, 2))
    with pytest.raises(InputError, match="are 10 wide and 20 high, and its picture 200 and 100"):
        list(read_masks(str(tmp_path / "masks.npz"), [VIDEO], False)["a"]())
