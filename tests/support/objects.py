"""A tiny real ONNX detector that knows objects by their colour, and scenes drawn for it."""

import json
from dataclasses import dataclass

import numpy as np
import yaml

from tests.support.scenes import backdrop
from vad.synthetic.writer import write_video

# Blue, green and red. The detector knows all but the last.
COLOURS = {
    "person": (0, 0, 210),
    "car": (230, 0, 0),
    "cat": (0, 150, 0),
    "suitcase": (0, 255, 255),
    "unknown": (45, 45, 45),
}
CLASSES = ["person", "car", "cat", "suitcase"]
# Width and height, as shares of the frame.
SIZES = {
    "person": (0.08, 0.3),
    "car": (0.25, 0.16),
    "cat": (0.1, 0.08),
    "suitcase": (0.08, 0.1),
    "unknown": (0.08, 0.25),
}

# A pixel is of a class if two differences between its channels are both large. The columns that
# hold a class form runs, and so do the rows. Each pair of runs, of the first six, is one query.
GRAPH = """
<ir_version: 9, opset_import: ["" : 17]>
colours (float[1, 3, HEIGHT, WIDTH] pixel_values)
    => (float[1, 144, 5] logits, float[1, 144, 4] pred_boxes)
<float[4, 3, 1, 1] first = {1,-1,0, -1,0,1, -1,1,0, 1,0,-1},
 float[4, 3, 1, 1] second = {1,0,-1, 0,-1,1, 0,1,-1, 0,1,-1},
 float[6, 1] runs = {1,2,3,4,5,6},
 float[4, 1, 1, 5] classes = {20,0,0,0,0, 0,20,0,0,0, 0,0,20,0,0, 0,0,0,20,0},
 float[5] nothing = {0,0,0,0,10}, float least = {0.2}, float one = {1},
 int64 last = {3}, int64[1] axis_2 = {2}, int64[1] axis_3 = {3},
 int64[3] by_query = {1, 144, -1}>
{
    a = Conv(pixel_values, first)
    b = Conv(pixel_values, second)
    both = Min(a, b)
    is_coloured = Greater(both, least)
    speckled = Cast<to = 1>(is_coloured)
    gaps = Sub(one, speckled)
    wide_gaps = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(gaps)
    eroded = Sub(one, wide_gaps)
    mask_y = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(eroded)
    mask_x = Transpose<perm = [0, 1, 3, 2]>(mask_y)
    RUNS
    BOXES
    boxes = Concat<axis = 4>(centre_x, centre_y, size_x, size_y)
    pred_boxes = Reshape(boxes, by_query)
    is_there = ReduceMax<axes = [4]>(own_x)
    evidence = Mul(is_there, classes)
    scores = Add(evidence, nothing)
    logits = Reshape(scores, by_query)
}
"""
RUNS = """
    held_{x} = ReduceMax<axes = [2]>(mask_{y})
    padding_{x} = Constant<value_ints = [0, 0, 0, 1, 0, 0, 0, -1]>()
    before_{x} = Pad(held_{x}, padding_{x})
    step_{x} = Sub(held_{x}, before_{x})
    starts_{x} = Relu(step_{x})
    count_{x} = CumSum(starts_{x}, last)
    run_{x} = Mul(count_{x}, held_{x})
    is_in_{x} = Equal(run_{x}, runs)
    in_{x} = Cast<to = 1>(is_in_{x})
"""
BOXES = """
    pixels_{x} = MatMul(in_{y}, mask_{y})
    seen_{x} = Min(pixels_{x}, one)
    seen_by_query_{x} = Unsqueeze(seen_{x}, axis_{other})
    in_by_query_{x} = Unsqueeze(in_{x}, axis_{own})
    own_{x} = Mul(seen_by_query_{x}, in_by_query_{x})
    ones_{x} = Max(held_{x}, one)
    counted_{x} = CumSum(ones_{x}, last)
    length_{x} = ReduceMax(counted_{x})
    shares_{x} = Div(counted_{x}, length_{x})
    ends_{x} = Unsqueeze(shares_{x}, axis_2)
    pixel_{x} = Div(one, length_{x})
    origins_{x} = Sub(ends_{x}, pixel_{x})
    own_ends_{x} = Mul(own_{x}, ends_{x})
    high_{x} = ReduceMax<axes = [4]>(own_ends_{x})
    outside_{x} = Sub(one, own_{x})
    own_origins_{x} = Max(outside_{x}, origins_{x})
    low_{x} = ReduceMin<axes = [4]>(own_origins_{x})
    size_{x} = Sub(high_{x}, low_{x})
    centre_{x} = Mean(high_{x}, low_{x})
"""


def colour_detector(path, classes=CLASSES, size=None):
    """Write the detector to an ONNX file. With a `size`, as (width, height), it takes no other.

    Two objects of a class get a box each if a row or a column with none of that class parts them.
    """
    import onnx

    axes = [{"x": "x", "y": "y", "own": 2, "other": 3}, {"x": "y", "y": "x", "own": 3, "other": 2}]
    text = GRAPH
    for name, lines in (("RUNS", RUNS), ("BOXES", BOXES)):
        text = text.replace(name, "".join(lines.format(**axis) for axis in axes))
    if size:
        text = text.replace("HEIGHT, WIDTH", f"{size[1]}, {size[0]}")
    model = onnx.parser.parse_model(text)
    onnx.helper.set_model_props(model, {"id2label": json.dumps(dict(enumerate(classes)))})
    onnx.save(model, path)
    return path


def objects_recipe(folder, tiny_model, name="objects", **objects):
    """Write a recipe with that detector and the `tiny_model` fixture, whose prompts cancel out."""
    folder.mkdir(parents=True, exist_ok=True)
    prompts = {"anomalous": {"Arson": ["a yard"]}, "normal": ["a yard"]}
    recipe = {
        "encoder": {"model": str(tiny_model)},
        "detector": {"prompts": prompts},
        "objects": {"model": str(colour_detector(folder / "colours.onnx")), **objects},
    }
    (path := folder / f"{name}.yaml").write_text(yaml.safe_dump(recipe))
    return path


@dataclass(frozen=True)
class Actor:
    """A chequered patch that is there from the first point of its path to the last."""

    kind: str  # A key of COLOURS.
    path: list[tuple[float, float, float]]  # Each is a time, and the x and y of its feet as shares.
    size: tuple[float, float] | None = None  # By default that of its kind.

    def box(self, time_s):
        """Left, top, right and bottom as shares, which may lie outside; None while it is absent."""
        times_s, xs, ys = zip(*self.path, strict=True)
        if not times_s[0] <= time_s <= times_s[-1]:
            return None
        x, y = np.interp(time_s, times_s, xs), np.interp(time_s, times_s, ys)
        width, height = self.size or SIZES[self.kind]
        return x - width / 2, y - height, x + width / 2, y


def scene_picture(actors, time_s, size=(320, 240), seed=0):
    """The scene at one time, as a BGR picture. Later actors hide earlier ones."""
    return _drawn(_ground(size, seed), actors, time_s)


def render_scene(path, actors, duration_s, *, start_s=0, size=(320, 240), fps=10, seed=0):
    """Write the scene to an MP4 file. With `start_s`, the file is a later part of it."""
    ground = _ground(size, seed)
    times_s = (start_s + number / fps for number in range(round(duration_s * fps)))
    write_video(path, (_drawn(ground, actors, time_s) for time_s in times_s), fps)
    return path


def _ground(size, seed):
    """A grey view whose brightness differs from that of every actor."""
    return backdrop(*size, seed) // 2 + 90


def _drawn(ground, actors, time_s):
    picture, (height, width) = ground.copy(), ground.shape[:2]
    for actor in actors:
        if box := actor.box(time_s):
            left, top, right, bottom = np.rint(np.multiply(box, [width, height] * 2)).astype(int)
            rows = np.arange(max(top, 0), min(bottom, height))[:, None]
            columns = np.arange(max(left, 0), min(right, width))
            shade = np.where(((rows - top) // 6 + (columns - left) // 6) % 2, 0.75, 1)
            picture[rows, columns] = shade[..., None] * COLOURS[actor.kind]
    return picture
